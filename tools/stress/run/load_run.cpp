#include "run/load_run.hpp"

#include <malloc.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <stdexcept>
#include <thread>

#include "number_format.hpp"
#include "run/capacity.hpp"
#include "run/shard.hpp"
#include "system_info.hpp"

namespace tactus::stress {
namespace {

using std::chrono::steady_clock;

/// One future for each shard.
using Stage = std::vector<std::future<void>>;

/// The main thread polls the shards and sleeps in between, so that it does not depend on the timers under test.
constexpr Duration poll_interval = 100ms;

/// How many polls a load that is behind schedule may run past `--duration`.
constexpr int max_overrun_polls = 20;

/// A drain is aborted after this many polls without progress. Each poll includes an iteration of every reactor.
constexpr int max_idle_polls = 150;

/// With fewer timers, the other allocations of the process would distort the bytes per timer.
constexpr std::uint64_t min_timers_for_size_estimate = 100'000;

constexpr int soak_sample_count = 40;

// Sanitizers quarantine freed memory.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
constexpr bool can_measure_memory = false;
#else
constexpr bool can_measure_memory = true;
#endif

class LoadRun {
 public:
  LoadRun(const Settings& settings, Backend backend, const ProgressLine& progress, const std::atomic<bool>& interrupted)
      : settings_{settings}, progress_{progress}, interrupted_{interrupted} {
    for (std::uint64_t i = 0; i < settings.threads; ++i) shards_.emplace_back(settings, backend, i).create_load();
    shards_.front().store_backend(result_);
  }

  Result run_stages() {
    start_timers();
    const TimePoint traffic_start_time = steady_clock::now();
    if (!interrupted_) start_traffic();
    if (!interrupted_) measure_load();
    result_.interrupted = interrupted_;
    wait_for_drain(start_stage(&Shard::drain_timers), [](const Counters& counters) { return counters.timers.fired; });
    wait_for_drain(start_stage(&Shard::drain_traffic),
                   [](const Counters& counters) { return counters.traffic.bytes_echoed; });
    result_.counters = collect_counters();
    // Concurrent handshakes all complete at about the same time, so a rate over `--duration` alone could be zero.
    const double traffic_seconds = to_seconds(steady_clock::now() - traffic_start_time);
    result_.rates.messages = static_cast<double>(result_.counters.traffic.messages) / traffic_seconds;
    result_.rates.connects = static_cast<double>(result_.counters.traffic.opened) / traffic_seconds;
    for (Shard& shard : shards_) shard.store_final_results(result_);
    if (result_.counters.traffic.opened == 0 && !result_.connect_error.empty()) {
      throw std::runtime_error{result_.connect_error + "; --connections 0 runs without TCP traffic"};
    }
    return result_;
  }

 private:
  void start_timers() {
    const std::uint64_t memory_before = get_resident_memory();
    const TimePoint start_time = steady_clock::now();
    const Stage stage = start_stage(&Shard::start_timers);
    while (!poll_stage(stage)) {
      if (progress_.is_visible()) progress_.show_setup(result_.backend, collect_counters());
      if (interrupted_) stop_load();
    }
    result_.setup_time = steady_clock::now() - start_time;
    if (can_measure_memory && !interrupted_ && settings_.timers >= min_timers_for_size_estimate) {
      const double growth = static_cast<double>(get_resident_memory()) - static_cast<double>(memory_before);
      result_.bytes_per_timer = growth / static_cast<double>(settings_.timers);
    }
  }

  /// A flood is measured at its full strength, so it first waits for the connections to open.
  void start_traffic() {
    for (Shard& shard : shards_) shard.create_traffic();
    if (settings_.scenario != Scenario::tcp_flood) return;
    for (int poll_count = 0; poll_count < max_idle_polls && !interrupted_; ++poll_count) {
      const TrafficCounters traffic = collect_counters().traffic;
      if (traffic.opened + traffic.failed_connects >= settings_.connections) return;
      rethrow_errors();
      std::this_thread::sleep_for(poll_interval);
    }
  }

  void measure_load() {
    const Duration run_queue_time_before = get_mean_run_queue_time();
    const Counters before = collect_counters();
    const Duration cpu_time_before = get_cpu_time();
    const TimePoint start_time = steady_clock::now();
    const Stage stage = start_stage([start_time](Shard& shard) { return shard.run_load(start_time); });
    monitor_load(start_time);
    for (int poll_count = 1; !poll_stage(stage); ++poll_count) {
      if (interrupted_ || poll_count == max_overrun_polls) stop_load();
    }

    const Counters after = collect_counters();
    result_.elapsed = steady_clock::now() - start_time;
    const double seconds = to_seconds(result_.elapsed);
    result_.rates = {.operations = static_cast<double>(after.count_operations() - before.count_operations()) / seconds,
                     .wake_ups = static_cast<double>(after.wake_ups - before.wake_ups) / seconds,
                     .rearms = static_cast<double>(after.rearms - before.rearms) / seconds,
                     .cpu_seconds = to_seconds(get_cpu_time() - cpu_time_before) / seconds,
                     .run_queue_seconds = to_seconds(get_mean_run_queue_time() - run_queue_time_before) / seconds};
  }

  /// Shows progress until `--duration` has elapsed. In a soak it also samples memory and descriptors.
  void monitor_load(TimePoint start_time) {
    std::vector<std::uint64_t> memory_samples;
    std::vector<std::uint64_t> descriptor_samples;
    Duration elapsed{};
    for (; elapsed < settings_.duration && !interrupted_; elapsed = steady_clock::now() - start_time) {
      if (progress_.is_visible()) progress_.show_run(result_.backend, elapsed, collect_counters());
      const Duration next_sample_time = settings_.duration / soak_sample_count * std::ssize(memory_samples);
      if (settings_.scenario == Scenario::soak && elapsed >= next_sample_time) {
        memory_samples.push_back(get_resident_memory());
        descriptor_samples.push_back(count_open_descriptors());
      }
      rethrow_errors();
      std::this_thread::sleep_for(std::min(poll_interval, settings_.duration - elapsed));
    }
    // The timer heap reaches its steady-state size only after every timer has been replaced several times.
    if (can_measure_memory && elapsed >= 6 * LoadPlan{settings_, 0}.get_round_time()) {
      // Each reactor caches up to 20 MiB of freed buffers, which a burst can fill at any time in the run.
      const std::uint64_t cache_size =
          std::min(settings_.threads * 20 * mebibyte, settings_.connections * 16 * kibibyte);
      result_.memory = compute_trend(memory_samples, 4 * mebibyte + cache_size);
    }
    // The number of clients that are between two connections varies randomly.
    result_.descriptors = compute_trend(descriptor_samples, std::min<std::uint64_t>(settings_.connections / 2, 32));
    // A leak that has reached the descriptor limit would also look flat.
    if (result_.descriptors && static_cast<double>(result_.descriptors->final_median) > max_descriptors_) {
      result_.descriptors->flat = false;
    }
  }

  /// Waits for `stage`, and aborts it if `get_progress` stops changing.
  void wait_for_drain(const Stage& stage, std::uint64_t (*get_progress)(const Counters&)) {
    std::uint64_t last_progress = 0;
    for (std::int64_t idle_polls = 0; !poll_stage(stage);) {
      const std::uint64_t progress = get_progress(collect_counters());
      idle_polls = std::exchange(last_progress, progress) == progress ? idle_polls + 1 : 0;
      if (idle_polls < max_idle_polls + settings_.slack / poll_interval) continue;
      for (Shard& shard : shards_) shard.abort_drain();
    }
  }

  Stage start_stage(std::invocable<Shard&> auto start) {
    Stage stage;
    for (Shard& shard : shards_) stage.push_back(std::invoke(start, shard));
    return stage;
  }

  /// Waits for at most `poll_interval`, and returns whether every shard has completed `stage`.
  bool poll_stage(const Stage& stage) {
    const TimePoint deadline = steady_clock::now() + poll_interval;
    const bool done = std::ranges::all_of(stage, [deadline](const std::future<void>& future) {
      return future.wait_until(deadline) == std::future_status::ready;
    });
    rethrow_errors();
    return done;
  }

  void stop_load() {
    for (Shard& shard : shards_) shard.stop_load();
  }

  void rethrow_errors() {
    for (Shard& shard : shards_) shard.rethrow_error();
  }

  Duration get_mean_run_queue_time() {
    Duration sum{};
    for (Shard& shard : shards_) sum += shard.get_run_queue_time();
    return sum / std::ssize(shards_);
  }

  Counters collect_counters() {
    Counters sum;
    for (Shard& shard : shards_) sum += shard.collect_counters();
    return sum;
  }

  const Settings& settings_;
  const ProgressLine& progress_;
  const std::atomic<bool>& interrupted_;
  const double max_descriptors_ = estimate_descriptors(settings_);
  std::deque<Shard> shards_;
  Result result_;
};

}  // namespace

Result run_load(const Settings& settings, Backend backend, const ProgressLine& progress,
                const std::atomic<bool>& interrupted) {
  // Reusing the pages that an earlier run freed would make the bytes per timer appear to be zero.
  ::malloc_trim(0);
  return LoadRun{settings, backend, progress, interrupted}.run_stages();
}

}  // namespace tactus::stress
