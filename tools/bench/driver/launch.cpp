#include "driver/launch.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <print>
#include <sstream>

#include "harness/job.hpp"
#include "harness/loopback.hpp"

namespace bench {
namespace {

std::string expand_placeholders(std::string argument, std::uint16_t port = 0, std::uint16_t upstream = 0) {
  static const std::string directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  // The directory is last, because its name could contain a placeholder.
  const std::array<std::pair<std::string_view, std::string>, 3> values{
      {{"{port}", std::to_string(port)}, {"{upstream}", std::to_string(upstream)}, {"{directory}", directory}}};
  for (const auto& [placeholder, value] : values) {
    const std::size_t position = argument.find(placeholder);
    if (position != std::string::npos) argument.replace(position, placeholder.size(), value);
  }
  return argument;
}

bool is_executable(const std::string& path) { return ::access(path.c_str(), X_OK) == 0; }

std::optional<std::string> find_program(const std::string& program) {
  if (program.find('/') != std::string::npos)
    return is_executable(expand_placeholders(program)) ? std::optional{program} : std::nullopt;
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): the driver has one thread.
  std::istringstream directories{std::format("{}:/usr/sbin", path == nullptr ? "" : path)};
  for (std::string directory; std::getline(directories, directory, ':');) {
    std::string candidate = std::format("{}/{}", directory, program);
    if (is_executable(candidate)) return candidate;
  }
  return {};
}

Command make_command(const Subject& subject, const Command& job) {
  Command command{"/usr/bin/env"};
  command.insert(command.end(), subject.environment.begin(), subject.environment.end());
  command.push_back(find_program(subject.command.front()).value());
  command.insert(command.end(), job.begin(), job.end());
  command.insert(command.end(), subject.command.begin() + 1, subject.command.end());
  return command;
}

/// The processes of one run. It reserves their ports throughout, so that the load can reach no other program.
class TrialRun {
 public:
  explicit TrialRun(bool verbose) : verbose_{verbose} {}

  [[nodiscard]] Process start(Command command, std::optional<Core> core = {}) const {
    for (std::string& argument : command)
      argument = expand_placeholders(argument, get_port(port_), get_port(upstream_));
    if (verbose_) std::println(stderr, "  {}", join_strings(command, " "));
    return Process{command, core};
  }

  [[nodiscard]] std::string run_under_load(const Command& command, Command load, bool server_reports = false) const {
    Process server = start(command, Core::subject);
    load.insert(load.begin(), "{directory}/bench-load");
    load.insert(load.end(), {"port={port}", std::format("pid={}", server.get_pid())});
    const std::string load_output = start(load).wait_for_output();
    return server_reports ? server.wait_for_output() : load_output;
  }

  [[nodiscard]] std::string run_as_proxy(const Command& command, Command load) const {
    const Process upstream = start({"{directory}/bench-bare", "serve", "port={upstream}"}, Core::load);
    static_cast<void>(connect_to(get_port(upstream_)));  // Waits until it listens.
    load.emplace_back("sleep=yes");
    return run_under_load(command, load);
  }

 private:
  tactus::Descriptor port_ = bind_to(0);
  tactus::Descriptor upstream_ = bind_to(0);
  bool verbose_;
};

std::string run_subject(const Trial& trial, const Subject& subject, const std::string& time, bool verbose) {
  const TrialRun run{verbose};
  Command command = make_command(subject, trial.job);
  if (trial.load.empty()) {
    command.push_back(time);
    return run.start(command).wait_for_output();
  }
  Command load = trial.load;
  load.push_back(time);
  if (!trial.tool.empty()) load.push_back("tool=" + find_program(trial.tool).value());
  return trial.upstream ? run.run_as_proxy(command, load) : run.run_under_load(command, load, trial.server_reports);
}

}  // namespace

std::optional<std::string> find_missing_program(const Trial& trial, const Subject& subject) {
  for (const std::string& program : {subject.command.front(), trial.tool}) {
    if (!program.empty() && !find_program(program)) return std::filesystem::path{program}.filename();
  }
  return {};
}

Metrics launch(const Trial& trial, const Subject& subject, std::chrono::milliseconds time, bool verbose) {
  std::istringstream output{run_subject(trial, subject, std::format("time={}ms", time.count()), verbose)};
  Metrics metrics;
  for (std::string name; output >> name;)
    require(static_cast<bool>(output >> metrics[name]), "a metric's value is not a number");
  for (const Metric& metric : trial.metrics)
    require(metrics.contains(metric.name), "a metric is missing from the output");
  return metrics;
}

}  // namespace bench
