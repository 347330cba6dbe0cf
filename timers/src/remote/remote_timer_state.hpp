#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <tactus/reactor/detail/run_state.hpp>
#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/timers/remote_timers.hpp>

#include "remote/remote_group.hpp"

namespace tactus::detail {

/// The state that a `RemoteTimer` shares with its reactor. Other threads change only the `RunState`, which takes effect
/// immediately, and then post a matching update of the group. Each start is one detached timer, whose destruction for
/// any reason ends that start.
class RemoteTimerState : public RunState {
 public:
  using Pointer = std::shared_ptr<RemoteTimerState>;

  /// Of a timer that runs more than once. That of `repeat` has no ticker.
  struct Repetition {
    std::optional<Ticker> ticker;
    bool stops_on_error;
  };

  RemoteTimerState(std::shared_ptr<const RemoteGroup> group, RemoteTimers::TickFunction function,
                   const std::optional<Repetition>& repetition = std::nullopt)
      : group_{std::move(group)}, function_{std::move(function)}, repetition_{repetition} {
    if (repetition && repetition->ticker) period_ = repetition->ticker->get_period().whole();
    cancel();  // A `RunState` begins pending, but the timer has not been started.
  }

  static void start_after(const Pointer& self, Delay delay);
  static void start_at(const Pointer& self, ClockReading time);

  [[nodiscard]] std::optional<Duration> get_period() const noexcept {
    const Duration period = period_;
    return period > 0ns ? std::optional{period} : std::nullopt;
  }
  static void set_period(const Pointer& self, Period period);

  /// Removes a cancelled timer from its group. The post holds `self`, so the last reference is released on the reactor.
  static void post_removal(Pointer self) noexcept;

 private:
  using Ticket = RunRequest<RemoteTimerState>;
  class TimerCallback;

  /// With a `Ticket`, it fills a post's inline storage.
  struct StartRequest {
    enum class Kind : std::uint8_t {
      time,            ///< `value` is the reading of `clock` that was passed to `at`.
      delay_end,       ///< `value` is the reading of `clock` at which a delay ends.
      delay_from_post  ///< `value` is a delay that counts from when the post runs.
    };

    Duration value;
    Clock clock;
    Kind kind;
    bool was_pending = false;  ///< If so, the timer keeps its origin instead of taking that of the post.

    [[nodiscard]] Duration get_deadline(TimerCore& core) const;
  };

  static void post_start(const Pointer& self, StartRequest request);
  void apply_start(StartRequest request, Ticket ticket);
  void update_token(const TimerCore& core, Duration deadline, bool was_pending);
  void remove_timer() noexcept;
  void fire(TimerCore& core, Generation generation);

  const std::shared_ptr<const RemoteGroup> group_;
  std::atomic<Duration> period_{};  // Zero unless it is periodic.

  // Reactor thread only.
  RemoteTimers::TickFunction function_;
  std::optional<Repetition> repetition_;
  Timer* timer_ = nullptr;
  WorkToken token_;  // Not in `timer_`, which may expire between a restart and its post.
};

}  // namespace tactus::detail
