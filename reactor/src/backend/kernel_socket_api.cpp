// The socket calls of the io_uring and epoll back ends.

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "backend/send_now.hpp"
#include "socket_api.hpp"

namespace tactus::detail {
namespace {

using std::chrono::steady_clock;

template <class T = void>
SystemResult<T> to_result(ssize_t result) noexcept {
  if (result < 0) return std::unexpected{errno};
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return static_cast<T>(result);
  }
}

sockaddr* to_sockaddr(SocketAddress& address) noexcept { return reinterpret_cast<sockaddr*>(&address.storage); }

class KernelSocketApi final : public SocketApi {
 public:
  SystemResult<int> open(int family, int type) noexcept override {
    return to_result<int>(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  }

  SystemResult<> adopt(int fd) noexcept override {
    if (::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK) < 0) return std::unexpected{errno};
    return to_result(::fcntl(fd, F_SETFD, FD_CLOEXEC));
  }

  void close(int fd) noexcept override { ::close(fd); }

  SystemResult<> bind(int fd, const sockaddr* address, socklen_t length) noexcept override {
    return to_result(::bind(fd, address, length));
  }

  SystemResult<> listen(int fd, int backlog) noexcept override { return to_result(::listen(fd, backlog)); }

  SystemResult<int> accept(int fd) noexcept override {
    return to_result<int>(::accept4(fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  }

  SystemResult<> connect(int fd, const sockaddr* address, socklen_t length) noexcept override {
    return to_result(::connect(fd, address, length));
  }

  SystemResult<> shutdown(int fd, int direction) noexcept override { return to_result(::shutdown(fd, direction)); }

  SystemResult<std::size_t> send(int fd, std::span<const iovec> buffers) noexcept override {
    const int result = send_now(fd, buffers);
    if (result < 0) return std::unexpected{-result};
    return result;
  }

  SystemResult<std::size_t> receive(int fd, std::span<char> buffer, int flags) noexcept override {
    return to_result<std::size_t>(::recv(fd, buffer.data(), buffer.size(), flags | MSG_DONTWAIT));
  }

  SystemResult<std::size_t> send_datagrams(int fd, std::span<mmsghdr> messages) noexcept override {
    return to_result<std::size_t>(::sendmmsg(fd, messages.data(), messages.size(), send_flags));
  }

  SystemResult<std::size_t> receive_datagrams(int fd, std::span<mmsghdr> messages, int flags) noexcept override {
    return to_result<std::size_t>(::recvmmsg(fd, messages.data(), messages.size(), flags | MSG_DONTWAIT, nullptr));
  }

  SystemResult<> set_option(int fd, int level, int name, std::span<const std::byte> value) noexcept override {
    return to_result(::setsockopt(fd, level, name, value.data(), value.size()));
  }

  SystemResult<> get_option(int fd, int level, int name, std::span<std::byte> value) noexcept override {
    auto length = static_cast<socklen_t>(value.size());
    return to_result(::getsockopt(fd, level, name, value.data(), &length));
  }

  SystemResult<std::size_t> get_queue_size(int fd, SocketQueue queue) noexcept override {
    const int request = queue == SocketQueue::unread ? SIOCINQ : queue == SocketQueue::unsent ? SIOCOUTQNSD : SIOCOUTQ;
    int size = 0;
    if (::ioctl(fd, request, &size) < 0) return std::unexpected{errno};
    return size;
  }

  SystemResult<SocketAddress> get_local_address(int fd) noexcept override {
    SocketAddress address{.length = sizeof(sockaddr_storage)};
    return to_result(::getsockname(fd, to_sockaddr(address), &address.length)).transform([&] { return address; });
  }

  SystemResult<SocketAddress> get_peer_address(int fd) noexcept override {
    SocketAddress address{.length = sizeof(sockaddr_storage)};
    if (::getpeername(fd, to_sockaddr(address), &address.length) == 0) return address;
    // After a reset only SO_PEERNAME still succeeds, and it requires the exact length.
    address.length = get_local_address(fd).value_or(SocketAddress{}).length;
    if (::getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &address.storage, &address.length) < 0) return std::unexpected{errno};
    return address;
  }

  std::optional<ino_t> find_socket_file(const std::string& path) noexcept override {
    struct stat status{};
    if (::lstat(path.c_str(), &status) < 0 || !S_ISSOCK(status.st_mode)) return std::nullopt;
    return status.st_ino;
  }

  void remove_socket_file(const std::string& path) noexcept override { ::unlink(path.c_str()); }

  Duration wait_for_sockets(std::span<pollfd> sockets, Duration timeout) noexcept override {
    const TimePoint start = steady_clock::now();
    const timespec limit{.tv_sec = timeout / 1s, .tv_nsec = (timeout % 1s).count()};
    ::ppoll(sockets.data(), sockets.size(), &limit, nullptr);
    return steady_clock::now() - start;
  }

  void wait_for_delayed_ack(int fd) noexcept override {
    // Linux delays an ACK by at most 200 ms, which is also its minimum retransmission timeout.
    for (Duration remaining = 250ms; remaining > 0ns; remaining -= wait_for_sockets({}, 1ms)) {
      tcp_info info{};
      if (!get_option(fd, IPPROTO_TCP, TCP_INFO, std::as_writable_bytes(std::span{&info, 1}))) return;
      if (info.tcpi_unacked == 0 || info.tcpi_retransmits > 0) return;
    }
  }

  std::expected<std::vector<SocketAddress>, int> resolve_host(const std::string& host, std::uint16_t port) override {
    // No AI_ADDRCONFIG: it can hide localhost on a machine with no network, and a missing family fails fast anyway.
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = AI_NUMERICSERV;
    addrinfo* entry = nullptr;
    const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &entry);
    if (error != 0) return std::unexpected{error == EAI_SYSTEM && errno != 0 ? errno : error};

    const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner{entry, &::freeaddrinfo};
    std::vector<SocketAddress> addresses;
    for (; entry != nullptr; entry = entry->ai_next) {
      SocketAddress& address = addresses.emplace_back(SocketAddress{.length = entry->ai_addrlen});
      std::memcpy(&address.storage, entry->ai_addr, address.length);
    }
    return addresses;
  }
};

}  // namespace

SocketApi& get_kernel_socket_api() noexcept {
  static constinit KernelSocketApi api;
  return api;
}

}  // namespace tactus::detail
