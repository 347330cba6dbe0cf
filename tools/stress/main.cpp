#include <csignal>
#include <cstdint>
#include <format>
#include <fstream>
#include <iostream>
#include <system_error>

#include "command_line.hpp"
#include "report/report.hpp"
#include "run/capacity.hpp"
#include "run/load_run.hpp"
#include "traffic/certificate.hpp"

namespace tactus::stress {
namespace {

enum ExitStatus : std::uint8_t { passed = 0, failed = 1, cannot_run = 2 };

std::atomic<bool> interrupted{false};

void write_text(std::ostream& stream, const std::string& text, const std::string& name) {
  if (!(stream << text << std::flush)) throw std::system_error{errno, std::generic_category(), "cannot write " + name};
}

void write_plot(const std::string& path, const std::string& svg, std::ios::openmode mode) {
  std::ofstream file{path, mode};
  write_text(file, svg, std::format("--plot {:?}", path));
}

/// Detects before the run any error that would otherwise appear only at its end.
void check_prerequisites(const Settings& settings) {
  if (settings.scenario == Scenario::tls_storm) require_tls();
  require_capacity(settings);
  for (const Backend backend : settings.backends) const Reactor probe{{.backend = backend}};
  if (settings.plot) write_plot(*settings.plot, "", std::ios::app);
}

std::vector<Result> run_each_backend(const Settings& settings, const ProgressLine& progress) {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });
  std::vector<Result> results;
  for (const Backend backend : settings.backends) {
    results.push_back(run_load(settings, backend, progress, interrupted));
    if (results.back().interrupted) break;
  }
  return results;
}

ExitStatus run_and_report(const Settings& settings) {
  const Terminal terminal{stdout};
  check_prerequisites(settings);
  if (!settings.json) write_text(std::cout, format_heading(settings, terminal), "the report");
  const std::vector<Result> results = run_each_backend(settings, ProgressLine{settings});
  write_text(std::cout,
             settings.json ? format_json_report(settings, results) : format_text_report(settings, results, terminal),
             "the report");
  if (settings.plot) write_plot(*settings.plot, format_svg_plot(settings, results), std::ios::trunc);
  return list_failures(settings, results).empty() ? passed : failed;
}

}  // namespace
}  // namespace tactus::stress

int main(int argc, char** argv) {
  using namespace tactus::stress;
  try {
    const std::optional<Settings> settings = parse_command_line(argc, argv);
    return settings ? run_and_report(*settings) : passed;
  } catch (const std::bad_alloc&) {
    std::cerr << "timer-stress: out of memory; lower --timers or --connections\n";
  } catch (const std::exception& error) {
    std::cerr << "timer-stress: " << error.what() << '\n';
  }
  return cannot_run;
}
