#include "command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <format>
#include <stdexcept>

#include <tactus/timers/duration.hpp>

#include "number_format.hpp"

namespace tactus::stress {
namespace {

using Text = const std::string&;

/// Registers flags whose errors are one line that names the flag, the value and a valid example.
class FlagRegistry {
 public:
  explicit FlagRegistry(CLI::App& app) : app_{app} {}

  void add_option(Text flag, Text type_name, Text example, Text help, const std::function<void(Text)>& parse) {
    const auto parse_and_explain = [=](Text text) {
      try {
        parse(text);
      } catch (const std::invalid_argument& cause) {
        throw std::invalid_argument{std::format("{0} {1:?}: {2}; try {0} {3}", flag, text, cause.what(), example)};
      }
    };
    app_.add_option_function<std::string>(flag, parse_and_explain, help)->type_name(type_name)->take_last();
  }

  void add_count(Text flag, Text example, Text help, std::uint64_t& target, std::uint64_t min_value) {
    add_option(flag, "N", example, help, [&target, min_value](Text text) {
      target = parse_count(text);
      if (target < min_value) throw std::invalid_argument{std::format("the value must be at least {}", min_value)};
    });
  }

  template <class Target>
  void add_duration(Text flag, Text example, Text help, Target& target, Duration min_value, Duration max_value) {
    add_option(flag, "TIME", example, help, [&target, min_value, max_value](Text text) {
      const Duration duration = parse_duration_flag(text);
      if (duration < min_value || duration > max_value) {
        throw std::invalid_argument{
            std::format("the value must be from {} to {}", format_duration(min_value), format_duration(max_value))};
      }
      target = duration;
    });
  }

 private:
  /// Keeps only the cause from the library's message, because `add_option` adds the value and an example.
  static Duration parse_duration_flag(Text text) {
    try {
      return parse_duration(text);
    } catch (const std::invalid_argument& error) {
      std::string_view cause = error.what();
      cause = cause.substr(0, cause.rfind(" ("));
      throw std::invalid_argument{std::string{cause.substr(cause.rfind(':') + 2)}};
    }
  }

  CLI::App& app_;
};

void add_flags(CLI::App& app, Settings& settings) {
  FlagRegistry flags{app};
  flags.add_option("--scenario", "NAME", "idle-timeouts", "The kind of load, as listed below [mixed]",
                   [&](Text text) { settings.scenario = parse_scenario(text); });
  flags.add_count("--timers", "100k", "Total number of timers [1M; 1k in tcp-flood and tls-storm]", settings.timers, 1);
  flags.add_count("--groups", "8", "Timer groups, and so timerfds, on each thread [4]", settings.groups, 1);
  flags.add_count("--threads", "2", "Reactors that share the load [1]", settings.threads, 1);
  flags.add_count("--connections", "1000", "Loopback TCP connections [by scenario, as listed below]",
                  settings.connections, 0);
  flags.add_count("--rate", "500k", "Maximum timers restarted or replaced per second [200k]", settings.rate, 1);
  flags.add_duration("--duration", "10s", "How long to run once the timers are started [5s]", settings.duration, 1ms,
                     30 * 24h);
  flags.add_option("--backend", "NAME", "epoll", "io_uring, epoll, auto or both [TACTUS_BACKEND, else auto]",
                   [&](Text text) { settings.backends = parse_backends(text); });
  flags.add_duration("--slack", "1ms", "How late a timer may run so as to share a wake-up [0]", settings.slack, 0s,
                     1min);
  app.add_flag("--precise", settings.precise, "Wake early and poll up to each deadline");
  flags.add_count("--seed", "42", "The same seed gives the same load [1]", settings.seed, 0);
  flags.add_duration("--max-p99", "500us", "Exit 1 if the 99th percentile of lateness is over this", settings.max_p99,
                     0s, 24h);
  flags.add_option("--plot", "FILE.svg", "lateness.svg", "Draw lateness by percentile", [&](Text text) {
    if (text.empty()) throw std::invalid_argument{"the file name is empty"};
    settings.plot = text;
  });
  app.add_flag("--json", settings.json, "Print one JSON object in place of the report");
}

std::string format_help_footer() {
  std::string text = "Scenarios, and their default connections:\n";
  for (const ScenarioInfo& scenario : scenarios)
    text += std::format("  {:<17} {:>4}  {}\n", scenario.name, scenario.default_connections, scenario.summary);
  return text + R"(
Examples:
  timer-stress --backend both --plot lateness.svg
  timer-stress --scenario periodic-ticks --timers 100 --precise
  timer-stress --timers 100k --duration 30s --max-p99 500us --json
  timer-stress --scenario tls-storm --max-p99 10ms
  timer-stress --scenario soak --connections 10000 --duration 10m

Counts are written 1000000, 1_000_000 or 1M, and times 1.5s, 500ms or 250us.
Exit status: 0 for a pass, 1 for a violated guarantee or a missed --max-p99,
2 for a bad command line or a load that cannot run here.)";
}

}  // namespace

std::optional<Settings> parse_command_line(int argc, const char* const* argv) {
  Settings settings;
  CLI::App app{"Loads tactus timers, checks every expiry, and shows how late they run here.\n", "timer-stress"};
  app.get_formatter()->column_width(22);
  app.set_version_flag("--version", "timer-stress " TACTUS_VERSION, "Print the version and exit");
  app.footer(format_help_footer());
  add_flags(app, settings);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument{std::format("{}; see --help", error.what())};
  }

  if (settings.precise && settings.slack > 0s) {
    throw std::invalid_argument{"--precise and --slack are mutually exclusive"};
  }
  const ScenarioInfo& scenario = get_scenario_info(settings.scenario);
  if (app.count("--timers") == 0) settings.timers = scenario.default_timers;
  if (app.count("--connections") == 0) settings.connections = scenario.default_connections;
  return settings;
}

}  // namespace tactus::stress
