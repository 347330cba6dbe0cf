#pragma once

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <span>

#include <tactus/reactor/descriptor.hpp>

#include "harness/job.hpp"

namespace bench {

/// A level-triggered epoll set, for the programs that use no library.
class Epoll {
 public:
  void control(int operation, int fd, std::uint32_t events, void* owner) {
    epoll_event event{events, {owner}};
    check_syscall(::epoll_ctl(fd_.get(), operation, fd, &event), "epoll_ctl");
  }

  std::span<const epoll_event> wait(std::chrono::milliseconds timeout) {
    const int count = ::epoll_wait(fd_.get(), events_.data(), events_.size(), static_cast<int>(timeout.count()));
    if (count < 0 && errno == EINTR) return {};
    return std::span{events_}.first(check_syscall(count, "epoll_wait"));
  }

 private:
  tactus::Descriptor fd_{check_syscall(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")};
  std::array<epoll_event, 256> events_{};
};

}  // namespace bench
