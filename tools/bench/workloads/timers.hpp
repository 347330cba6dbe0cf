#pragma once

// The timer workloads, over an adapter of this shape:
//
//   template <class Sink, ClockMode clock_mode>
//   struct Timers {
//     Timers(const Job&, std::size_t count, Sink&);
//     void start(std::size_t id, Duration);    // Not pending. On expiry: sink.record_expiry(id), from 16 bytes of
//     state. void restart(std::size_t id, Duration);  // Pending. void cancel(std::size_t id);             // Pending.
//     void poll();                             // One iteration, without blocking.
//     void run();                              // Until none is pending.
//     std::size_t count_pending();
//   };

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <numeric>
#include <optional>
#include <random>
#include <stdexcept>
#include <vector>

#include "harness/job.hpp"
#include "harness/measurement.hpp"

namespace bench {

/// The time from which a delay is measured.
enum class ClockMode {
  cached,  ///< The start of the iteration, so the timer may be early.
  fresh,   ///< The call, with the rounding that prevents an early expiry.
};

inline constexpr Duration request_deadline = 5s;
inline constexpr std::size_t requests_in_flight = 128;
inline constexpr std::size_t restarts_per_timeout = 4;
inline constexpr std::size_t operations_per_iteration = 256;

/// The timeout of the restart row. It is short enough to elapse during a sample, so that a subject that defers the
/// reinsertion of a postponed timer pays for it, and long enough for the slowest subject to restart every timer twice.
inline Duration get_idle_timeout(const Job& job) { return std::max<Duration>(40ms, job.get_integer("count") * 4us); }

/// Seeded, so that every subject gets the same input.
class RandomGenerator {
 public:
  void fill(std::vector<Duration>& delays, Duration min_delay, Duration max_delay) {
    std::uniform_int_distribution<Duration::rep> distribution{min_delay.count(), max_delay.count()};
    for (Duration& delay : delays) delay = Duration{distribution(engine_)};
  }

  void fill(std::vector<std::uint32_t>& ids, std::size_t count) {
    for (std::uint32_t& id : ids) id = engine_() % count;
  }

  void shuffle(std::vector<std::uint32_t>& ids) { std::shuffle(ids.begin(), ids.end(), engine_); }

 private:
  std::mt19937_64 engine_{1};
};

/// Counts expiries, and sums their ids so that a duplicate cannot mask a lost expiry.
struct ExpiryCounter {
  void record_expiry(std::size_t id) noexcept {
    ++count;
    sum += id;
  }

  /// Requires that the first `expected` timers have fired once each, and resets the counts.
  void verify_and_reset(std::size_t expected) {
    require(count == expected && sum == expected * (expected - 1) / 2, "the wrong timers fired");
    *this = {};
  }

  std::size_t count = 0;
  std::size_t sum = 0;
};

/// The five rows. Each sample has new random input, so that the branch predictor cannot learn a small one.
template <class Timers>
class TimerBenchmark {
 public:
  explicit TimerBenchmark(const Job& job)
      : count_{job.get_integer("count")},
        time_{job.get_sample_time()},
        idle_timeout_{get_idle_timeout(job)},
        delays_(count_),
        resident_before_{read_resident_bytes()},
        timers_{job, count_ + requests_in_flight, expiries_} {}

  void run() {
    // The first timers also fault in the memory, so the later rows measure the steady state.
    start_long_timers();
    report_metric("bytes", (read_resident_bytes() - resident_before_) / count_);
    report_metric("churn", measure_churn());
    cancel_in_order();
    report_metric("restart", measure_restart());
    measure_start_and_cancel();
    measure_expiry();
    check_cancel_and_restart();
  }

 private:
  /// Returns the cost per operation, including the iterations, and requires that `count_pending` timers are left and
  /// none has fired.
  template <class Operation>
  double measure_operations(std::size_t operations, std::size_t pending, Operation operation) {
    timers_.poll();
    const double cpu_ns = measure_cpu_time([&] {
      for (std::size_t i = 0; i < operations; timers_.poll()) {
        for (const std::size_t end = std::min(i + operations_per_iteration, operations); i < end; ++i) operation(i);
      }
    });
    require(timers_.count_pending() == pending, "the wrong number of timers is pending");
    expiries_.verify_and_reset(0);
    return cpu_ns / operations;
  }

  double start_long_timers() {
    random_.fill(delays_, 10s, 60s);
    return measure_operations(count_, count_, [&](std::size_t id) { timers_.start(id, delays_[id]); });
  }

  void cancel_in_order() {
    measure_operations(count_, 0, [&](std::size_t id) { timers_.cancel(id); });
  }

  /// Requests complete in random order, so the cancelled timer is rarely the root of a heap.
  double measure_churn() {
    const std::size_t pending_count = count_ + requests_in_flight;
    measure_operations(requests_in_flight, pending_count,
                       [&](std::size_t i) { timers_.start(count_ + i, request_deadline); });
    std::vector<std::uint32_t> requests(batch_size);
    const double cost = measure_median(time_, [&] {
      random_.fill(requests, requests_in_flight);
      return measure_operations(batch_size, pending_count, [&](std::size_t i) {
        timers_.cancel(count_ + requests[i]);
        timers_.start(count_ + requests[i], request_deadline);
      });
    });
    measure_operations(requests_in_flight, count_, [&](std::size_t i) { timers_.cancel(count_ + i); });
    return cost;
  }

  double measure_restart() {
    return measure_median(4 * time_, [&] {
      for (int attempt = 0; attempt < 10; ++attempt) {
        if (const std::optional<double> cost = sample_restarts()) return *cost;
        double longest_iteration = 0;
        poll_until_expired(count_, longest_iteration);
        idle_timeout_ += idle_timeout_ / 2;  // The machine is too slow or too busy for a round at this timeout.
      }
      throw std::runtime_error{"timers expired between restarts in each of 10 attempts"};
    });
  }

  /// Restarts every timer `restarts_per_timeout` times, at equal intervals and each time in a new random order. The
  /// original deadlines pass before the last round. Returns nothing if the process stalled until a timer expired.
  std::optional<double> sample_restarts() {
    std::vector<std::uint32_t> ids(count_);
    std::iota(ids.begin(), ids.end(), 0);
    timers_.poll();
    for (const std::uint32_t id : ids) timers_.start(id, idle_timeout_);
    const TimePoint start_time = now();
    double cpu_time = 0;
    for (std::size_t round = 1; round <= restarts_per_timeout; ++round) {
      random_.shuffle(ids);
      spin_until(start_time + idle_timeout_ * round / restarts_per_timeout + get_max_clock_error());
      cpu_time += measure_cpu_time([&] {
        for (std::size_t i = 0; timers_.poll(), i < count_ && expiries_.count == 0;) {
          for (const std::size_t end = std::min(i + operations_per_iteration, count_); i < end; ++i)
            timers_.restart(ids[i], idle_timeout_);
        }
      });
      if (expiries_.count > 0) return std::nullopt;
    }
    cancel_in_order();
    return cpu_time / (restarts_per_timeout * count_);
  }

  void measure_start_and_cancel() {
    std::vector<std::uint32_t> ids(count_);
    std::iota(ids.begin(), ids.end(), 0);
    std::vector<double> starts;
    report_metric("cancel", measure_median(2 * time_, [&] {
                    random_.shuffle(ids);
                    starts.push_back(start_long_timers());
                    return measure_operations(count_, 0, [&](std::size_t i) { timers_.cancel(ids[i]); });
                  }));
    report_metric("start", compute_median(starts));
  }

  void measure_expiry() {
    const Duration window = std::max<Duration>(2ms, count_ * 100ns);
    std::vector<double> longest_iterations;
    report_metric("fire", measure_median(2 * time_, [&] {
                    random_.fill(delays_, 0ns, window);
                    timers_.poll();
                    // No iteration runs until all are due, so work that a subject defers is counted here.
                    for (std::size_t id = 0; id < count_; ++id) timers_.start(id, delays_[id]);
                    spin_until(now() + window + get_max_clock_error());
                    return poll_until_expired(count_, longest_iterations.emplace_back()) / count_;
                  }));
    report_metric("longest-turn", compute_median(longest_iterations) / 1e6);
  }

  double poll_until_expired(std::size_t expected, double& longest_iteration) {
    double cpu_ns = 0;
    for (const TimePoint limit = now() + 60s; expiries_.count < expected && now() < limit;) {
      const double iteration_ns = measure_cpu_time([&] { timers_.poll(); });
      cpu_ns += iteration_ns;
      longest_iteration = std::max(longest_iteration, iteration_ns);
    }
    expiries_.verify_and_reset(expected);
    return cpu_ns;
  }

  /// The deadlines in the measured rows are too late to show whether the calls had any effect.
  void check_cancel_and_restart() {
    require(count_ >= 2, "count must be at least 2");
    for (const std::size_t id : {2, 1, 0}) timers_.start(id, 1ms);
    timers_.cancel(1);
    timers_.restart(2, request_deadline);
    spin_until(now() + 1ms + get_max_clock_error());
    double longest_iteration = 0;
    poll_until_expired(1, longest_iteration);
    require(timers_.count_pending() == 1, "a restarted timer is not pending");
    timers_.cancel(2);
  }

  /// Some subjects read the kernel's coarse clock, and also round up to milliseconds.
  static Duration get_max_clock_error() {
    timespec tick{};
    ::clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return Duration{tick.tv_nsec} + 2ms;
  }

  static constexpr std::size_t batch_size = 65536;

  std::size_t count_;
  Duration time_;
  Duration idle_timeout_;
  RandomGenerator random_;
  ExpiryCounter expiries_;
  std::vector<Duration> delays_;
  double resident_before_;
  Timers timers_;
};

/// `timers count=N clock=cached|fresh`
template <template <class, ClockMode> class Timers>
void benchmark_timers(const Job& job) {
  if (job.get_string("clock") == "cached") return TimerBenchmark<Timers<ExpiryCounter, ClockMode::cached>>{job}.run();
  require(job.get_string("clock") == "fresh", "clock must be cached or fresh");
  TimerBenchmark<Timers<ExpiryCounter, ClockMode::fresh>>{job}.run();
}

/// `lateness count=N`: how far from their deadlines timers fire, at 500 a second on a loop that is otherwise idle.
template <template <class, ClockMode> class Timers>
void benchmark_lateness(const Job& job) {
  struct LatenessLog {
    void record_expiry(std::size_t id) {
      lateness_us.push_back(std::chrono::duration<double, std::micro>{now() - deadlines[id]}.count());
    }
    std::vector<TimePoint> deadlines;
    std::vector<double> lateness_us;
  };

  const std::size_t count = job.get_integer("count");
  std::vector<Duration> delays(count);
  RandomGenerator{}.fill(delays, 10ms, 10ms + count * 2ms);
  LatenessLog log{std::vector<TimePoint>(count), {}};
  log.lateness_us.reserve(count);
  Timers<LatenessLog, ClockMode::fresh> timers{job, count, log};
  for (std::size_t id = 0; id < count; ++id) {
    log.deadlines[id] = now() + delays[id];
    timers.start(id, delays[id]);
  }

  const TimePoint start_time = now();
  const double cpu_ns = measure_cpu_time([&] { timers.run(); });
  report_metric("cpu-share", 100 * cpu_ns / (now() - start_time).count());
  require(log.lateness_us.size() == count, "not every timer fired once");
  report_metric("early", std::count_if(log.lateness_us.begin(), log.lateness_us.end(),
                                       [](double lateness) { return lateness < 0; }));
  for (double& lateness : log.lateness_us) lateness = std::abs(lateness);
  report_metric("p50", compute_median(log.lateness_us));
  report_metric("p99", compute_quantile(log.lateness_us, 0.99));
}

}  // namespace bench
