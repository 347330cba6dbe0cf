#include "run/capacity.hpp"

#include <sys/resource.h>

#include <format>
#include <stdexcept>

#include "number_format.hpp"
#include "system_info.hpp"
#include "traffic/traffic.hpp"

namespace tactus::stress {
namespace {

// Estimates use floating point, so that no value of a flag can overflow them.
constexpr double kib = 1024;
constexpr double mib = 1024 * kib;

double multiply(double factor, std::uint64_t count) { return factor * static_cast<double>(count); }

double count_reactors(const Settings& settings) {
  return multiply(settings.scenario == Scenario::cross_thread ? 2 : 1, settings.threads);
}

double count_groups(const Settings& settings) { return multiply(multiply(1, settings.groups), settings.threads); }

/// The peak during a run, including the oracle's entry, rounded up.
double estimate_bytes_per_timer(Scenario scenario) {
  switch (scenario) {
    case Scenario::cross_thread:
      return 512;
    case Scenario::periodic_ticks:
    case Scenario::tcp_flood:
    case Scenario::tls_storm:
      return 224;
    default:
      return 144;
  }
}

/// A cgroup also counts the kernel buffers of both sockets of a connection, and in the soak some of them are full.
double estimate_bytes_per_connection(Scenario scenario) {
  switch (scenario) {
    case Scenario::soak:
      return 64 * kib;
    case Scenario::tls_storm:
      return 192 * kib;
    default:
      return 16 * kib;
  }
}

double estimate_memory(const Settings& settings) {
  const double per_connection = estimate_bytes_per_connection(settings.scenario);
  return 8 * mib + 5 * mib * count_reactors(settings) + 64 * kib * count_groups(settings) +
         multiply(estimate_bytes_per_timer(settings.scenario), settings.timers) +
         multiply(per_connection, settings.connections);
}

rlimit get_resource_limit(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit;
}

void require_memory(double required, std::uint64_t limit, std::string_view limit_description) {
  if (required <= static_cast<double>(limit)) return;
  throw std::runtime_error{
      std::format("this load needs about {} of memory, but {} {}; lower --timers, --connections or --threads",
                  format_bytes(required), limit_description, format_bytes(static_cast<double>(limit)))};
}

void require_descriptors(double required) {
  rlimit limit = get_resource_limit(RLIMIT_NOFILE);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  if (::setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  if (required <= static_cast<double>(limit.rlim_cur)) return;
  throw std::runtime_error{
      std::format("this load needs {:.0f} descriptors (two or three per connection, one per group and 16 per reactor), "
                  "but the hard "
                  "limit is {}; raise it (ulimit -Hn) or lower --connections, --groups or --threads",
                  required, limit.rlim_cur)};
}

}  // namespace

double estimate_descriptors(const Settings& settings) {
  // A client of the storm can reconnect before the server has closed its previous connection.
  const double per_connection = settings.scenario == Scenario::tls_storm ? 3 : 2;
  const double sockets = multiply(per_connection + 1.0 / Traffic::connections_per_server, settings.connections);
  return multiply(1, count_open_descriptors()) + 4 + 16 * count_reactors(settings) + count_groups(settings) + sockets;
}

void require_capacity(const Settings& settings) {
  require_descriptors(estimate_descriptors(settings));

  const double memory = estimate_memory(settings);
  require_memory(memory, get_available_memory(), "this machine has only");
  if (const auto limit = get_cgroup_memory_limit()) require_memory(memory, *limit, "the cgroup's limit is");
  // Each thread reserves a stack and a malloc arena, of which little becomes resident.
  const double stacks = 8 * mib * count_reactors(settings);
  require_memory(memory + stacks, get_resource_limit(RLIMIT_DATA).rlim_cur, "the limit on data (ulimit -d) is");
  require_memory(memory + stacks + 64 * mib * (count_reactors(settings) + 1) + multiply(1, get_mapped_memory()),
                 get_resource_limit(RLIMIT_AS).rlim_cur, "the limit on address space (ulimit -v) is");

  if (settings.get_thread_share(settings.timers, 0) + settings.groups > UINT32_MAX) {
    throw std::runtime_error{
        std::format("--timers {} exceeds {} timers per thread; raise --threads", settings.timers, UINT32_MAX)};
  }
}

}  // namespace tactus::stress
