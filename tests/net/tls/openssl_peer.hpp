#pragma once

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <memory>
#include <string>

#include <tactus/net/tls.hpp>

#include "support/raw_peer.hpp"

namespace tactus::test {

using SslSession = std::unique_ptr<SSL_SESSION, decltype(&SSL_SESSION_free)>;

/// A non-blocking OpenSSL endpoint with settings that tactus does not offer. It does not verify its peer.
class OpenSslPeer {
 public:
  enum class Role { client, server };

  struct Options {
    Role role = Role::client;
    int max_version = TLS1_3_VERSION;
    std::string cipher_list = "ALL";
    TlsIdentity identity{};
    SSL_SESSION* session = nullptr;  ///< A session to resume.
  };

  OpenSslPeer(RawPeer socket, const Options& options) : socket_{std::move(socket)} {
    ::fcntl(socket_.fd(), F_SETFL, O_NONBLOCK);
    SSL_set_fd(ssl_.get(), socket_.fd());
    options.role == Role::client ? SSL_set_connect_state(ssl_.get()) : SSL_set_accept_state(ssl_.get());
    SSL_set_max_proto_version(ssl_.get(), options.max_version);
    SSL_set_cipher_list(ssl_.get(), options.cipher_list.c_str());
    if (options.session != nullptr) SSL_set_session(ssl_.get(), options.session);
    if (options.identity.key_file.empty()) return;
    SSL_use_certificate_chain_file(ssl_.get(), options.identity.certificate_file.c_str());
    SSL_use_PrivateKey_file(ssl_.get(), options.identity.key_file.c_str(), SSL_FILETYPE_PEM);
  }
  OpenSslPeer(const OpenSslPeer&) = delete;
  OpenSslPeer& operator=(const OpenSslPeer&) = delete;

  /// OpenSSL invalidates the session of a connection that was not shut down.
  ~OpenSslPeer() { SSL_set_shutdown(ssl_.get(), SSL_SENT_SHUTDOWN); }

  /// Continues the handshake and reads. Returns true once data has arrived or the connection has failed.
  bool poll_for_data() {
    if (!result.empty()) return true;
    ERR_clear_error();
    std::array<char, 64> buffer{};
    const int count = SSL_read(ssl_.get(), buffer.data(), buffer.size());
    if (count > 0) {
      result.assign(buffer.data(), count);
    } else if (SSL_get_error(ssl_.get(), count) != SSL_ERROR_WANT_READ) {
      const char* reason = ERR_reason_error_string(ERR_peek_error());
      result = reason != nullptr ? reason : "closed";
    }
    return !result.empty();
  }

  [[nodiscard]] bool is_resumed() const { return SSL_session_reused(ssl_.get()) == 1; }
  [[nodiscard]] std::string get_cipher_name() const { return SSL_get_cipher_name(ssl_.get()); }
  [[nodiscard]] SslSession get_session() const { return {SSL_get1_session(ssl_.get()), &SSL_SESSION_free}; }

  std::string result;  ///< The received data, or the error message.

 private:
  RawPeer socket_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context_{SSL_CTX_new(TLS_method()), &SSL_CTX_free};
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_{SSL_new(context_.get()), &SSL_free};
};

}  // namespace tactus::test
