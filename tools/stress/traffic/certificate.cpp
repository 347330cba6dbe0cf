#include "traffic/certificate.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <format>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <tactus/net/tls.hpp>

#ifdef STRESS_HAS_OPENSSL
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#endif

namespace tactus::stress {
namespace {

#ifdef STRESS_HAS_OPENSSL

void check_openssl(bool succeeded, std::string_view operation) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  throw std::runtime_error{std::format("cannot generate a TLS certificate: {} failed ({})", operation,
                                       reason != nullptr ? reason : "no reason given")};
}

template <class Object, class Deleter>
std::unique_ptr<Object, Deleter> take_ownership(Object* object, Deleter deleter, std::string_view operation) {
  check_openssl(object != nullptr, operation);
  return {object, deleter};
}

void write_certificate(int descriptor) {
  constexpr long day = 24L * 3600;
  const auto key = take_ownership(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free, "key generation");
  const auto address = take_ownership(X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "IP:127.0.0.1"),
                                      X509_EXTENSION_free, "X509V3_EXT_conf_nid");
  const auto name = take_ownership(X509_NAME_new(), X509_NAME_free, "X509_NAME_new");
  const auto* common_name = reinterpret_cast<const unsigned char*>("timer-stress");
  const auto owner = take_ownership(X509_new(), X509_free, "X509_new");
  X509* certificate = owner.get();
  // It must outlast the longest `--duration`, which is 30 days.
  check_openssl(X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_ASC, common_name, -1, -1, 0) == 1 &&
                    X509_set_version(certificate, X509_VERSION_3) == 1 &&
                    ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
                    X509_gmtime_adj(X509_getm_notBefore(certificate), -day) != nullptr &&
                    X509_gmtime_adj(X509_getm_notAfter(certificate), 60 * day) != nullptr &&
                    X509_set_subject_name(certificate, name.get()) == 1 &&
                    X509_set_issuer_name(certificate, name.get()) == 1 &&
                    X509_add_ext(certificate, address.get(), -1) == 1 && X509_set_pubkey(certificate, key.get()) == 1,
                "setting the certificate's fields");
  check_openssl(X509_sign(certificate, key.get(), EVP_sha256()) > 0, "X509_sign");

  const auto output = take_ownership(BIO_new_fd(descriptor, BIO_NOCLOSE), BIO_free, "BIO_new_fd");
  check_openssl(PEM_write_bio_X509(output.get(), certificate) == 1 &&
                    PEM_write_bio_PrivateKey(output.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1,
                "writing the PEM file");
}

#else

void write_certificate(int /*descriptor*/) { require_tls(); }

#endif

Descriptor create_memory_file() {
  const int descriptor = ::memfd_create("certificate", MFD_CLOEXEC);
  if (descriptor < 0) throw std::system_error{errno, std::generic_category(), "memfd_create"};
  return Descriptor{descriptor};
}

}  // namespace

void require_tls() {
  if (tls_available()) return;
  throw std::runtime_error{
      "--scenario tls-storm needs TLS, which this build lacks; install OpenSSL 3 and configure with -Dtls=enabled"};
}

TemporaryCertificate::TemporaryCertificate() : file_{create_memory_file()} { write_certificate(file_.get()); }

}  // namespace tactus::stress
