#pragma once

#include <ctime>
#include <span>
#include <vector>

#include <tactus/reactor/time.hpp>

namespace tactus {

class Reactor;

namespace detail {

/// A timer group as a `TimeSource` sees it. These two calls replace the group's timerfd.
class TimeObserver {
 public:
  virtual void on_time_changed() noexcept = 0;

  /// How far time can advance before the observer's reactor must run. The maximum if it has no deadline.
  [[nodiscard]] virtual Duration get_time_until_wake() noexcept = 0;

 protected:
  ~TimeObserver() = default;
};

}  // namespace detail

/// What a reactor and its timer groups read in place of the kernel's clocks, such as a `ManualClock`.
/// It must outlive its reactors and their timers, and shares one thread with them.
class TimeSource {
 public:
  TimeSource(const TimeSource&) = delete;
  TimeSource& operator=(const TimeSource&) = delete;
  virtual ~TimeSource() = default;

  /// The monotonic time.
  [[nodiscard]] TimePoint now() const noexcept { return now_; }

  /// The time since the epoch of `CLOCK_MONOTONIC`, `CLOCK_BOOTTIME` or `CLOCK_REALTIME`.
  [[nodiscard]] virtual Duration read_clock(clockid_t clock) const noexcept = 0;

  /// Each timer group registers itself for its lifetime.
  void add_observer(detail::TimeObserver& observer) { observers_.push_back(&observer); }
  void remove_observer(detail::TimeObserver& observer) noexcept { std::erase(observers_, &observer); }

 protected:
  explicit TimeSource(TimePoint start) noexcept : now_{start} {}

  /// Notifies the observers, so call it also after a step of another clock. It runs no callback.
  void set_time(TimePoint time) noexcept {
    now_ = time;
    for (detail::TimeObserver* observer : observers_) observer->on_time_changed();
  }

  /// The minimum over all observers. Zero or negative if a timer is due.
  [[nodiscard]] Duration get_time_until_wake() const noexcept {
    Duration shortest = Duration::max();
    for (detail::TimeObserver* observer : observers_) {
      if (const Duration time = observer->get_time_until_wake(); time < shortest) shortest = time;
    }
    return shortest;
  }

  /// Invalidated when a reactor is constructed or destroyed.
  [[nodiscard]] std::span<Reactor* const> get_reactors() const noexcept { return reactors_; }

 private:
  friend class Reactor;

  TimePoint now_;
  std::vector<Reactor*> reactors_;
  std::vector<detail::TimeObserver*> observers_;
};

}  // namespace tactus
