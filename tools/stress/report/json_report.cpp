#include <nlohmann/json.hpp>

#include <cmath>
#include <format>

#include "report/report.hpp"
#include "system_info.hpp"

namespace tactus::stress {
namespace {

using Json = nlohmann::ordered_json;

double round_to_tenths(double value) { return std::round(value * 10) / 10; }

Json make_json(const Settings& settings) {
  return {
      {"scenario", to_string(settings.scenario)},
      {"timers", settings.timers},
      {"groups", settings.groups},
      {"threads", settings.threads},
      {"connections", settings.connections},
      {"rate", settings.rate},
      {"duration_ns", settings.duration.count()},
      {"slack_ns", settings.slack.count()},
      {"precise", settings.precise},
      {"max_p99_ns", settings.max_p99 ? Json(settings.max_p99->count()) : Json()},
  };
}

Json make_json(const std::optional<Trend>& trend) {
  if (!trend) return nullptr;
  return {{"settled", trend->initial_peak}, {"last", trend->final_median}, {"flat", trend->flat}};
}

void add_counters(Json& json, const Counters& counters) {
  json["started"] = counters.timers.started;
  json["fired"] = counters.timers.fired;
  json["cancelled"] = counters.timers.cancelled;
  json["skipped_ticks"] = counters.timers.skipped_ticks;
  for (const Violation& violation : list_violations(counters)) json[std::string{violation.json_key}] = violation.count;
  for (const Percentile& percentile : percentiles) {
    json["lateness_ns"][std::string{percentile.json_key}] = counters.lateness.percentile(percentile.percent).count();
  }
  json["lateness_samples"] = counters.lateness.count();
  json["traffic"] = {
      {"opened", counters.traffic.opened},
      {"failed_connects", counters.traffic.failed_connects},
      {"stalls", counters.traffic.stalls},
      {"resets", counters.traffic.resets},
      {"bytes_echoed", counters.traffic.bytes_echoed},
      {"messages", counters.traffic.messages},
      {"evictions", counters.traffic.evictions},
      {"peak_buffered_bytes", counters.traffic.peak_buffered_bytes},
  };
}

void add_run(Json& json, const Settings& settings, const Result& result) {
  json["backend"] = to_string(result.backend);
  json["backend_reason"] = result.backend_reason;
  add_counters(json, result.counters);
  json["set_up_ns"] = result.setup_time.count();
  json["elapsed_ns"] = result.elapsed.count();
  json["operations_per_second"] = round_to_tenths(result.rates.operations);
  json["wake_ups_per_second"] = round_to_tenths(result.rates.wake_ups);
  json["rearms_per_second"] = round_to_tenths(result.rates.rearms);
  json["messages_per_second"] = round_to_tenths(result.rates.messages);
  json["connects_per_second"] = round_to_tenths(result.rates.connects);
  json["cpu_percent"] = round_to_tenths(100 * result.rates.cpu_seconds);
  json["cpu_wait_percent"] = round_to_tenths(100 * result.rates.run_queue_seconds);
  json["bytes_per_timer"] = result.bytes_per_timer ? Json(round_to_tenths(*result.bytes_per_timer)) : Json();
  json["load_digest"] = std::format("{:016x}", result.load_digest);
  if (!result.first_violation.empty()) json["first_faulty_connection"] = result.first_violation;
  json["load_done"] = result.completed_fraction;
  if (settings.scenario == Scenario::soak) {
    json["soak"] = {{"memory_bytes", make_json(result.memory)},
                    {"descriptors", make_json(result.descriptors)},
                    {"memory_limit_bytes", soak_memory_limit}};
  }
}

}  // namespace

std::string format_json_report(const Settings& settings, const std::vector<Result>& results) {
  const std::vector<std::string> failures = list_failures(settings, results);
  Json json{
      {"version", TACTUS_VERSION},   {"kernel", get_kernel_release()},
      {"cpus", count_usable_cpus()}, {"settings", make_json(settings)},
      {"seed", settings.seed},       {"passed", failures.empty()},
      {"failures", failures},        {"interrupted", results.back().interrupted},
  };
  if (settings.backends.size() == 1) {
    add_run(json, settings, results.front());
  } else {
    Counters sum;
    for (const Result& result : results) sum += result.counters;
    json["backend"] = "both";
    add_counters(json, sum);
    for (const Result& result : results) add_run(json["runs"].emplace_back(), settings, result);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace tactus::stress
