#pragma once

#include <cstdint>
#include <optional>

#include <tactus/timers/duration.hpp>

namespace tactus {

/// One run of a periodic timer.
struct Tick {
  TimePoint scheduled;       ///< When it was due.
  std::uint64_t index = 0;   ///< The first tick is number 1.
  std::uint64_t missed = 0;  ///< How many ticks were dropped since the last run.
};

/// What a periodic timer does when a stall has put it more than a period behind.
enum class MissedTicks : std::uint8_t {
  skip,      ///< Run once, as the latest tick that is due, and keep the phase.
  catch_up,  ///< Run the missed ticks too, one per iteration, and keep the phase.
  delay,     ///< Run once, and count the next period from now.
};

struct EveryOptions {
  /// The delay until the first tick. One period if not given.
  std::optional<Delay> first_delay{};
  MissedTicks missed = MissedTicks::skip;
  /// The maximum number of missed ticks that `catch_up` runs. Older ones are dropped.
  std::uint32_t max_catch_up = 16;
  /// End the timer if its callback throws.
  bool stop_on_error = false;
};

struct RepeatOptions {
  /// End the timer if its callback throws. Otherwise it runs again after the last delay.
  bool stop_on_error = false;
};

}  // namespace tactus
