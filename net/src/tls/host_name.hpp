#pragma once

#include <openssl/x509v3.h>

#include <string_view>

// Name matching by RFC 9525, for a client's verification and for a server's choice of certificate.

namespace tactus::detail {

inline constexpr unsigned host_match_flags = X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;

/// Whether `name` may be compared with a certificate. OpenSSL would match a name with a leading dot to every subdomain,
/// and an asterisk to a wildcard.
[[nodiscard]] constexpr bool is_valid_host_name(std::string_view name) noexcept {
  return !name.empty() && !name.starts_with('.') && !name.ends_with('.') && !name.contains("..") && !name.contains('*');
}

}  // namespace tactus::detail
