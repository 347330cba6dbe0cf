#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include <tactus/reactor/time.hpp>

#include "harness/process.hpp"

namespace bench {

using tactus::Duration;
using tactus::TimePoint;

/// A program's command line: `PROGRAM WORKLOAD [KEY=VALUE]...`. If a key is repeated, the last value applies.
class Job {
 public:
  Job(int argc, char** argv);

  [[nodiscard]] const std::string& get_workload() const noexcept { return workload_; }
  [[nodiscard]] bool contains(const std::string& key) const { return settings_.contains(key); }

  // These throw `std::invalid_argument` if the setting is missing or malformed.
  [[nodiscard]] const std::string& get_string(const std::string& key) const;
  [[nodiscard]] std::size_t get_integer(const std::string& key) const;
  [[nodiscard]] Duration get_duration(const std::string& key) const;

  /// The time for which to sample one metric.
  [[nodiscard]] Duration get_sample_time() const { return contains("time") ? get_duration("time") : 100ms; }

 private:
  std::string workload_;
  std::map<std::string, std::string> settings_;
};

using Workloads = std::map<std::string, std::function<void(const Job&)>>;

/// Implements `main`: pins the process, runs the workload that the command line names, and returns the exit status.
int run_job(int argc, char** argv, const Workloads& workloads, Core core = Core::subject);

/// Prints one metric for the driver.
void report_metric(const std::string& name, double value);

/// Throws `std::runtime_error` with `message` unless `condition` is true.
void require(bool condition, const char* message);

/// Returns `result`, or throws `std::system_error` if it is negative.
int check_syscall(long result, const char* call);

}  // namespace bench
