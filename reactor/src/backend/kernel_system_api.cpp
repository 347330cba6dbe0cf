// The clocks, timerfds, eventfds and random numbers of the io_uring and epoll back ends.

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "system_api.hpp"

namespace tactus::detail {
namespace {

SystemResult<IoDescriptor> to_descriptor(int result) noexcept {
  if (result < 0) return std::unexpected{errno};
  return IoDescriptor{get_kernel_socket_api(), result};
}

class KernelSystemApi final : public SystemApi {
 public:
  Duration read_clock(clockid_t clock) noexcept override {
    timespec time{};
    ::clock_gettime(clock, &time);
    return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
  }

  SystemResult<IoDescriptor> open_timer(clockid_t clock) noexcept override {
    return to_descriptor(::timerfd_create(clock, TFD_NONBLOCK | TFD_CLOEXEC));
  }

  SystemResult<> set_timer(int fd, std::optional<Duration> expiry) noexcept override {
    // An it_value of zero disarms the timerfd, so clamp the expiry to 1 ns.
    const Duration time = expiry ? std::max(*expiry, 1ns) : 0ns;
    const itimerspec setting{.it_interval = {}, .it_value = {.tv_sec = time / 1s, .tv_nsec = (time % 1s).count()}};
    if (::timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, nullptr) < 0) return std::unexpected{errno};
    return {};
  }

  SystemResult<IoDescriptor> open_event() noexcept override {
    return to_descriptor(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  }

  void signal_event(int fd) noexcept override { ::eventfd_write(fd, 1); }

  void clear_event(int fd) noexcept override {
    eventfd_t count = 0;
    ::eventfd_read(fd, &count);
  }

  std::uint64_t generate_random() override {
    thread_local std::mt19937_64 engine{std::random_device{}()};
    return engine();
  }
};

}  // namespace

SystemApi& get_kernel_system_api() noexcept {
  static constinit KernelSystemApi api;
  return api;
}

}  // namespace tactus::detail
