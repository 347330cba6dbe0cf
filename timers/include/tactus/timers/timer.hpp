#pragma once

#include <optional>
#include <utility>

#include <tactus/reactor/callback.hpp>
#include <tactus/timers/detail/timer_core.hpp>
#include <tactus/timers/duration.hpp>

namespace tactus {

namespace detail {

class RemoteTimerState;

template <class F>
void require_timer_callback(const F& callback) {
  require_callable(callback, "a timer's callback");
}

}  // namespace detail

/// A callback and its deadline. Destroying a timer, or assigning over it, cancels it.
///
/// A capture of up to 16 bytes is stored inline. With its slot in the heap, a timer takes 64 bytes.
/// Any callback may cancel, restart, move or destroy any timer, its own included. One that is empty, or has outlived
/// its group, is inert: it is never pending, and ignores `restart`. Reactor thread only: changing,
/// moving or destroying it while another thread runs the reactor aborts with a message.
class [[nodiscard]] Timer : private detail::TimerNode {
 public:
  Timer() noexcept = default;
  Timer(Timer&& other) noexcept { move_from(other); }

  [[gnu::always_inline]] Timer& operator=(Timer&& other) noexcept {
    if (this == &other) return *this;
    if (!callback_.trivially_destructible()) return replace_with(other);
    if (core_ != nullptr) detach_from_core()->release();
    move_from(other);
    return *this;
  }

  [[gnu::always_inline]] ~Timer() {
    if (core_ != nullptr) destroy();
  }

  /// Whether it is yet to fire. A repeating timer is pending until it ends, in its own callback too.
  [[nodiscard]] bool pending() const noexcept { return is_pending(); }

  /// Prevents it from firing, even if it is due in this iteration. Returns whether it was pending. O(1).
  bool cancel() noexcept {
    if (!pending()) return false;
    core_->cancel(*this);
    return true;
  }

  /// Moves the deadline to `delay` from now, whether the timer is pending, fired or cancelled. A periodic timer counts
  /// its periods from there. O(1), and postponing makes no system call.
  void restart(Delay delay) {
    if (core_ != nullptr) core_->schedule(*this, core_->get_deadline_after(delay));
  }

  /// The same for a point in time. Like `Scheduler::at`, it usually reads no clock.
  template <class Span>
  void restart_at(std::chrono::time_point<std::chrono::steady_clock, Span> time) {
    if (core_ != nullptr) core_->schedule(*this, core_->get_deadline_at(time));
  }

  template <class Span>
  void restart_at(std::chrono::time_point<std::chrono::system_clock, Span> time) {
    if (core_ != nullptr) core_->schedule(*this, core_->get_deadline_at(time));
  }

  /// When it is due, or last was, by the current clock readings. The epoch for an empty timer.
  [[nodiscard]] TimePoint deadline() const noexcept;

  /// How long until it is due. Zero if it is overdue or not pending.
  [[nodiscard]] Duration remaining() const noexcept;

  /// The period of a timer that `every` started, in whole nanoseconds. Otherwise `std::nullopt`.
  [[nodiscard]] std::optional<Duration> get_period() const noexcept;

  /// Changes that period. If it differs and the timer is pending, the next tick is due one new period from now, or in
  /// the timer's own callback from `Tick::scheduled`. Throws `std::logic_error` if another call started the timer.
  void set_period(Period period);

  /// Leaves this object empty, and transfers the timer to its group, which destroys it after its last run.
  void detach();

 private:
  friend class Scheduler;
  friend class detail::RemoteTimerState;
  friend class detail::TimerCore;

  template <class F>
  Timer(detail::TimerCore& core, Duration due_time, F&& callback, Flags initial_flags = {})
      : TimerNode{.flags = initial_flags}, core_{&core}, callback_{make_callback(core, std::forward<F>(callback))} {
    core.start(*this, due_time);
    core.retain();
  }

  template <class F, class Stored = std::decay_t<F>>
  static Callback<void()> make_callback(detail::TimerCore& core, F&& callback) {
    detail::require_timer_callback(callback);
    if constexpr (!Callback<void()>::fits<Stored> && detail::ObjectPool::accepts<Stored>) {
      return detail::PooledCallable<Stored>{core.get_object_pool(), std::forward<F>(callback)};
    } else {
      return std::forward<F>(callback);
    }
  }

  /// Detaches a pending timer, and returns its new address in the group's object pool.
  Timer* transfer_to_group();

  Timer& replace_with(Timer& other) noexcept;
  void destroy() noexcept;

  /// Cancels, and returns the core, which the caller must release.
  detail::TimerCore* detach_from_core() noexcept {
    core_->remove_node(*this);
    return std::exchange(core_, nullptr);
  }

  /// This timer must have no core.
  [[gnu::always_inline]] void move_from(Timer& other) noexcept {
    core_ = std::exchange(other.core_, nullptr);
    callback_ = std::move(other.callback_);
    if (core_ == nullptr) return;
    // Field by field: one wide load of several recent narrow stores would defeat store forwarding.
    TimerNode::deadline = other.TimerNode::deadline;
    sequence = other.sequence;
    slot_index = std::exchange(other.slot_index, detail::invalid_timer_index);
    flags = other.flags;
    core_->relocate_node(*this);
  }

  detail::TimerCore* core_ = nullptr;
  Callback<void()> callback_;
};

}  // namespace tactus
