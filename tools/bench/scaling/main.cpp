// The rest of the tactus API, with each scenario at a small and a large size: `SCENARIO small=N large=N`.
// It detects a cost that grows with the size, a long iteration, and memory that is not released.

#include <malloc.h>

#include "scaling/benchmark_fixture.hpp"

namespace bench {
namespace {

struct ScenarioResult {
  double cost = 0;
  double longest_iteration = 0;
  double retained_bytes = 0;
};

/// Excludes the free memory that malloc caches.
double read_trimmed_resident_bytes() {
  ::malloc_trim(0);
  return read_resident_bytes();
}

ScenarioResult run_scenario(const Scenario& scenario, std::size_t size, Duration time) {
  ScenarioResult result;
  BenchmarkFixture fixture{size};
  scenario(fixture, [&](const Sample& sample) {
    const double before = read_trimmed_resident_bytes();
    fixture.take_cpu_time();  // Excludes the setup.
    fixture.take_longest_iteration();
    std::vector<double> longest_iterations;
    result.cost = measure_median(time, [&] {
      const std::size_t operations = sample();
      longest_iterations.push_back(fixture.take_longest_iteration());
      return fixture.take_cpu_time() / operations;
    });
    result.longest_iteration = compute_median(longest_iterations);
    fixture.reactor.poll();
    result.retained_bytes = std::max(read_trimmed_resident_bytes() - before, 0.0);
  });
  return result;
}

void compare_sizes(const Scenario& scenario, const Job& job) {
  const ScenarioResult small = run_scenario(scenario, job.get_integer("small"), job.get_sample_time());
  const ScenarioResult large = run_scenario(scenario, job.get_integer("large"), job.get_sample_time());
  report_metric("small", small.cost);
  report_metric("large", large.cost);
  report_metric("growth", large.cost / small.cost);
  report_metric("longest-turn", large.longest_iteration / 1e6);
  report_metric("kept", large.retained_bytes / 1e6);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  Workloads workloads;
  for (const Scenarios& scenarios :
       {get_timer_scenarios(), get_thread_scenarios(), get_network_scenarios(), get_simulation_scenarios()}) {
    for (const auto& entry : scenarios) workloads[entry.first] = std::bind_front(compare_sizes, entry.second);
  }
  return run_job(argc, argv, workloads);
}
