#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tactus/net/opt_in.hpp>
#include <tactus/reactor/delay.hpp>

namespace tactus {

/// Whether this build supports TLS. If not, enabling TLS in a server or client throws `std::system_error`.
[[nodiscard]] bool tls_available() noexcept;

enum class TlsVersion : std::uint8_t { tls_1_2, tls_1_3 };

/// A certificate chain and its private key, as PEM files. The key must not need a passphrase.
struct TlsIdentity {
  std::string certificate_file{};
  std::string key_file{};

  friend bool operator==(const TlsIdentity&, const TlsIdentity&) = default;
};

/// TLS 1.2 or later for a server. Files are read at construction. An invalid one throws a `std::system_error` that
/// names it. Clients resume sessions by ticket, for up to two hours after a full handshake, but not after a certificate
/// of the client or a CRL for it has expired, or `reload_tls` was called. The ticket key changes every two hours.
struct TlsServerOptions {
  /// For the library.
  detail::OptInState<TlsServerOptions> opt_in{};
  std::string certificate_file{};
  std::string key_file{};
  /// Additional certificates. A client gets the first whose subjectAltName matches its SNI name, or else
  /// `certificate_file`.
  std::vector<TlsIdentity> other_identities{};
  /// ALPN protocols in order of preference. A client that offers only other protocols is rejected.
  std::vector<std::string> protocols{};
  /// If set, each client must present a certificate that one of the CAs in this PEM file has signed. The file
  /// has the format of `TlsClientOptions::ca_file`.
  std::string client_ca_file{};
  DurationOption handshake_timeout = 10s;
  /// A higher minimum in the system's OpenSSL configuration takes precedence.
  TlsVersion min_version = TlsVersion::tls_1_2;
  /// The TLS 1.2 suites, as an OpenSSL cipher list. By default, the system's suites that use ECDHE and an AEAD cipher.
  /// Suites without authentication or encryption are never enabled.
  std::string cipher_list{};
  /// The TLS 1.3 suites, separated by colons. By default, the system's.
  std::string tls_1_3_cipher_suites{};

  // As `ServerOptions::tls` it is used like a `std::optional`.

  explicit operator bool() const noexcept { return opt_in.is_enabled(); }
  auto& operator*(this auto&& self) { return self.opt_in.resolve(self); }
  auto* operator->(this auto&& self) { return &*self; }
  template <detail::OptionalOf<TlsServerOptions> Source>
  TlsServerOptions& operator=(const Source& source) {
    return *this = TlsServerOptions{.opt_in = source};
  }
  friend bool operator==(const TlsServerOptions&, const TlsServerOptions&) = default;
  friend bool operator==(const TlsServerOptions& options, std::nullopt_t /*off*/) noexcept { return !options; }
};

/// TLS 1.2 or later for a client, which verifies the server's certificate chain and name. As RFC 9525 requires, the
/// name must match a subjectAltName, never the Common Name, and a wildcard matches exactly one label.
struct TlsClientOptions {
  /// For the library.
  detail::OptInState<TlsClientOptions> opt_in{};
  /// A PEM file of the CAs to trust instead of the system's. An intermediate CA needs no root. If the file also has a
  /// CA's CRL, the certificates on that CRL are rejected, and all of that CA's are rejected once the CRL has expired.
  /// A delta CRL, a CRL with onlySomeReasons or indirectCRL, and a CRL for a CA in the file without the certificate
  /// of the CRL's issuer make the file invalid.
  /// Each client reads the file, but a thread caches the most recently parsed content.
  std::string ca_file{};
  /// The name to send by SNI and to verify. By default, the host of `ClientOptions::connect`.
  std::string server_name{};
  /// ALPN protocols to offer.
  std::vector<std::string> protocols{};
  /// The client's own certificate, for a server that requires one.
  std::string certificate_file{};
  std::string key_file{};
  DurationOption handshake_timeout = 10s;
  /// Accepts any certificate, which allows a man-in-the-middle attack.
  bool insecure_skip_verify = false;
  /// These three are as in `TlsServerOptions`.
  TlsVersion min_version = TlsVersion::tls_1_2;
  std::string cipher_list{};
  std::string tls_1_3_cipher_suites{};

  // As `ClientOptions::tls` it is used like a `std::optional`.

  explicit operator bool() const noexcept { return opt_in.is_enabled(); }
  auto& operator*(this auto&& self) { return self.opt_in.resolve(self); }
  auto* operator->(this auto&& self) { return &*self; }
  template <detail::OptionalOf<TlsClientOptions> Source>
  TlsClientOptions& operator=(const Source& source) {
    return *this = TlsClientOptions{.opt_in = source};
  }
  friend bool operator==(const TlsClientOptions&, const TlsClientOptions&) = default;
  friend bool operator==(const TlsClientOptions& options, std::nullopt_t /*off*/) noexcept { return !options; }
};

/// The parameters that a handshake negotiated.
struct TlsInfo {
  std::string version;       ///< Such as "TLSv1.3".
  std::string server_name;   ///< The client's SNI name, if any.
  std::string protocol;      ///< Selected by ALPN, if any.
  std::string peer_subject;  ///< Of the peer's certificate, if it presented one, such as "CN=alice".
};

}  // namespace tactus
