#include "harness/measurement.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <fstream>

namespace bench {
namespace {

double measure_clock_overhead() {
  std::vector<double> costs(101);
  for (double& cost : costs) {
    const double before = read_cpu_time();
    cost = read_cpu_time() - before;
  }
  return compute_median(costs);
}

}  // namespace

double read_cpu_time(pid_t process) {
  clockid_t clock = CLOCK_PROCESS_CPUTIME_ID;
  require(process == 0 || ::clock_getcpuclockid(process, &clock) == 0, "the measured process has exited");
  timespec time{};
  check_syscall(::clock_gettime(clock, &time), "clock_gettime");
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

double get_cpu_time_since(double start_cpu_ns) {
  const double cpu_ns = read_cpu_time() - start_cpu_ns;
  static const double overhead = measure_clock_overhead();
  return std::max(cpu_ns - overhead, 0.0);
}

double read_resident_bytes(pid_t process) {
  std::ifstream statm{"/proc/" + (process == 0 ? "self" : std::to_string(process)) + "/statm"};
  double mapped = 0;
  double resident = 0;
  double shared = 0;
  require(static_cast<bool>(statm >> mapped >> resident >> shared), "cannot read statm in /proc");
  return (resident - shared) * static_cast<double>(::sysconf(_SC_PAGESIZE));
}

double compute_quantile(std::vector<double> values, double fraction) {
  std::sort(values.begin(), values.end());
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto index = static_cast<std::size_t>(position);
  return std::lerp(values[index], values[std::min(index + 1, values.size() - 1)], position - std::floor(position));
}

void spin_until(TimePoint time) noexcept {
  while (now() < time) {
  }
}

}  // namespace bench
