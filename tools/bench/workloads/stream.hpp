#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <string>

#include <tactus/reactor/descriptor.hpp>

#include "workloads/serve.hpp"

namespace bench {

/// A connection for the subjects that only report readiness, with the minimum number of system calls: one read for
/// each event, into a shared buffer, and one immediate write for each `send`. It does not read while output is queued.
class Stream {
 public:
  Stream(int fd, Responder<Stream*>& responder) : socket_{fd}, responder_{responder} { responder_.add_peer(this); }
  virtual ~Stream() { responder_.remove_peer(this); }

  void send(std::string_view bytes) {
    if (unsent_.empty()) {
      bytes.remove_prefix(write_some(bytes));
      if (!bytes.empty()) set_write_interest(true);
    }
    if (!bytes.empty()) unsent_ += bytes;
  }

  /// Handles a readiness event. Returns false if the connection has ended.
  [[nodiscard]] bool serve() {
    if (!unsent_.empty()) {
      unsent_.erase(0, write_some(unsent_));
      if (unsent_.empty()) set_write_interest(false);
      return true;
    }
    static std::array<char, read_size> buffer;
    const auto size = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    responder_.reply(this, {buffer.data(), static_cast<std::size_t>(size)});
    return true;
  }

  [[nodiscard]] int fd() const noexcept { return socket_.get(); }

 private:
  /// Selects whether the next event is for writing or for reading.
  virtual void set_write_interest(bool writable) = 0;

  /// After an error the bytes are dropped, and the next read ends the connection.
  std::size_t write_some(std::string_view bytes) {
    const auto sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return sent >= 0 ? sent : errno == EAGAIN ? 0 : bytes.size();
  }

  tactus::Descriptor socket_;
  Responder<Stream*>& responder_;
  std::string unsent_;
};

/// Calls `add_session(fd)` for one connection. Another event costs less than an accept that fails with EAGAIN.
void accept_one(int listener, auto add_session) {
  if (const int fd = ::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); fd >= 0) add_session(fd);
}

}  // namespace bench
