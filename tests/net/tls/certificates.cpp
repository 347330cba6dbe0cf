#include "net/tls/certificates.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <stdexcept>

namespace tactus::test {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using File = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Time = std::unique_ptr<ASN1_TIME, decltype(&ASN1_TIME_free)>;

constexpr Duration validity_start = -48h;

void check_success(bool succeeded) {
  if (!succeeded) throw std::runtime_error{"cannot create a test certificate or CRL"};
}

File open_file(const std::string& path, const char* mode) { return {BIO_new_file(path.c_str(), mode), &BIO_free}; }

Time make_time(Duration from_now) { return {X509_gmtime_adj(nullptr, from_now / 1s), &ASN1_TIME_free}; }

Certificate read_certificate(const std::string& path) {
  return {PEM_read_bio_X509(open_file(path, "r").get(), nullptr, nullptr, nullptr), &X509_free};
}

Key read_key(const CertificateAuthority& authority) {
  const File file = open_file(authority.get_path("authority.key"), "r");
  return {PEM_read_bio_PrivateKey(file.get(), nullptr, nullptr, nullptr), &EVP_PKEY_free};
}

enum class Role { ca, leaf };

/// Writes `stem`.crt and `stem`.key. Without an issuer, the certificate is self-signed.
void write_certificate(const std::string& stem, const CertificateAuthority::Request& request, Role role,
                       const CertificateAuthority* issuer) {
  static long last_serial_number = 0;
  const Key key{EVP_EC_gen("P-256"), &EVP_PKEY_free};
  const Certificate certificate{X509_new(), &X509_free};
  X509* x509 = certificate.get();
  X509_set_version(x509, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(x509), ++last_serial_number);
  X509_set1_notBefore(x509, make_time(validity_start).get());
  X509_set1_notAfter(x509, make_time(request.lifetime).get());
  X509_set_pubkey(x509, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(request.name.c_str()), -1, -1, 0);
  X509_set_issuer_name(
      x509, X509_get_subject_name(issuer != nullptr ? read_certificate(issuer->get_certificate_file()).get() : x509));

  X509_EXTENSION* extension =
      role == Role::leaf ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, request.alt_names.c_str())
                         : X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "critical,CA:TRUE");
  check_success(X509_add_ext(x509, extension, -1) == 1);
  X509_EXTENSION_free(extension);
  check_success(X509_sign(x509, issuer != nullptr ? read_key(*issuer).get() : key.get(), EVP_sha256()) > 0);

  check_success(PEM_write_bio_X509(open_file(stem + ".crt", "w").get(), x509) == 1);
  const EVP_CIPHER* cipher = request.passphrase.empty() ? nullptr : EVP_aes_128_cbc();
  check_success(PEM_write_bio_PrivateKey(open_file(stem + ".key", "w").get(), key.get(), cipher, nullptr, 0, nullptr,
                                         const_cast<char*>(request.passphrase.c_str())) == 1);
}

}  // namespace

CertificateAuthority::CertificateAuthority(const CertificateAuthority* issuer, Duration lifetime) {
  std::string directory = std::filesystem::temp_directory_path() / "tactus-test-XXXXXX";
  check_success(::mkdtemp(directory.data()) != nullptr);
  directory_ = directory;
  write_certificate(get_path("authority"), {.name = directory_.filename(), .lifetime = lifetime}, Role::ca, issuer);
}

CertificateAuthority::~CertificateAuthority() { std::filesystem::remove_all(directory_); }

TlsIdentity CertificateAuthority::issue_certificate(const Request& request) const {
  write_certificate(get_path(request.name), request, Role::leaf, this);
  return {get_path(request.name + ".crt"), get_path(request.name + ".key")};
}

std::string CertificateAuthority::write_crl(const std::vector<std::string>& certificate_files, Duration lifetime,
                                            const std::vector<Extension>& extensions) const {
  const std::unique_ptr<X509_CRL, decltype(&X509_CRL_free)> crl{X509_CRL_new(), &X509_CRL_free};
  X509_CRL_set_version(crl.get(), X509_CRL_VERSION_2);
  X509_CRL_set_issuer_name(crl.get(), X509_get_subject_name(read_certificate(get_certificate_file()).get()));
  X509_CRL_set1_lastUpdate(crl.get(), make_time(validity_start).get());
  X509_CRL_set1_nextUpdate(crl.get(), make_time(lifetime).get());
  for (const std::string& file : certificate_files) {
    X509_REVOKED* entry = X509_REVOKED_new();
    X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(read_certificate(file).get()));
    X509_REVOKED_set_revocationDate(entry, make_time(validity_start).get());
    check_success(X509_CRL_add0_revoked(crl.get(), entry) == 1);
  }
  for (const auto& [name, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf(nullptr, nullptr, name, value);
    check_success(extension != nullptr && X509_CRL_add_ext(crl.get(), extension, -1) == 1);
    X509_EXTENSION_free(extension);
  }
  check_success(X509_CRL_sign(crl.get(), read_key(*this).get(), EVP_sha256()) > 0);
  std::string path = get_path("authority.crl");
  check_success(PEM_write_bio_X509_CRL(open_file(path, "w").get(), crl.get()) == 1);
  return path;
}

std::string CertificateAuthority::write_bundle(std::initializer_list<std::string> files,
                                               const std::string& name) const {
  std::ofstream bundle{get_path(name)};
  for (const std::string& file : files) bundle << std::ifstream{file}.rdbuf();
  return get_path(name);
}

}  // namespace tactus::test
