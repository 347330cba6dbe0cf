#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <tactus/net/address.hpp>
#include <tactus/reactor/descriptor.hpp>

#include "polled_kernel.hpp"

namespace tactus::test {

/// The remote end of a connection. It makes non-blocking system calls, so a test can poll its reactor between them.
class RawPeer {
 public:
  RawPeer() = default;

  /// Connects, or throws `std::system_error`. On loopback the handshake completes without the server's reactor.
  /// A nonzero `buffer_size` sets SO_RCVBUF and SO_SNDBUF, which the kernel otherwise autotunes up to megabytes.
  explicit RawPeer(const Address& address, int buffer_size = 0);
  explicit RawPeer(detail::IoDescriptor connected) : socket_{std::move(connected)} {}

  /// Returns the number of bytes that the socket accepted.
  std::size_t send(std::string_view bytes);

  /// Appends up to `max_size` available bytes to `received`, and returns `received`.
  const std::string& receive(std::size_t max_size = SIZE_MAX);

  /// Reads, and returns whether the stream has ended with a FIN.
  bool has_ended();

  /// Reads, and returns whether the connection has been reset.
  bool was_reset();

  [[nodiscard]] std::size_t get_queue_size(detail::SocketQueue queue) const {
    return get_peer_api().get_queue_size(fd(), queue).value();
  }

  void shutdown();
  void close() { socket_ = {}; }
  void reset();

  [[nodiscard]] int fd() const { return socket_.get(); }

  std::string received;

 private:
  detail::IoDescriptor socket_;
  bool ended_ = false;
  bool reset_ = false;
};

/// Returns an unused abstract Unix-domain address, in the syntax of `Address::parse`.
std::string make_unique_unix_address();

/// Returns pseudo-random bytes, so that a comparison detects loss, duplication and reordering.
std::string make_random_bytes(std::size_t size, unsigned seed = 1);

}  // namespace tactus::test
