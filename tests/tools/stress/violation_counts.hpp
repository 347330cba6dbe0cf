// timer-stress is only useful if its checks can fail, so the tests in this directory inject each kind of violation.

#pragma once

#include <map>
#include <string_view>

#include "report/result.hpp"

namespace tactus::stress {

/// The non-zero violation counts, by JSON key.
using ViolationCounts = std::map<std::string_view, std::uint64_t>;

inline ViolationCounts count_violations(const TimerCounters& timers, const TrafficCounters& traffic = {}) {
  ViolationCounts counts;
  for (const Violation& violation : list_violations({.timers = timers, .traffic = traffic, .lateness = {}})) {
    if (violation.count > 0) counts[violation.json_key] = violation.count;
  }
  return counts;
}

}  // namespace tactus::stress
