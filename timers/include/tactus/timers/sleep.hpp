#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <tactus/reactor/task.hpp>
#include <tactus/timers/timer_group.hpp>

// Waiting for time in a task. Each wait is one `Timer`, with a timer's promises and costs, in the group given or else
// in one that the reactor's tasks share. A delay counts from the `co_await`. A wait whose timer is cancelled with its
// group never ends.

namespace tactus {

namespace detail {

class ShieldAwaiter;

/// The group that the tasks of `reactor` share.
TimerGroup& get_task_timers(Reactor& reactor);

}  // namespace detail

/// The awaitable of `sleep` and `sleep_until`. It has no result.
class [[nodiscard]] Sleep {
 public:
  static constexpr bool is_single_use = true;

  using Until = std::variant<Delay, TimePoint, WallTime>;

  Sleep(TimerGroup* timers, Until until) noexcept : timers_{timers}, until_{until} {}

  bool start(Waker waker) {
    start_timer(waker, [waker] { waker.resume(); });
    return false;
  }
  static void finish() noexcept {}

 private:
  template <Awaitable>
  friend class Timeout;
  friend class detail::ShieldAwaiter;

  /// How far a timeout has waited through the reactor's backlogs.
  struct BacklogWait {
    std::uint64_t mark = 0;  ///< Zero until it has waited for this backlog.
    std::uint8_t backlog_index = 0;
  };

  /// Whether the started timer's deadline has passed. A delay needs no clock read.
  [[nodiscard]] bool is_overdue() const noexcept {
    if (timers_ != nullptr && timers_->paused()) return false;
    const auto* delay = std::get_if<Delay>(&until_);
    return (delay != nullptr ? delay->get() : timer_.remaining()) <= Duration::zero();
  }

  /// From the timer's callback: restarts it for the next iteration if it has overtaken queued work, which may include
  /// the awaited completion.
  bool defer_for_backlog(Reactor& reactor, BacklogWait& wait) noexcept;

  template <class F>
  void start_timer(Waker waker, F callback) {
    TimerGroup& timers = timers_ != nullptr ? *timers_ : detail::get_task_timers(waker.reactor());
    if (const auto* delay = std::get_if<Delay>(&until_)) {
      timer_ = timers.after(*delay, callback);
    } else if (const auto* time = std::get_if<TimePoint>(&until_)) {
      timer_ = timers.at(*time, callback);
    } else {
      timer_ = timers.at(*std::get_if<WallTime>(&until_), callback);
    }
  }

  TimerGroup* timers_;
  Until until_;
  Timer timer_;
};

inline Sleep sleep(Delay delay) noexcept { return {nullptr, delay}; }
inline Sleep sleep(TimerGroup& timers, Delay delay) noexcept { return {&timers, delay}; }

inline Sleep sleep_until(TimePoint time) noexcept { return {nullptr, time}; }
inline Sleep sleep_until(TimerGroup& timers, TimePoint time) noexcept { return {&timers, time}; }

/// Only in a group with `Clock::wall` does a time of day follow later steps of that clock.
inline Sleep sleep_until(WallTime time) noexcept { return {nullptr, time}; }
inline Sleep sleep_until(TimerGroup& timers, WallTime time) noexcept { return {&timers, time}; }

/// The awaitable of `with_timeout` and `with_deadline`. Its result is a `std::optional` of the inner result, or a bool
/// if that is void. If the deadline comes first, it cancels the inner awaitable, and returns `nullopt` or false.
///
/// If the deadline has already passed at the `co_await`, or the timeout is not positive, the inner awaitable is not
/// started, even if it would complete immediately. What the call that created it did still stands: `Connection::write`
/// has queued its bytes. A completion that has been delivered is never discarded. The timeout first lets the I/O
/// events, posts, TLS handshake steps and ready tasks that were queued when its timer fired run, since one may be the
/// completion. A flood delays it by a bounded count of those: for I/O, about four events for each open descriptor.
template <Awaitable A>
class [[nodiscard]] Timeout {
 public:
  static constexpr bool is_single_use = true;

  Timeout(Sleep limit, A awaitable) : limit_{std::move(limit)}, awaitable_{std::in_place, std::move(awaitable)} {}

  bool start(Waker waker) {
    // The timer comes first, because a started task could not be stopped if the timer then threw.
    limit_.start_timer(waker, [this, waker] {
      if (!is_expired_ && !waker.woken()) {
        if (limit_.defer_for_backlog(waker.reactor(), backlog_wait_)) return;
        is_expired_ = true;
      }
      waker.resume();
    });
    // Operations that complete immediately would keep a loop running past its deadline. The timer still ends the wait,
    // so that `Reactor::now` has reached the deadline when the task continues.
    is_expired_ = limit_.is_overdue();
    return !is_expired_ && detail::start_under_deadline(awaitable_.value(), waker,
                                                        std::min(waker.get_deadline(), limit_.timer_.deadline()));
  }

  auto finish() {
    limit_.timer_.cancel();
    if (is_expired_) awaitable_.reset();
    if constexpr (std::is_void_v<AwaitResult<A>>) {
      if (!is_expired_) awaitable_->finish();
      return !is_expired_;
    } else {
      using Result = std::optional<AwaitResult<A>>;
      return is_expired_ ? Result{} : Result{std::in_place, awaitable_->finish()};
    }
  }

 private:
  Sleep limit_;
  std::optional<A> awaitable_;
  Sleep::BacklogWait backlog_wait_;
  bool is_expired_ = false;
};

/// Puts a timeout on any awaitable, a whole task included.
/// For a group of your own, write `Timeout{sleep(timers, 1s), awaitable}`.
template <Awaitable A>
Timeout<A> with_timeout(Delay timeout, A awaitable) {
  return {sleep(timeout), std::move(awaitable)};
}

template <Awaitable A>
Timeout<A> with_deadline(TimePoint deadline, A awaitable) {
  return {sleep_until(deadline), std::move(awaitable)};
}

}  // namespace tactus
