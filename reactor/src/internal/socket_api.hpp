#pragma once

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <tactus/reactor/time.hpp>

namespace tactus::detail {

/// The result of a system call, or its errno.
template <class T = void>
using SystemResult = std::expected<T, int>;

/// A socket address of any family.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = 0;
};

/// The kernel's byte counts for one stream socket.
enum class SocketQueue : std::uint8_t {
  unread,          ///< SIOCINQ.
  unsent,          ///< SIOCOUTQNSD. TCP only.
  unacknowledged,  ///< SIOCOUTQ. For TCP it includes the unsent bytes, and one for an unacknowledged FIN.
};

/// Every socket call that does not go through an `IoHandle`. The back end supplies it, so that a simulated back end
/// can replace the kernel. Calls have the semantics of the system calls that they are named after. Sockets are
/// non-blocking and close-on-exec, and no call raises SIGPIPE. Only the last three calls block.
class SocketApi {
 public:
  virtual SystemResult<int> open(int family, int type) noexcept = 0;
  /// Makes an inherited socket non-blocking and close-on-exec.
  virtual SystemResult<> adopt(int fd) noexcept = 0;
  /// Closes any descriptor of this back end, including those of its `SystemApi`.
  virtual void close(int fd) noexcept = 0;

  virtual SystemResult<> bind(int fd, const sockaddr* address, socklen_t length) noexcept = 0;
  virtual SystemResult<> listen(int fd, int backlog) noexcept = 0;
  virtual SystemResult<int> accept(int fd) noexcept = 0;
  virtual SystemResult<> connect(int fd, const sockaddr* address, socklen_t length) noexcept = 0;
  virtual SystemResult<> shutdown(int fd, int direction) noexcept = 0;

  virtual SystemResult<std::size_t> send(int fd, std::span<const iovec> buffers) noexcept = 0;
  virtual SystemResult<std::size_t> receive(int fd, std::span<char> buffer, int flags) noexcept = 0;

  /// sendmmsg and recvmmsg. They return the number of messages.
  virtual SystemResult<std::size_t> send_datagrams(int fd, std::span<mmsghdr> messages) noexcept = 0;
  virtual SystemResult<std::size_t> receive_datagrams(int fd, std::span<mmsghdr> messages, int flags) noexcept = 0;

  virtual SystemResult<> set_option(int fd, int level, int name, std::span<const std::byte> value) noexcept = 0;
  virtual SystemResult<> get_option(int fd, int level, int name, std::span<std::byte> value) noexcept = 0;
  virtual SystemResult<std::size_t> get_queue_size(int fd, SocketQueue queue) noexcept = 0;

  virtual SystemResult<SocketAddress> get_local_address(int fd) noexcept = 0;
  /// Unlike getpeername, it also succeeds after a reset.
  virtual SystemResult<SocketAddress> get_peer_address(int fd) noexcept = 0;

  /// The inode at `path`, if that is a Unix-domain socket.
  virtual std::optional<ino_t> find_socket_file(const std::string& path) noexcept = 0;
  virtual void remove_socket_file(const std::string& path) noexcept = 0;

  /// poll(2), for use outside the event loop. Returns the time that elapsed.
  virtual Duration wait_for_sockets(std::span<pollfd> sockets, Duration timeout) noexcept = 0;

  /// Waits, for a bounded time, until the peer has acknowledged the bytes in flight or TCP has had to retransmit them.
  /// A manual clock outruns the kernel's delayed ACKs, which would otherwise look like a dead peer.
  virtual void wait_for_delayed_ack(int fd) noexcept = 0;

  /// getaddrinfo for stream sockets of both families. Any thread. The error is an `EAI_` code, or an errno if positive.
  virtual std::expected<std::vector<SocketAddress>, int> resolve_host(const std::string& host, std::uint16_t port) = 0;

 protected:
  ~SocketApi() = default;
};

/// The implementation of the io_uring and epoll back ends. It has no state and is never destroyed.
[[nodiscard]] SocketApi& get_kernel_socket_api() noexcept;

/// The sole owner of a back end's descriptor, which it closes through that back end.
class IoDescriptor {
 public:
  IoDescriptor() noexcept = default;
  IoDescriptor(SocketApi& api, int fd) noexcept : api_{&api}, fd_{fd} {}
  IoDescriptor(IoDescriptor&& other) noexcept : api_{other.api_}, fd_{other.release()} {}
  IoDescriptor& operator=(IoDescriptor&& other) noexcept {
    IoDescriptor old{std::move(other)};
    std::swap(api_, old.api_);
    std::swap(fd_, old.fd_);
    return *this;
  }
  ~IoDescriptor() {
    if (fd_ >= 0) api_->close(fd_);
  }

  [[nodiscard]] int get() const noexcept { return fd_; }
  [[nodiscard]] SocketApi& get_api() const noexcept { return *api_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

  /// Gives up ownership without closing the descriptor.
  [[nodiscard]] int release() noexcept { return std::exchange(fd_, -1); }

 private:
  SocketApi* api_ = nullptr;
  int fd_ = -1;
};

}  // namespace tactus::detail
