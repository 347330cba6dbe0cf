#include "transport/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>

#include "errors.hpp"

namespace tactus::detail {
namespace {

std::string_view get_bind_remedy(int error, const Address& address) {
  if (error == EADDRINUSE) return "another program is bound to it: stop that program, or choose another address";
  if (error == EADDRNOTAVAIL) return "no local interface has that address";
  if (error == ENOENT) return "create its directory first";
  if (error == EACCES && address.family() != AF_UNIX) return "a port below 1024 needs CAP_NET_BIND_SERVICE";
  return {};
}

template <class T>
SystemResult<> write_option(SocketApi& api, int fd, int level, int name, const T& value) noexcept {
  return api.set_option(fd, level, name, std::as_bytes(std::span{&value, 1}));
}

template <class T>
SystemResult<T> read_option(SocketApi& api, int fd, int level, int name) noexcept {
  T value{};
  return api.get_option(fd, level, name, std::as_writable_bytes(std::span{&value, 1})).transform([&] { return value; });
}

}  // namespace

void Socket::bind(const Address& address) const {
  if (const SystemResult<> result = api_.bind(fd_, address.data(), address.size()); !result) {
    throw make_system_error(result.error(), "bind to " + address.to_string(), get_bind_remedy(result.error(), address));
  }
}

void Socket::set_option(int level, int name, int value) const {
  check_syscall(write_option(api_, fd_, level, name, value), "setsockopt");
}

int Socket::get_option(int level, int name) const {
  return check_syscall(read_option<int>(api_, fd_, level, name), "getsockopt");
}

void Socket::apply_tcp_options(const ConnectionOptions& options) const {
  if (options.no_delay) set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  if (options.keepalive == never) return;
  constexpr Duration max_keepalive = 32767s;  // The kernel's limit for TCP_KEEPIDLE.
  const auto idle_time = std::chrono::ceil<std::chrono::seconds>(std::min<Duration>(options.keepalive, max_keepalive));
  set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idle_time.count()));
  set_option(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(IPPROTO_TCP, TCP_KEEPCNT, 6);
}

Address Socket::get_local_address() const noexcept {
  return api_.get_local_address(fd_).transform(to_address).value_or(Address{});
}

Address Socket::get_peer_address() const noexcept {
  return api_.get_peer_address(fd_).transform(to_address).value_or(Address{});
}

int Socket::take_error() const noexcept {
  const SystemResult<int> result = read_option<int>(api_, fd_, SOL_SOCKET, SO_ERROR);
  return result ? *result : result.error();
}

bool Socket::has_unread_input() const noexcept { return api_.get_queue_size(fd_, SocketQueue::unread).value_or(0) > 0; }

int Socket::discard_input() const noexcept {
  std::array<char, 16 * kibibyte> buffer;  // NOLINT(*-member-init): with MSG_TRUNC, TCP does not copy to it.
  // Bounded, because the peer may still be sending.
  for (std::size_t remaining = 32 * mebibyte; remaining > 0; remaining -= buffer.size()) {
    const SystemResult<std::size_t> count = api_.receive(fd_, buffer, MSG_TRUNC);
    if (!count) return count.error() == EAGAIN ? 0 : count.error();
    if (*count < buffer.size()) break;
  }
  return 0;
}

std::size_t Socket::get_backlog_size() const noexcept {
  // For a listener, tcpi_unacked is the length of the accept queue.
  return read_option<tcp_info>(api_, fd_, IPPROTO_TCP, TCP_INFO).value_or(tcp_info{}).tcpi_unacked;
}

void Socket::set_zero_linger() const noexcept {
  static_cast<void>(write_option(api_, fd_, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0}));
}

bool Socket::set_notsent_lowat() const noexcept {
  return write_option(api_, fd_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1).has_value();
}

IoDescriptor open_socket(SocketApi& api, const Address& address, int type) {
  const SystemResult<int> fd = api.open(address.family(), type);
  if (fd) return {api, *fd};
  const char* unsupported_reason = &api == &get_kernel_socket_api() ? "IPv6 is disabled" : "a Simulation has only IPv4";
  throw make_system_error(fd.error(), "socket for " + address.to_string(),
                          fd.error() == EAFNOSUPPORT ? unsupported_reason : "");
}

IoDescriptor open_socket_to_bind(SocketApi& api, Address& address, int type) {
  try {
    IoDescriptor socket = open_socket(api, address, type);
    if (address.family() == AF_INET6) Socket{socket}.set_option(IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return socket;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::address_family_not_supported || address.host() != "::") throw;
    address = Address::parse("0.0.0.0:" + std::to_string(address.port()));
    return open_socket(api, address, type);
  }
}

Address to_address(const SocketAddress& address) noexcept {
  return {reinterpret_cast<const sockaddr*>(&address.storage), address.length};
}

}  // namespace tactus::detail
