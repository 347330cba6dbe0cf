// Replaces the OpenSSL sources in a build without TLS.

#include <cerrno>

#include "errors.hpp"
#include "tls/tls_session.hpp"

namespace tactus {

bool tls_available() noexcept { return false; }

namespace detail {
namespace {

[[noreturn]] void throw_tls_unsupported() {
  throw make_system_error(ENOTSUP, "TLS", "tactus was built without it; install OpenSSL 3 and set -Dtls=enabled");
}

}  // namespace

std::shared_ptr<const TlsContext> make_tls_context(const TlsServerOptions& /*options*/) { throw_tls_unsupported(); }

std::shared_ptr<const TlsContext> make_tls_context(const TlsClientOptions& /*options*/, const std::string& /*host*/) {
  throw_tls_unsupported();
}

}  // namespace detail
}  // namespace tactus
