#pragma once

#include "report/result.hpp"
#include "report/terminal.hpp"

namespace tactus::stress {

/// A status line on stderr that is redrawn in place, and erased by the destructor.
class ProgressLine {
 public:
  explicit ProgressLine(const Settings& settings) : settings_{settings} {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Whether stderr is a terminal. Call the other functions only if it is.
  [[nodiscard]] bool is_visible() const noexcept { return terminal_.is_interactive(); }

  void show_setup(Backend backend, const Counters& counters) const;
  void show_run(Backend backend, Duration elapsed, const Counters& counters) const;

 private:
  void draw_line(Backend backend, double fraction, const std::string& text) const;

  const Settings& settings_;
  Terminal terminal_{stderr};
};

}  // namespace tactus::stress
