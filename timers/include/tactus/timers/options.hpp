#pragma once

#include <cstddef>
#include <cstdint>

#include <tactus/reactor/delay.hpp>

namespace tactus {

using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

enum class Clock : std::uint8_t {
  monotonic,  ///< Does not advance while the machine is suspended.
  boot,       ///< Counts suspend.
  wall,       ///< The time of day. Every deadline follows a step of that clock, in either direction.
};

struct TimerOptions {
  Clock clock = Clock::monotonic;
  /// How late a timer may run so that timers share wake-ups: there is at most one in each such interval.
  DurationOption slack{};
  /// Wake up to 100 µs early, and poll until the deadline while serving I/O. It costs CPU time, and excludes slack.
  bool precise = false;
  /// The maximum number of timers that fire in one iteration. On a reactor, `Budgets::time` limits them too.
  std::size_t budget = 1024;
  /// Keep a histogram of lateness, for one more clock read per expiry.
  bool measure_lateness = false;
};

struct TimerStats {
  std::size_t pending = 0;
  std::uint64_t started = 0;    ///< Starts and restarts. A repeating timer's later runs do not count.
  std::uint64_t fired = 0;      ///< Callbacks run.
  std::uint64_t cancelled = 0;  ///< Pending timers that were cancelled or destroyed.
  std::uint64_t wake_ups = 0;   ///< Times that the timerfd expired.
  std::uint64_t rearms = 0;     ///< Times that it was set.
};

}  // namespace tactus
