#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <cerrno>
#include <span>

namespace tactus::detail {

/// No send blocks or raises SIGPIPE.
constexpr int send_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

/// Writes what the socket accepts, in one system call. Returns a byte count, or a negated errno.
inline int send_now(int fd, std::span<const iovec> buffers) noexcept {
  msghdr message{};
  message.msg_iov = const_cast<iovec*>(buffers.data());
  message.msg_iovlen = buffers.size();
  const ssize_t sent = buffers.size() == 1 ? ::send(fd, buffers[0].iov_base, buffers[0].iov_len, send_flags)
                                           : ::sendmsg(fd, &message, send_flags);
  return sent < 0 ? -errno : static_cast<int>(sent);
}

}  // namespace tactus::detail
