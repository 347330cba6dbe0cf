#pragma once

#include <cstdint>
#include <optional>

#include <tactus/timers/tick.hpp>

namespace tactus::detail {

/// The arithmetic of a periodic timer. Deadlines are whole nanoseconds; it carries the remainder, so nothing drifts.
class Ticker {
 public:
  struct Step {
    Duration scheduled_time;
    Duration next_deadline;
    std::uint64_t index;
    std::uint64_t missed_count;
  };

  Ticker(Period period, const EveryOptions& options) noexcept;

  /// Returns the delay until the first tick: `first_delay`, or else one period, rounded up. Call it once.
  Delay start(std::optional<Delay> first_delay) noexcept {
    return first_delay ? *first_delay : Delay{add_periods(Duration{}, 1)};
  }

  [[nodiscard]] Period get_period() const noexcept { return period_; }

  /// Returns the deadline that is one new period after `time`.
  Duration change_period(Period period, Duration time) noexcept;

  /// Accounts for a run at `now` of the tick that was due at `deadline`.
  Step advance(Duration deadline, Duration now) noexcept;

 private:
  Duration add_periods(Duration deadline, std::uint64_t period_count) noexcept;
  [[nodiscard]] std::uint64_t count_periods(Duration lateness) const noexcept;

  [[no_unique_address]] Period period_;
  std::uint32_t rounding_ = 0;  // By how much the current deadline was rounded up, in 2^-32 ns.
  std::uint64_t index_ = 0;
  std::uint32_t max_catch_up_;
  MissedTicks policy_;
};

}  // namespace tactus::detail
