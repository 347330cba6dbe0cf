#include "driver/runner.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <print>

#include "driver/launch.hpp"
#include "harness/job.hpp"

namespace bench {
namespace {

bool is_selected(std::vector<std::string> parts, const std::string& name) {
  for (std::string& part : parts) part = std::format("*{}*", part);
  return parts.empty() || matches_any(parts, name);
}

std::string get_row_name(const Trial& trial, const Metric& metric) { return trial.name + "/" + metric.name; }

bool is_selected(const Selection& selection, const Trial& trial, const Metric& metric) {
  return !(selection.quick && trial.is_slow) && is_selected(selection.rows, get_row_name(trial, metric));
}

/// Returns each subject's metrics from each round. The order of the subjects rotates, so that drift in the machine's
/// speed affects all of them equally.
std::vector<std::vector<Metrics>> run_rounds(const Selection& selection, const Trial& trial, Results& results) {
  const std::size_t count = trial.subjects.size();
  std::vector<std::vector<Metrics>> rounds(count);
  const int slices = selection.quick ? 1 : trial.slices;
  const auto time = selection.quick ? 10ms : 50ms / slices;
  for (std::size_t round = 0; round < static_cast<std::size_t>(results.rounds) * slices; ++round) {
    for (std::size_t position = 0; position < count; ++position) {
      const std::size_t index = (round + position) % count;
      const Subject& subject = trial.subjects[index];
      if (rounds[index].size() < round || !is_selected(selection.subjects, subject.get_label())) continue;
      if (const std::optional<std::string> program = find_missing_program(trial, subject)) {
        results.missing.insert(*program);
        continue;
      }
      try {
        rounds[index].push_back(launch(trial, subject, time, selection.verbose));
      } catch (const std::exception& error) {
        results.failures.push_back(std::format("{} in {}: {}", subject.get_label(), trial.name, error.what()));
        rounds[index].clear();
      }
    }
  }
  return rounds;
}

}  // namespace

std::vector<std::string> list_rows(const Selection& selection) {
  std::vector<std::string> names;
  for (const Trial& trial : make_trials(selection.quick)) {
    for (const Metric& metric : trial.metrics) {
      if (is_selected(selection, trial, metric)) names.push_back(get_row_name(trial, metric));
    }
  }
  return names;
}

void measure(const Selection& selection, Results& results) {
  for (const Trial& trial : make_trials(selection.quick)) {
    const auto is_metric_selected = [&](const Metric& metric) { return is_selected(selection, trial, metric); };
    std::vector<std::vector<Metrics>> rounds;
    if (std::any_of(trial.metrics.begin(), trial.metrics.end(), is_metric_selected)) {
      std::print(stderr, "{}\n", trial.name);
      rounds = run_rounds(selection, trial, results);
    }
    for (const Metric& metric : trial.metrics) {
      Row row{trial.section, get_row_name(trial, metric), metric, {}};
      for (std::size_t index = 0; index < rounds.size() && is_metric_selected(metric); ++index) {
        Cell cell{trial.subjects[index], {}};
        for (const Metrics& metrics : rounds[index]) cell.samples.push_back(metrics.at(metric.name));
        if (!cell.samples.empty()) row.cells.push_back(cell);
      }
      results.rows.push_back(row);
    }
  }
}

std::string describe_machine() {
  std::string model = "unknown processor";
  std::ifstream cpuinfo{"/proc/cpuinfo"};
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) model = line.substr(line.find(':') + 2);
  }
  utsname system{};
  check_syscall(::uname(&system), "uname");
  return std::format("{} CPUs of {}, Linux {}, {}", ::sysconf(_SC_NPROCESSORS_ONLN), model, system.release,
                     BENCH_BUILD);
}

}  // namespace bench
