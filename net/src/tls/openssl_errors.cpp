#include <openssl/err.h>
#include <openssl/x509.h>

#include <string>

#include "tls/openssl.hpp"

namespace tactus::detail {
namespace {

class TlsCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "tls"; }

  [[nodiscard]] std::string message(int code) const override {
    const char* reason = ERR_reason_error_string(static_cast<unsigned long>(code));
    return reason != nullptr ? reason : "OpenSSL error " + std::to_string(code);
  }
};

class CertificateCategory final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "certificate"; }

  [[nodiscard]] std::string message(int code) const override {
    return std::string{"certificate refused: "} + X509_verify_cert_error_string(code);
  }
};

/// Never destroyed, because another thread may still use TLS while the process exits.
template <class Category>
const std::error_category& get_category() noexcept {
  static const auto* const category = new Category;  // NOLINT(bugprone-unhandled-exception-at-new)
  return *category;
}

}  // namespace

std::error_code take_openssl_error() noexcept {
  const unsigned long error = ERR_peek_error();
  ERR_clear_error();
  if (error == 0) return std::make_error_code(std::errc::protocol_error);
  if (ERR_SYSTEM_ERROR(error)) return {ERR_GET_REASON(error), std::system_category()};
  return {static_cast<int>(error), get_category<TlsCategory>()};
}

void check_openssl(bool succeeded, std::string_view operation) {
  if (!succeeded) throw std::system_error{take_openssl_error(), std::string{operation}};
}

std::error_code certificate_error(long result) noexcept {
  return {static_cast<int>(result), get_category<CertificateCategory>()};
}

}  // namespace tactus::detail
