// Translates `TlsServerOptions` into OpenSSL's settings.

#include <openssl/x509v3.h>

#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "tls/context_settings.hpp"
#include "tls/host_name.hpp"
#include "tls/session_tickets.hpp"
#include "tls/trust_store.hpp"

namespace tactus::detail {
namespace {

void require_client_certificates(SSL_CTX* context, const std::string& ca_file) {
  trust_ca_file(context, ca_file);
  SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(ca_file.c_str()));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without a session ID context, resumption fails on a server that verifies clients.
  constexpr unsigned char session_id_context = 1;
  SSL_CTX_set_session_id_context(context, &session_id_context, sizeof session_id_context);
}

class ServerContext final : public TlsContext, public std::enable_shared_from_this<ServerContext> {
 public:
  explicit ServerContext(const TlsServerOptions& options) : protocols_{encode_protocols(options.protocols)} {
    add_identity({options.certificate_file, options.key_file}, options);
    for (const TlsIdentity& identity : options.other_identities) add_identity(identity, options);
  }

  [[nodiscard]] std::unique_ptr<TlsSession> make_session(TlsOutput wire) const override {
    SslPointer ssl = create_ssl(contexts_.front().get());
    SSL_set_accept_state(ssl.get());
    return make_openssl_session(shared_from_this(), std::move(ssl), wire);
  }

 private:
  void add_identity(const TlsIdentity& identity, const TlsServerOptions& options) {
    SSL_CTX* context = contexts_.emplace_back(create_ssl_context(TLS_server_method(), CipherOptions{options})).get();
    load_identity(context, identity);
    tickets_.attach(context);
    SSL_CTX_set_tlsext_servername_callback(context, &select_identity);
    SSL_CTX_set_tlsext_servername_arg(context, this);
    if (!protocols_.empty()) SSL_CTX_set_alpn_select_cb(context, &select_protocol, this);
    if (!options.client_ca_file.empty()) require_client_certificates(context, options.client_ca_file);
  }

  static int select_identity(SSL* ssl, int* /*alert*/, void* self) noexcept {
    const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    if (name == nullptr || !is_valid_host_name(name)) return SSL_TLSEXT_ERR_OK;
    for (const SslContextPointer& context : static_cast<const ServerContext*>(self)->contexts_ | std::views::drop(1)) {
      if (X509_check_host(SSL_CTX_get0_certificate(context.get()), name, 0, host_match_flags, nullptr) != 1) continue;
      return SSL_set_SSL_CTX(ssl, context.get()) != nullptr ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    return SSL_TLSEXT_ERR_OK;
  }

  static int select_protocol(SSL* /*ssl*/, const unsigned char** selected, unsigned char* selected_size,
                             const unsigned char* offered, unsigned offered_size, void* self) noexcept {
    const auto& supported = static_cast<const ServerContext*>(self)->protocols_;
    const int result = SSL_select_next_proto(const_cast<unsigned char**>(selected), selected_size, supported.data(),
                                             static_cast<unsigned>(supported.size()), offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
  }

  std::vector<unsigned char> protocols_;
  SessionTickets tickets_;
  std::vector<SslContextPointer> contexts_;  // One for each identity. The first is the default.
};

}  // namespace

std::shared_ptr<const TlsContext> make_tls_context(const TlsServerOptions& options) {
  return std::make_shared<ServerContext>(options);
}

}  // namespace tactus::detail
