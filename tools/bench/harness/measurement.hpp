#pragma once

#include <sys/types.h>

#include <cstddef>
#include <vector>

#include "harness/job.hpp"

namespace bench {

inline TimePoint now() noexcept { return std::chrono::steady_clock::now(); }

/// The user and system time of all the threads of a process, in nanoseconds. By default, of this one.
[[nodiscard]] double read_cpu_time(pid_t process = 0);

/// The CPU time since an earlier reading for this process, minus the cost of the reading's system call.
[[nodiscard]] double get_cpu_time_since(double start_cpu_ns);

/// The anonymous resident memory of a process, in bytes.
[[nodiscard]] double read_resident_bytes(pid_t process = 0);

/// The value that a `fraction` of `values` lie below. There must be at least one.
[[nodiscard]] double compute_quantile(std::vector<double> values, double fraction);

[[nodiscard]] inline double compute_median(const std::vector<double>& values) { return compute_quantile(values, 0.5); }

/// Busy-waits, because sleeping would leave the caches cold.
void spin_until(TimePoint time) noexcept;

/// The CPU time that `work` takes, in nanoseconds.
template <class Work>
double measure_cpu_time(Work&& work) {
  const double before = read_cpu_time();
  work();
  return get_cpu_time_since(before);
}

/// Calls `sample` until `get_sample_time` has passed, at least once, and returns the median of its results.
template <class Sample>
double measure_median(Duration time, Sample&& sample) {
  std::vector<double> samples;
  for (const TimePoint end = now() + time; samples.empty() || now() < end;) samples.push_back(sample());
  return compute_median(samples);
}

}  // namespace bench
