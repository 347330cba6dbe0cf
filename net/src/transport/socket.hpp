#pragma once

#include <cstddef>

#include <tactus/net/address.hpp>
#include <tactus/net/connection_options.hpp>

#include "io_handle.hpp"
#include "socket_api.hpp"

namespace tactus::detail {

/// A non-owning view of a socket and its back end's `SocketApi`. Calls that are not `noexcept` throw
/// `std::system_error`.
class Socket {
 public:
  explicit Socket(const IoDescriptor& descriptor) noexcept : api_{descriptor.get_api()}, fd_{descriptor.get()} {}
  explicit Socket(const IoHandle& handle) noexcept : api_{handle.loop().get_socket_api()}, fd_{handle.fd()} {}

  /// The error names the address and the remedy.
  void bind(const Address& address) const;

  void set_option(int level, int name, int value) const;
  [[nodiscard]] int get_option(int level, int name) const;

  /// Sets no-delay and keepalive. Accepted sockets inherit them from their listener.
  void apply_tcp_options(const ConnectionOptions& options) const;

  /// Empty if the socket has none.
  [[nodiscard]] Address get_local_address() const noexcept;
  [[nodiscard]] Address get_peer_address() const noexcept;

  /// Returns and clears the pending errno.
  [[nodiscard]] int take_error() const noexcept;

  [[nodiscard]] bool has_unread_input() const noexcept;

  /// Drops the input that has arrived, up to 32 MiB. Returns an errno, or zero.
  int discard_input() const noexcept;

  /// The number of connections that wait for a TCP listener to accept them.
  [[nodiscard]] std::size_t get_backlog_size() const noexcept;

  /// Makes the close send a reset.
  void set_zero_linger() const noexcept;

  /// From now on the socket is writable only when the kernel has sent all of its output. Returns false unless TCP.
  bool set_notsent_lowat() const noexcept;

 private:
  SocketApi& api_;
  int fd_;
};

/// Opens a socket of `type` for the family of `address`. Throws `std::system_error`.
IoDescriptor open_socket(SocketApi& api, const Address& address, int type);

/// The same, for binding. An IPv6 socket also accepts IPv4. Without IPv6, the wildcard `address` becomes 0.0.0.0.
IoDescriptor open_socket_to_bind(SocketApi& api, Address& address, int type);

[[nodiscard]] Address to_address(const SocketAddress& address) noexcept;

}  // namespace tactus::detail
