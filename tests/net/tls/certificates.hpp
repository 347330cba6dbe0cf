#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <vector>

#include <tactus/net/tls.hpp>

namespace tactus::test {

/// A certificate authority for one test, with its files in a temporary directory.
class CertificateAuthority {
 public:
  /// A root CA.
  CertificateAuthority() : CertificateAuthority{nullptr, 24h} {}
  /// An intermediate CA, unless `issuer` is null.
  explicit CertificateAuthority(const CertificateAuthority* issuer, Duration lifetime = 24h);
  CertificateAuthority(const CertificateAuthority&) = delete;
  CertificateAuthority& operator=(const CertificateAuthority&) = delete;
  ~CertificateAuthority();

  /// The authority's own certificate.
  [[nodiscard]] std::string get_certificate_file() const { return get_path("authority.crt"); }

  struct Request {
    std::string name;                         ///< The Common Name, and the stem of the file names.
    std::string alt_names = "DNS:localhost";  ///< In the syntax of OpenSSL's configuration files.
    Duration lifetime = 24h;                  ///< The time from now until it expires.
    std::string passphrase{};
  };

  TlsIdentity issue_certificate(const Request& request) const;  // NOLINT(modernize-use-nodiscard)

  /// In the syntax of OpenSSL's configuration files.
  struct Extension {
    const char* name;
    const char* value;
  };

  /// Writes a CRL that revokes the certificates in `certificate_files`, and returns its path.
  [[nodiscard]] std::string write_crl(const std::vector<std::string>& certificate_files, Duration lifetime = 24h,
                                      const std::vector<Extension>& extensions = {}) const;

  /// Concatenates `files` into the file `name`, and returns its path.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  std::string write_bundle(std::initializer_list<std::string> files, const std::string& name = "bundle.pem") const;

  [[nodiscard]] std::string get_path(const std::string& name) const { return directory_ / name; }

 private:
  std::filesystem::path directory_;
};

}  // namespace tactus::test
