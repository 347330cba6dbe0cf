#pragma once

#include <string>
#include <vector>

#include "report/result.hpp"
#include "report/terminal.hpp"

namespace tactus::stress {

/// A summary such as `mixed: 1,000,000 timers and 100 connections`.
[[nodiscard]] std::string describe_load(const Settings& settings);

/// The load and the machine, for printing before the run.
[[nodiscard]] std::string format_heading(const Settings& settings, const Terminal& terminal);

// In the functions below, `results` holds one run, or two to compare.

[[nodiscard]] std::string format_text_report(const Settings& settings, const std::vector<Result>& results,
                                             const Terminal& terminal);

/// One JSON object. With two runs its counters are sums, and its `runs` array has the figures of each.
[[nodiscard]] std::string format_json_report(const Settings& settings, const std::vector<Result>& results);

/// Lateness by percentile, as an SVG document.
[[nodiscard]] std::string format_svg_plot(const Settings& settings, const std::vector<Result>& results);

}  // namespace tactus::stress
