#include "report/result.hpp"

#include <format>

#include "number_format.hpp"

namespace tactus::stress {

Counters& Counters::operator+=(const Counters& other) {
  timers += other.timers;
  traffic += other.traffic;
  lateness.merge(other.lateness);
  wake_ups += other.wake_ups;
  rearms += other.rearms;
  return *this;
}

std::vector<Violation> list_violations(const Counters& counters) {
  return {
      {"early", "early", counters.timers.early},
      {"lost", "lost", counters.timers.lost},
      {"duplicated", "duplicated", counters.timers.duplicated},
      {"out_of_order", "out of order", counters.timers.out_of_order},
      {"fired_after_cancel", "fired after cancel", counters.timers.fired_after_cancel},
      {"wrong_bytes", "wrong bytes", counters.traffic.wrong_bytes},
      {"dropped_connections", "dropped connections", counters.traffic.dropped},
      {"lost_bytes", "lost bytes", counters.traffic.lost_bytes},
      {"misreported_closes", "misreported closes", counters.traffic.misreported_closes},
      {"failed_handshakes", "failed handshakes", counters.traffic.failed_handshakes},
      {"budget_violations", "memory budget violations", counters.traffic.budget_violations},
  };
}

std::vector<std::string> list_failures(const Settings& settings, const std::vector<Result>& results) {
  std::vector<std::string> messages;
  for (const Result& result : results) {
    const auto add_failure = [&](const std::string& message) {
      messages.push_back(results.size() == 1 ? message : std::format("{} on {}", message, to_string(result.backend)));
    };
    for (const Violation& violation : list_violations(result.counters)) {
      if (violation.count > 0) add_failure(std::format("{} {}", format_integer(violation.count), violation.label));
    }
    if (result.memory && !result.memory->flat) add_failure("memory grew");
    if (result.descriptors && !result.descriptors->flat) add_failure("descriptors grew");
    if (settings.max_p99 && result.counters.lateness.count() == 0)
      add_failure("no lateness was measured for --max-p99");
    const Duration p99 = result.counters.lateness.percentile(99);
    if (settings.max_p99 && p99 > *settings.max_p99) {
      add_failure(std::format("p99 lateness of {} is over --max-p99 {}", format_duration(p99),
                              format_duration(*settings.max_p99)));
    }
  }
  return messages;
}

}  // namespace tactus::stress
