#pragma once

#include <algorithm>
#include <functional>

#include <tactus/reactor/reactor.hpp>
#include <tactus/timers/duration.hpp>

#include "harness/measurement.hpp"
#include "workloads/timers.hpp"

namespace bench {

/// A scenario's reactor and stopwatch. Only work that is passed to these calls is timed.
class BenchmarkFixture {
 public:
  explicit BenchmarkFixture(std::size_t item_count) : size{item_count} {}

  /// Times work that is not one iteration.
  void measure_work(auto work) { cpu_ns_ += measure_cpu_time(work); }

  /// Times one iteration: `work`, and then a poll.
  void run_iteration(auto work) {
    const double length = measure_cpu_time([&] {
      work();
      reactor.poll();
    });
    cpu_ns_ += length;
    record_iteration(length);
  }

  /// Times `operation(i)` for each i below `count`, with `operations_per_iteration` in each iteration.
  void run_operations(std::size_t count, auto operation) {
    for (std::size_t first = 0; first < count; first += operations_per_iteration) {
      run_iteration([&] {
        const std::size_t end = std::min(first + operations_per_iteration, count);
        for (std::size_t i = first; i < end; ++i) operation(i);
      });
    }
  }

  /// Times iterations until `done()`.
  void run_until(auto done) {
    for (const TimePoint limit = now() + 60s; !done(); run_iteration([] {}))
      require(now() < limit, "the scenario did not finish in 60 s");
  }

  /// Times `reactor.run()`, for work that another thread shares. Its iterations are measured in elapsed time.
  void run() {
    reactor.on_slow_turn(1us, [this](Duration length) { record_iteration(length.count()); });
    measure_work([&] { reactor.run(); });
    reactor.on_slow_turn(tactus::never, [](Duration) {});
  }

  void record_iteration(double nanoseconds) { longest_iteration_ = std::max(longest_iteration_, nanoseconds); }

  /// These two return nanoseconds, and reset the value.
  double take_cpu_time() { return std::exchange(cpu_ns_, 0); }
  double take_longest_iteration() { return std::exchange(longest_iteration_, 0); }

  const std::size_t size;
  tactus::Reactor reactor;
  RandomGenerator random;
  ExpiryCounter expiries;

 private:
  double cpu_ns_ = 0;
  double longest_iteration_ = 0;
};

/// Does one sample's work, checks it, releases its objects, and returns the operation count.
using Sample = std::function<std::size_t()>;
using Measure = std::function<void(const Sample&)>;

/// Sets up the state that the samples share, and passes its `Sample` to `measure`.
using Scenario = std::function<void(BenchmarkFixture& fixture, const Measure& measure)>;
using Scenarios = std::map<std::string, Scenario>;

[[nodiscard]] Scenarios get_timer_scenarios();
[[nodiscard]] Scenarios get_thread_scenarios();
[[nodiscard]] Scenarios get_network_scenarios();
[[nodiscard]] Scenarios get_simulation_scenarios();

}  // namespace bench
