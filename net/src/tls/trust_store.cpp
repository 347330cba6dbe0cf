#include "tls/trust_store.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <array>
#include <cerrno>
#include <format>
#include <utility>

#include "errors.hpp"

namespace tactus::detail {
namespace {

constexpr std::size_t max_ca_file_size = std::size_t{64} << 20U;

std::string read_ca_file(const std::string& path, std::string_view operation) {
  const OpenSslPointer<BIO> source{BIO_new_file(path.c_str(), "re")};
  check_openssl(source != nullptr, operation);
  std::string content;
  std::array<char, 4096> buffer{};
  for (std::size_t count = 0; BIO_read_ex(source.get(), buffer.data(), buffer.size(), &count) == 1;) {
    content.append(buffer.data(), count);
    if (content.size() > max_ca_file_size) throw make_system_error(EFBIG, operation, "the limit is 64 MiB");
  }
  return content;
}

/// OpenSSL calls this for each step of a verification. It accepts two conditions that OpenSSL treats as errors.
int filter_verification_error(int is_valid, X509_STORE_CTX* verification) noexcept {
  if (is_valid == 1) return 1;
  const int error = X509_STORE_CTX_get_error(verification);
  const bool is_from_ca_file =
      X509_STORE_CTX_get_error_depth(verification) >= X509_STORE_CTX_get_num_untrusted(verification);
  if (error == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT && is_from_ca_file) {
    // The chain ends at an intermediate CA in the file. Setting this flag in advance would end every chain at its first
    // trusted certificate, and so skip a root's CRL that revokes that certificate.
    X509_STORE_CTX_set_flags(verification, X509_V_FLAG_PARTIAL_CHAIN);
  } else if (error != X509_V_ERR_UNABLE_TO_GET_CRL ||
             find_crls(verification, X509_STORE_CTX_get_current_cert(verification))) {
    // The file need not have a CRL for every CA, but OpenSSL reports the same error for one that it cannot apply.
    return 0;
  }
  X509_STORE_CTX_set_error(verification, X509_V_OK);
  return 1;
}

/// Whether `items` has a certificate whose name, as `get_name` returns it, is `name`.
bool has_certificate_with(const STACK_OF(X509_INFO) * items, auto get_name, const X509_NAME* name) {
  for (int i = 0; i < sk_X509_INFO_num(items); ++i) {
    const X509* certificate = sk_X509_INFO_value(items, i)->x509;
    if (certificate != nullptr && X509_NAME_cmp(get_name(certificate), name) == 0) return true;
  }
  return false;
}

/// Throws for a CRL that OpenSSL would ignore, or whose signature it could never verify.
void validate_crl(const X509_CRL* crl, const STACK_OF(X509_INFO) * items, std::string_view operation) {
  const X509_NAME* issuer = X509_CRL_get_issuer(crl);
  const auto reject = [&](std::string_view reason) {
    std::array<char, 256> issuer_text{};
    X509_NAME_oneline(issuer, issuer_text.data(), static_cast<int>(issuer_text.size()));
    throw make_system_error(EINVAL, operation, std::format("the CRL of {} {}", issuer_text.data(), reason));
  };
  const OpenSslPointer<ISSUING_DIST_POINT> scope{
      static_cast<ISSUING_DIST_POINT*>(X509_CRL_get_ext_d2i(crl, NID_issuing_distribution_point, nullptr, nullptr))};
  if (X509_CRL_get_ext_by_NID(crl, NID_delta_crl, -1) >= 0) reject("is a delta CRL, which is not supported");
  if (scope && scope->onlysomereasons != nullptr) reject("has onlySomeReasons, which is not supported");
  if (scope && scope->indirectCRL > 0) reject("has indirectCRL, which is not supported");
  // A peer can send the issuer of its own certificate, but a chain never continues from the file to the peer's CAs.
  if (has_certificate_with(items, &X509_get_issuer_name, issuer) &&
      !has_certificate_with(items, &X509_get_subject_name, issuer)) {
    reject("needs its issuer's certificate in the same file");
  }
}

OpenSslPointer<X509_STORE> parse_ca_file(const std::string& content, std::string_view operation) {
  const OpenSslPointer<BIO> source{BIO_new_mem_buf(content.data(), static_cast<int>(content.size()))};
  OpenSslPointer<X509_STORE> store{X509_STORE_new()};
  check_openssl(source && store, operation);
  // The callback prevents a passphrase prompt for an encrypted key in the same file.
  const OpenSslPointer<STACK_OF(X509_INFO)> items{
      PEM_X509_INFO_read_bio(source.get(), nullptr, [](char*, int, int, void*) { return -1; }, nullptr)};
  check_openssl(items != nullptr && ERR_peek_error() == 0, operation);
  bool has_certificate = false;
  for (int i = 0; i < sk_X509_INFO_num(items.get()); ++i) {
    const X509_INFO& item = *sk_X509_INFO_value(items.get(), i);
    if (item.x509 != nullptr) {
      check_openssl(X509_STORE_add_cert(store.get(), item.x509) == 1, operation);
      has_certificate = true;
    }
    if (item.crl != nullptr) {
      validate_crl(item.crl, items.get(), operation);
      check_openssl(X509_STORE_add_crl(store.get(), item.crl) == 1, operation);
      X509_STORE_set_flags(store.get(), X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
    }
  }
  if (!has_certificate) throw make_system_error(EINVAL, operation, "it contains no certificate");
  X509_STORE_set_verify_cb(store.get(), &filter_verification_error);
  return store;
}

}  // namespace

void trust_ca_file(SSL_CTX* context, const std::string& path) {
  // Parsing a large bundle blocks the reactor for tens of milliseconds, and a program may create a client for every
  // request. The cache key is the content, so that a CA that was removed from the file is no longer trusted.
  thread_local std::string cached_content;
  thread_local OpenSslPointer<X509_STORE> cached_store;
  const std::string operation = "reading PEM CA certificates from " + path;
  if (std::string content = read_ca_file(path, operation); !cached_store || content != cached_content) {
    cached_store = parse_ca_file(content, operation);
    cached_content = std::move(content);
  }
  SSL_CTX_set1_cert_store(context, cached_store.get());
}

OpenSslPointer<STACK_OF(X509_CRL)> find_crls(X509_STORE_CTX* verification, const X509* certificate) noexcept {
  OpenSslPointer<STACK_OF(X509_CRL)> crls{X509_STORE_CTX_get1_crls(verification, X509_get_issuer_name(certificate))};
  if (sk_X509_CRL_num(crls.get()) <= 0) crls.reset();
  return crls;
}

void trust_system_cas(SSL_CTX* context) {
  static X509_STORE* const system_store = [] {
    OpenSslPointer<X509_STORE> store{X509_STORE_new()};
    check_openssl(store && X509_STORE_set_default_paths(store.get()) == 1, "reading the system's CA certificates");
    return store.release();
  }();
  SSL_CTX_set1_cert_store(context, system_store);
}

}  // namespace tactus::detail
