#pragma once

#include <tactus/reactor/reactor.hpp>
#include <tactus/timers/scheduler.hpp>

namespace tactus {

namespace detail {
class GroupCore;
}

/// Timers that share a policy, a min-heap and one timerfd on a reactor. `Scheduler` has the calls that start them.
///
/// The timerfd is set at most once per iteration, and not for a cancel or a postponement. Destroying the group cancels
/// its timers; any callback may do that, or move it. Reactor thread only: other threads use `RemoteTimers`, and a
/// change while another thread runs the reactor aborts with a message.
class TimerGroup : public Scheduler {
 public:
  /// Opens the timerfd. Throws `std::system_error` if that fails, and `std::invalid_argument` for bad options.
  explicit TimerGroup(Reactor& reactor, const TimerOptions& options = {});

  /// Throws `std::logic_error` if the reactor has been destroyed.
  [[nodiscard]] Reactor& reactor() const;

  /// The timerfd, for inspection in /proc. Do not read, set or close it.
  [[nodiscard]] int native_handle() const noexcept;

 private:
  friend class RemoteTimers;

  [[nodiscard]] detail::GroupCore& get_group_core() const noexcept;
};

}  // namespace tactus
