#include "report/progress_line.hpp"

#include <format>

#include "number_format.hpp"

namespace tactus::stress {

ProgressLine::~ProgressLine() {
  if (is_visible()) std::fputs("\r\033[K", stderr);
}

void ProgressLine::show_setup(Backend backend, const Counters& counters) const {
  draw_line(backend, 0,
            std::format("starting timers: {}", format_integer(std::min(counters.timers.started, settings_.timers))));
}

void ProgressLine::show_run(Backend backend, Duration elapsed, const Counters& counters) const {
  std::string text = std::format("{:.1f} s  {} fired", to_seconds(elapsed), format_integer(counters.timers.fired));
  if (counters.lateness.count() > 0) text += "  p99 " + format_duration(counters.lateness.percentile(99));
  for (const Violation& violation : list_violations(counters)) {
    if (violation.count > 0) text += "  " + terminal_.apply_style(TextStyle::error, violation.label);
  }
  draw_line(backend, to_seconds(elapsed) / to_seconds(settings_.duration), text);
}

void ProgressLine::draw_line(Backend backend, double fraction, const std::string& text) const {
  // Line wrapping is disabled while drawing, because it would make a narrow terminal scroll.
  const std::string line = std::format("\r\033[?7l  {:<10}[{}] {}\033[K\033[?7h", to_string(backend),
                                       terminal_.format_bar(fraction, 20), text);
  std::fputs(line.c_str(),
             stderr);  // Unlike std::print it does not throw, so closing the terminal does not end the run.
}

}  // namespace tactus::stress
