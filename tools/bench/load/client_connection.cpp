#include "load/client_connection.hpp"

#include <array>

namespace bench {
namespace {

using Context = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

/// It offers one version and one cipher, so that every server does the same work.
Context make_context(const std::string& certificate) {
  Context context{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  require(context != nullptr && SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) == 1 &&
              SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256") == 1 &&
              SSL_CTX_load_verify_locations(context.get(), certificate.c_str(), nullptr) == 1,
          "cannot set up TLS with the certificate file");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

}  // namespace

ClientConnection::ClientConnection(const Job& job, Handshake handshake) : socket_{connect_to(job.get_integer("port"))} {
  if (!job.contains("certificate")) return;
  static const Context context = make_context(job.get_string("certificate"));
  tls_.reset(SSL_new(context.get()));
  require(tls_ != nullptr, "SSL_new failed");
  if (handshake == Handshake::complete) {
    require(SSL_set_fd(tls_.get(), fd()) == 1 && SSL_connect(tls_.get()) == 1, "the TLS handshake failed");
    return;
  }
  SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  require(SSL_get_error(tls_.get(), SSL_connect(tls_.get())) == SSL_ERROR_WANT_READ, "cannot compute a ClientHello");
}

void ClientConnection::send_client_hello() {
  require(tls_ != nullptr, "a handshake requires certificate=FILE");
  char* bytes = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(SSL_get_wbio(tls_.get()), &bytes));
  send_all(socket_, {bytes, size});
  require(SSL_set_fd(tls_.get(), fd()) == 1, "SSL_set_fd failed");
}

void ClientConnection::send(std::string_view bytes) {
  if (!tls_) return send_all(socket_, bytes);
  require(SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())) > 0, "SSL_write failed");
}

std::string_view ClientConnection::receive() {
  if (!tls_) return receive_some(socket_);
  // It holds a whole record, so that no data stays buffered in OpenSSL, where epoll cannot report it.
  static std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  std::size_t size = 0;
  require(SSL_read_ex(tls_.get(), record.data(), record.size(), &size) == 1, "SSL_read failed");
  return {record.data(), size};
}

}  // namespace bench
