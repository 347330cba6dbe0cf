#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string_view>

#include "harness/job.hpp"
#include "harness/loopback.hpp"

namespace bench {

/// A blocking connection to the server at `port=N`, through TLS if there is a `certificate=FILE` to trust.
class ClientConnection {
 public:
  enum class Handshake {
    complete,
    deferred,  ///< Only computes the ClientHello, so that many can be sent in a burst.
  };

  explicit ClientConnection(const Job& job, Handshake handshake = Handshake::complete);

  /// Starts a deferred handshake. The first `send` completes it.
  void send_client_hello();

  void send(std::string_view bytes);

  /// One read. The bytes are valid until the next read on any connection.
  [[nodiscard]] std::string_view receive();

  [[nodiscard]] int fd() const noexcept { return socket_.get(); }

 private:
  tactus::Descriptor socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
};

}  // namespace bench
