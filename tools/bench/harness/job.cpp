#include "harness/job.hpp"

#include <sys/resource.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <system_error>

#include <tactus/timers/duration.hpp>

namespace bench {
namespace {

void raise_descriptor_limit() {
  rlimit limit{};
  check_syscall(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  check_syscall(::setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace

Job::Job(int argc, char** argv) : workload_{argc > 1 ? argv[1] : ""} {
  for (int i = 2; i < argc; ++i) {
    const std::string setting = argv[i];
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) throw std::invalid_argument{"'" + setting + "' is not KEY=VALUE"};
    settings_[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
}

const std::string& Job::get_string(const std::string& key) const {
  if (!contains(key)) throw std::invalid_argument{workload_ + " requires " + key + "=VALUE"};
  return settings_.at(key);
}

std::size_t Job::get_integer(const std::string& key) const {
  const std::string& digits = get_string(key);
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || *end != '\0' || value == 0) {
    throw std::invalid_argument{key + " must be a positive integer, got '" + digits + "'"};
  }
  return value;
}

Duration Job::get_duration(const std::string& key) const { return tactus::parse_duration(get_string(key)); }

int run_job(int argc, char** argv, const Workloads& workloads, Core core) {
  try {
    const Job job{argc, argv};
    if (!workloads.contains(job.get_workload())) {
      std::string usage = "usage: WORKLOAD [KEY=VALUE]..., where WORKLOAD is one of";
      for (const auto& workload : workloads) usage += " " + workload.first;
      throw std::invalid_argument{usage};
    }
    pin_thread(core);
    raise_descriptor_limit();
    std::signal(SIGPIPE, SIG_IGN);  // libuv, libevent and OpenSSL leave this to the program.
    workloads.at(job.get_workload())(job);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.what());
    return 1;
  }
}

void report_metric(const std::string& name, double value) { std::printf("%s %.9g\n", name.c_str(), value); }

void require(bool condition, const char* message) {
  if (!condition) throw std::runtime_error{message};
}

int check_syscall(long result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
  return static_cast<int>(result);
}

}  // namespace bench
