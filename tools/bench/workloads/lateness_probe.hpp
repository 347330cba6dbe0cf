#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <vector>

#include "harness/job.hpp"
#include "harness/measurement.hpp"

namespace bench {

/// The load generator sends these to the server, at the start and the end of the measurement.
inline constexpr int probe_start_signal = SIGUSR1;
inline constexpr int probe_stop_signal = SIGUSR2;

/// `serve probe=yes`: measures the lateness of a 1 ms timer in a server under load, and then reports and exits.
///
/// Every millisecond is a deadline and gives a sample, even if the timer fires once for several of them. Otherwise a
/// long stall would count as one sample, and the percentiles would hide it.
class LatenessProbe {
 public:
  static constexpr Duration period = 1ms;

  LatenessProbe() {
    lateness_us_.reserve(60s / period);
    std::signal(probe_start_signal, [](int) { start_time_ = now(); });
    std::signal(probe_stop_signal, [](int) { stop_time_ = now(); });
  }

  /// The subject calls this from a one-shot timer, and then restarts the timer with the returned delay.
  [[nodiscard]] Duration record_expiry() {
    const TimePoint time = now();
    const TimePoint end = std::min(time, stop_time_.load());
    for (; deadline_ <= end; deadline_ += period) {
      if (deadline_ >= start_time_.load()) lateness_us_.push_back((end - deadline_) / 1.0us);
    }
    if (end < time) report_and_exit();
    return deadline_ - time;
  }

 private:
  [[noreturn]] void report_and_exit() const {
    if (!lateness_us_.empty()) {
      report_metric("p50", compute_median(lateness_us_));
      report_metric("p99", compute_quantile(lateness_us_, 0.99));
    }
    std::fflush(stdout);
    ::_exit(0);
  }

  static inline std::atomic<TimePoint> start_time_{TimePoint::max()};
  static inline std::atomic<TimePoint> stop_time_{TimePoint::max()};

  TimePoint deadline_ = now() + period;
  std::vector<double> lateness_us_;
};

}  // namespace bench
