// Translates `TlsClientOptions` into OpenSSL's settings.

#include <openssl/x509v3.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "text.hpp"
#include "tls/context_settings.hpp"
#include "tls/host_name.hpp"
#include "tls/trust_store.hpp"

namespace tactus::detail {
namespace {

/// Removes an IPv6 zone and a trailing dot, which certificates and SNI do not contain.
std::string normalize_server_name(std::string_view name) {
  name = trim_whitespace(name);
  name = name.substr(0, name.find('%'));
  if (name.ends_with('.')) name.remove_suffix(1);
  return std::string{name};
}

bool is_ip_literal(std::string_view name) {
  return name.contains(':') || name.find_first_not_of("0123456789.") == std::string_view::npos;
}

class ClientContext final : public TlsContext, public std::enable_shared_from_this<ClientContext> {
 public:
  ClientContext(const TlsClientOptions& options, const std::string& host)
      : context_{create_ssl_context(TLS_client_method(), CipherOptions{options})},
        server_name_{normalize_server_name(options.server_name.empty() ? host : options.server_name)} {
    if (!options.insecure_skip_verify) enable_verification(options.ca_file);
    if (!options.certificate_file.empty() || !options.key_file.empty()) {
      load_identity(context_.get(), {options.certificate_file, options.key_file});
    }
    const auto protocols = encode_protocols(options.protocols);
    check_openssl(
        SSL_CTX_set_alpn_protos(context_.get(), protocols.data(), static_cast<unsigned>(protocols.size())) == 0,
        "SSL_CTX_set_alpn_protos");
  }

  [[nodiscard]] std::unique_ptr<TlsSession> make_session(TlsOutput wire) const override {
    SslPointer ssl = create_ssl(context_.get());
    SSL_set_connect_state(ssl.get());
    if (!server_name_.empty() && !is_ip_literal(server_name_)) {
      check_openssl(SSL_set_tlsext_host_name(ssl.get(), server_name_.c_str()) == 1,
                    "setting the SNI name to " + server_name_);
    }
    return make_openssl_session(shared_from_this(), std::move(ssl), wire);
  }

 private:
  void enable_verification(const std::string& ca_file) {
    // OpenSSL skips the name check if the name is empty.
    if (server_name_.empty()) {
      throw std::invalid_argument{"TlsClientOptions::server_name is required for an address without a host"};
    }
    if (!is_ip_literal(server_name_) && !is_valid_host_name(server_name_)) {
      throw std::invalid_argument{"TlsClientOptions::server_name must have no empty label or wildcard, got " +
                                  server_name_};
    }
    ca_file.empty() ? trust_system_cas(context_.get()) : trust_ca_file(context_.get(), ca_file);
    SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
    X509_VERIFY_PARAM* parameters = SSL_CTX_get0_param(context_.get());
    X509_VERIFY_PARAM_set_hostflags(parameters, host_match_flags);
    const int result = is_ip_literal(server_name_)
                           ? X509_VERIFY_PARAM_set1_ip_asc(parameters, server_name_.c_str())
                           : X509_VERIFY_PARAM_set1_host(parameters, server_name_.data(), server_name_.size());
    check_openssl(result == 1, "setting the name to verify to " + server_name_);
  }

  SslContextPointer context_;
  std::string server_name_;
};

}  // namespace

std::shared_ptr<const TlsContext> make_tls_context(const TlsClientOptions& options, const std::string& host) {
  return std::make_shared<ClientContext>(options, host);
}

}  // namespace tactus::detail
