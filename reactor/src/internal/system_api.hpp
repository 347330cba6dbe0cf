#pragma once

#include <cstdint>
#include <ctime>
#include <optional>

#include <tactus/reactor/time.hpp>

#include "socket_api.hpp"

namespace tactus::detail {

/// The clocks, timerfds, eventfds and random numbers that the back end supplies, beside its `SocketApi`.
class SystemApi {
 public:
  [[nodiscard]] virtual Duration read_clock(clockid_t clock) noexcept = 0;
  [[nodiscard]] TimePoint read_monotonic_clock() noexcept { return TimePoint{read_clock(CLOCK_MONOTONIC)}; }

  virtual SystemResult<IoDescriptor> open_timer(clockid_t clock) noexcept = 0;
  /// Arms a timerfd to an absolute time on its clock, or disarms it.
  virtual SystemResult<> set_timer(int fd, std::optional<Duration> expiry) noexcept = 0;

  virtual SystemResult<IoDescriptor> open_event() noexcept = 0;
  /// Makes an eventfd readable. Any thread, and async-signal-safe.
  virtual void signal_event(int fd) noexcept = 0;
  virtual void clear_event(int fd) noexcept = 0;

  /// Uniformly distributed, and not for cryptography.
  [[nodiscard]] virtual std::uint64_t generate_random() = 0;

 protected:
  ~SystemApi() = default;
};

/// The implementation of the io_uring and epoll back ends. It is never destroyed.
[[nodiscard]] SystemApi& get_kernel_system_api() noexcept;

/// That of the simulated host or the reactor that this thread is running, or else the kernel's. For values that belong
/// to no reactor.
[[nodiscard]] SystemApi& get_current_system_api() noexcept;

}  // namespace tactus::detail
