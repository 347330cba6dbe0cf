#pragma once

#include <cstddef>
#include <optional>

#include <tactus/reactor/reactor.hpp>
#include <tactus/timers/scheduler.hpp>

namespace tactus {

class ManualClock;

/// Timers for a loop that is not a reactor: ask how long to wait, wait, and call `expire`. It has no descriptor and
/// makes no system call. `Scheduler` has the calls that start timers.
class TimerQueue : public Scheduler {
 public:
  /// A manual clock must outlive the queue. Throws `std::invalid_argument` for bad options, and for precise mode.
  explicit TimerQueue(const TimerOptions& options = {}, const ManualClock* clock = nullptr);

  /// How long the loop may sleep, or nothing if no timer needs it to wake. A step of the wall clock or a suspend
  /// does not end that sleep, as it would a reactor's.
  [[nodiscard]] std::optional<Duration> wait_time() noexcept;

  /// The same as a timeout for `epoll_wait` or `poll`: milliseconds, rounded up, or -1.
  [[nodiscard]] int timeout_ms() noexcept;

  /// Runs the timers that are due, within the budget, and returns how many. Those that they start wait for the next
  /// call. Throws `std::logic_error` from one of their callbacks.
  std::size_t expire();

  /// Sets the handler for the exceptions that callbacks throw. The default prints one line on stderr.
  /// An exception from the handler itself propagates from `expire` after the other timers have run.
  void on_error(ErrorHandler handler);
};

}  // namespace tactus
