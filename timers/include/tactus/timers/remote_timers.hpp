#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <utility>

#include <tactus/reactor/callback.hpp>
#include <tactus/timers/timer_group.hpp>

namespace tactus {

namespace detail {

class RemoteGroup;
class RemoteTimerState;

/// A reading of one of the clocks.
struct ClockReading {
  Clock clock;
  Duration value;
};

}  // namespace detail

/// A timer that any thread may cancel or restart, several at once. Destroying it, or assigning over it, cancels it,
/// but does not wait for a callback that is running: if the captures refer to an object that is about to be destroyed,
/// call `cancel` and `wait` first. One that is empty, or has outlived its group, is inert.
///
/// The callback lives as long as this object, or if detached until its last run. It is destroyed on the reactor's
/// thread while there is a reactor.
class [[nodiscard]] RemoteTimer {
 public:
  RemoteTimer() noexcept = default;
  RemoteTimer(RemoteTimer&&) noexcept = default;
  RemoteTimer& operator=(RemoteTimer&& other) noexcept;
  ~RemoteTimer();

  /// Prevents further runs, and never waits for the reactor. Returns true if that was in time: the timer was
  /// pending and its callback is not running. The timer leaves its group in the reactor's next iteration, or at
  /// its deadline if there is no memory for a post.
  bool cancel() const noexcept;  // NOLINT(modernize-use-nodiscard)

  /// Moves the deadline to `delay` from now, whether the timer is pending, fired or cancelled. Once this returns, no
  /// run begins at the old deadline. A periodic timer counts its periods from the new one.
  /// If it throws `std::bad_alloc`, the timer is cancelled.
  void restart(Delay delay) const;

  /// These are as in `Timer`, except that the next tick always counts from the call.
  [[nodiscard]] std::optional<Duration> get_period() const noexcept;
  void set_period(Period period) const;

  /// Whether a run is yet to begin.
  [[nodiscard]] bool pending() const noexcept;
  [[nodiscard]] bool running() const noexcept;

  /// Blocks while the callback is running, so the callback must not call it. After `cancel` and `wait` no run is in
  /// progress or pending.
  void wait() const noexcept;

  /// Leaves this object empty, and transfers the timer to its group.
  void detach() noexcept;

 private:
  friend class RemoteTimers;

  explicit RemoteTimer(std::shared_ptr<detail::RemoteTimerState> state) noexcept : state_{std::move(state)} {}

  std::shared_ptr<detail::RemoteTimerState> state_;
};

/// Starts timers in a group from other threads. Copyable, safe on any thread, and may outlive the group and its
/// reactor; it then starts inert timers. It follows a group that is moved.
///
/// The calls mean what they do in `Scheduler`, and the callbacks run on the reactor's thread. Each costs an allocation
/// and a post. Delays count from the call, not from when the reactor runs the post. The exception is a manual clock,
/// which only its own thread may read: another thread's delay counts from the iteration that runs the post.
class RemoteTimers {
 public:
  /// Has no group, and starts inert timers.
  RemoteTimers() noexcept = default;

  /// On the group's thread. Throws `std::logic_error` if its reactor has been destroyed.
  explicit RemoteTimers(TimerGroup& group);

  template <std::invocable F>
  RemoteTimer after(Delay delay, F&& callback) const {
    return start_after(delay, wrap_one_shot(std::forward<F>(callback)));
  }

  template <class Span, std::invocable F>
  RemoteTimer at(std::chrono::time_point<std::chrono::steady_clock, Span> time, F&& callback) const {
    return start_at({Clock::monotonic, Delay{time.time_since_epoch()}.get()}, wrap_one_shot(std::forward<F>(callback)));
  }

  template <class Span, std::invocable F>
  RemoteTimer at(std::chrono::time_point<std::chrono::system_clock, Span> time, F&& callback) const {
    return start_at({Clock::wall, Delay{time.time_since_epoch()}.get()}, wrap_one_shot(std::forward<F>(callback)));
  }

  template <TickCallback F>
  RemoteTimer every(Period period, F&& callback) const {
    return every(period, {}, std::forward<F>(callback));
  }

  template <TickCallback F>
  RemoteTimer every(Period period, const EveryOptions& options, F&& callback) const {
    detail::require_timer_callback(callback);
    return start_every(period, options, [callback = std::forward<F>(callback)](const Tick& tick) mutable {
      return detail::run_tick(callback, tick);
    });
  }

  template <std::invocable F>
  RemoteTimer repeat(Delay first_delay, F&& callback) const {
    return repeat(first_delay, {}, std::forward<F>(callback));
  }

  template <std::invocable F>
  RemoteTimer repeat(Delay first_delay, const RepeatOptions& options, F&& callback) const {
    detail::require_timer_callback(callback);
    return start_repeat(first_delay, options, std::forward<F>(callback));
  }

 private:
  friend class detail::RemoteTimerState;

  /// Returns whether the timer continues.
  using TickFunction = Callback<bool(const Tick&), 40>;
  using RepeatFunction = Callback<std::optional<Delay>()>;

  template <class F>
  static TickFunction wrap_one_shot(F&& callback) {
    detail::require_timer_callback(callback);
    return [callback = std::forward<F>(callback)](const Tick&) mutable {
      detail::call_for_effect(callback);
      return false;
    };
  }

  RemoteTimer start_after(Delay delay, TickFunction function) const;
  RemoteTimer start_at(detail::ClockReading time, TickFunction function) const;
  RemoteTimer start_every(Period period, const EveryOptions& options, TickFunction function) const;
  RemoteTimer start_repeat(Delay first_delay, const RepeatOptions& options, RepeatFunction function) const;

  std::shared_ptr<const detail::RemoteGroup> group_;
};

}  // namespace tactus
