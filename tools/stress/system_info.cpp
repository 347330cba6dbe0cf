#include "system_info.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <thread>

namespace tactus::stress {
namespace {

namespace fs = std::filesystem;

/// Reads a line such as `VmSize:  1234 kB`.
std::uint64_t read_size_field(const std::string& path, const std::string& field) {
  std::ifstream lines{path};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(field + ':')) return std::stoull(line.substr(field.size() + 1)) * 1024;
  }
  throw std::runtime_error{"cannot read " + field + " from " + path + "; is /proc mounted?"};
}

}  // namespace

std::string get_kernel_release() {
  utsname system{};
  ::uname(&system);
  return system.release;
}

unsigned count_usable_cpus() {
  cpu_set_t cpus{};
  return ::sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : std::thread::hardware_concurrency();
}

Duration get_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
}

Duration get_run_queue_time() {
  Duration::rep run_time = 0;
  Duration::rep run_queue_time = 0;
  std::ifstream{"/proc/thread-self/schedstat"} >> run_time >> run_queue_time;
  return Duration{run_queue_time};
}

std::uint64_t get_resident_memory() { return read_size_field("/proc/self/status", "RssAnon"); }
std::uint64_t get_mapped_memory() { return read_size_field("/proc/self/status", "VmSize"); }
std::uint64_t get_available_memory() { return read_size_field("/proc/meminfo", "MemAvailable"); }

std::uint64_t count_open_descriptors() {
  // The directory iterator's own descriptor is not counted.
  return static_cast<std::uint64_t>(std::distance(fs::directory_iterator{"/proc/self/fd"}, {})) - 1;
}

std::optional<std::uint64_t> get_cgroup_memory_limit(const fs::path& root) {
  std::optional<std::uint64_t> lowest_limit;
  std::ifstream lines{root / "proc/self/cgroup"};
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    const bool unified = controllers.empty();
    if (!unified && !controllers.contains("memory")) continue;
    // A container may mount its own cgroup as the root, in which case the subdirectories do not exist.
    fs::path directory = root / "sys/fs/cgroup" / controllers;
    for (const fs::path& component : fs::path{group}) {
      directory /= component.relative_path();
      std::uint64_t limit = 0;
      if (std::ifstream{directory / (unified ? "memory.max" : "memory.limit_in_bytes")} >> limit) {
        lowest_limit = std::min(limit, lowest_limit.value_or(limit));
      }
    }
  }
  return lowest_limit;
}

}  // namespace tactus::stress
