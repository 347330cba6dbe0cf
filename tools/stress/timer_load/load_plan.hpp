#pragma once

#include <cstdint>

#include "settings.hpp"

namespace tactus::stress {

/// One operation on the timer in a slot. Any action but `none` first cancels the slot's pending timer.
struct LoadStep {
  enum class Action : std::uint8_t {
    none,        ///< Let the timer expire.
    after,       ///< Start a new timer, due after `delay`.
    at,          ///< The same, rounded up to a millisecond so that deadlines are often equal.
    restart,     ///< Restart the same timer, due after `delay`.
    join_batch,  ///< Restart the same timer at the current batch's deadline, or start a batch due after `delay`.
    every,       ///< Start a new periodic timer, first due after `delay`.
  };

  Action action;
  std::uint32_t slot;
  std::uint32_t round;  ///< Zero for the steps that start the initial timers.
  Duration delay;
};

struct TickSchedule {
  Duration first_delay;
  Duration period;
  std::uint64_t tick_count;  ///< Includes the first tick after the end of the run.
};

/// One thread's part of the load, as a pure function of the settings. Immutable, and so safe on any thread.
///
/// The first `get_timer_count()` steps start one timer in each slot. The remaining steps update the slots round-robin
/// at a fixed rate, as an open-loop client would. Timeouts last between one and two rounds, so a timer expires only if
/// a round skips it.
class LoadPlan {
 public:
  LoadPlan(const Settings& settings, std::uint64_t thread_index);

  [[nodiscard]] std::uint32_t get_timer_count() const noexcept { return timer_count_; }
  [[nodiscard]] std::uint64_t get_step_count() const noexcept { return timer_count_ + update_count_; }
  [[nodiscard]] Duration get_round_time() const noexcept { return round_time_; }

  [[nodiscard]] LoadStep get_step(std::uint64_t index) const noexcept;

  /// When an update is due, relative to the first update.
  [[nodiscard]] Duration get_step_time(std::uint64_t index) const noexcept;

  [[nodiscard]] TickSchedule get_tick_schedule(std::uint32_t slot) const noexcept;

 private:
  enum class Role : std::uint8_t { idle_timeout, request_deadline, heartbeat, batch_member };

  [[nodiscard]] Role get_role(std::uint32_t slot) const noexcept;
  [[nodiscard]] LoadStep get_timeout_step(std::uint32_t slot, std::uint32_t round) const noexcept;
  [[nodiscard]] Duration get_offset_in_round(std::uint32_t slot) const noexcept;

  Scenario scenario_;
  std::uint64_t random_key_;
  std::uint32_t timer_count_;
  Duration duration_;
  Duration round_time_;
  Duration mean_period_;
  std::uint64_t update_count_ = 0;
};

}  // namespace tactus::stress
