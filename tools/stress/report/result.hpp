#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/trend.hpp"
#include "settings.hpp"
#include "timer_load/timer_oracle.hpp"
#include "traffic/traffic_counters.hpp"

namespace tactus::stress {

/// The figures that are summed over threads and over runs.
struct Counters {
  TimerCounters timers;
  TrafficCounters traffic;
  LatenessHistogram lateness;
  std::uint64_t wake_ups = 0;
  std::uint64_t rearms = 0;

  Counters& operator+=(const Counters& other);

  [[nodiscard]] std::uint64_t count_operations() const noexcept {
    return timers.started + timers.cancelled + timers.fired;
  }
};

/// Per second, from the end of the set-up to the end of the load.
struct Rates {
  double operations = 0;
  double wake_ups = 0;
  double rearms = 0;
  double cpu_seconds = 0;
  double run_queue_seconds = 0;  ///< Time spent waiting for a CPU, averaged over the reactors.

  // These also cover the time in which the connections open and drain.
  double messages = 0;
  double connects = 0;
};

/// The result of one run on one back end.
struct Result {
  Backend backend = Backend::automatic;
  std::string backend_reason;
  Counters counters;
  Rates rates;
  Duration setup_time{};
  Duration elapsed{};
  std::optional<double> bytes_per_timer;  ///< Empty if there are too few timers to measure it.
  std::uint64_t load_digest = 0;
  double completed_fraction = 1;  ///< Of the planned steps, on the slowest thread.
  bool interrupted = false;
  std::string connect_error;
  std::string first_violation;  ///< Describes the first connection that had one.

  // Set only by a soak that is long enough to show a trend.
  std::optional<Trend> memory;
  std::optional<Trend> descriptors;
};

struct Percentile {
  std::string_view json_key;
  std::string_view label;
  double percent;
};

inline constexpr std::array<Percentile, 4> percentiles{
    {{"p50", "p50", 50}, {"p99", "p99", 99}, {"p999", "p99.9", 99.9}, {"max", "max", 100}}};

/// How often one of the library's guarantees was violated.
struct Violation {
  std::string_view json_key;
  std::string_view label;
  std::uint64_t count;
};

/// Every kind of violation, including those with a count of zero.
[[nodiscard]] std::vector<Violation> list_violations(const Counters& counters);

/// One message for each reason why the runs fail. Empty if they pass.
[[nodiscard]] std::vector<std::string> list_failures(const Settings& settings, const std::vector<Result>& results);

}  // namespace tactus::stress
