#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include <tactus/reactor/remote.hpp>
#include <tactus/reactor/time.hpp>

namespace tactus::detail {

/// Converts readings of one reactor's load into the cost of assigning more work to it. Any thread; none ever waits.
class LoadEstimate {
 public:
  /// The minimum interval over which the reactor's idle time is measured.
  static constexpr Duration window = 20ms;

  explicit LoadEstimate(TimePoint now) noexcept : sample_time_{now} {}

  /// The queued work, divided by the fraction of the time that the reactor is idle.
  double compute_cost(const Load& load, TimePoint now) noexcept {
    if (is_sample_due(now)) take_sample(load, now);
    // A long interval would hide a callback that has only recently blocked.
    const double busy_fraction = std::max(busy_fraction_.load(), divide(load.awake, window));
    // Among reactors that never sleep, as with busy polling, one that still iterates is far better than a blocked one.
    const bool is_blocked = load.awake >= window && load.turns == previous_iteration_count_;
    const double idle_fraction = is_blocked ? 1e-12 : std::max(1 - busy_fraction, 1e-6);
    return static_cast<double>(1 + selection_count_ + load.queued_posts) / idle_fraction;
  }

  /// Work that was just assigned is in no reading yet, so it is counted here until the next sample.
  void count_selection() noexcept { ++selection_count_; }

 private:
  static double divide(Duration part, Duration whole) noexcept { return std::chrono::duration<double>{part} / whole; }

  [[nodiscard]] bool is_sample_due(TimePoint now) const noexcept { return now - sample_time_.load() >= window; }

  void take_sample(const Load& load, TimePoint now) noexcept {
    const std::unique_lock lock{sample_mutex_, std::try_to_lock};
    if (!lock || !is_sample_due(now)) return;
    busy_fraction_ = divide(load.busy - sample_.busy, now - sample_time_.load());
    previous_iteration_count_ = sample_.turns;
    sample_ = load;
    sample_time_ = now;
    selection_count_ = 0;
  }

  std::mutex sample_mutex_;  // Guards `sample_`.
  Load sample_;
  std::atomic<TimePoint> sample_time_;
  std::atomic<std::uint64_t> previous_iteration_count_{0};  // From the previous sample, so at least a window old.
  std::atomic<double> busy_fraction_{0};
  std::atomic<std::size_t> selection_count_{0};
};

}  // namespace tactus::detail
