#include <algorithm>
#include <format>

#include "number_format.hpp"
#include "report/report.hpp"
#include "system_info.hpp"

namespace tactus::stress {
namespace {

constexpr std::size_t label_width = 16;
constexpr std::size_t table_width = 62;  // Shared by the runs, so that the report fits 80 columns.

double to_double(std::uint64_t count) { return static_cast<double>(count); }

std::string format_percent(std::uint64_t part, std::uint64_t whole) {
  if (part == 0) return "";
  const double value = 100 * to_double(part) / to_double(whole);
  return value < 0.05 ? "<0.1%" : std::format("{:.1f}%", value);
}

/// Formats a table with a row for each figure, and a column for each run.
class TextReport {
 public:
  TextReport(const Settings& settings, const std::vector<Result>& results, const Terminal& terminal)
      : settings_{settings}, results_{results}, terminal_{terminal}, column_width_{table_width / results.size()} {}

  std::string format_report() {
    add_figures();
    add_lateness();
    add_notes();
    add_verdict();
    return text_;
  }

 private:
  void add_figures() {
    add_row("back end", [&](const Result& run) { return pad_cell(TextStyle::bold, to_string(run.backend)); });
    add_plain_row("started", [](const Result& run) { return format_integer(run.counters.timers.started); });
    add_plain_row("fired", [](const Result& run) { return format_integer(run.counters.timers.fired); });
    add_plain_row("cancelled", [](const Result& run) { return format_integer(run.counters.timers.cancelled); });
    add_plain_row("set-up", [](const Result& run) {
      if (!run.bytes_per_timer) return format_duration(run.setup_time);
      return std::format("{}, {:.0f} bytes a timer", format_duration(run.setup_time), *run.bytes_per_timer);
    });
    add_plain_row("load", [](const Result& run) {
      return std::format("{} ops/s, {:.0f}% of a core", format_rate(run.rates.operations), 100 * run.rates.cpu_seconds);
    });
    add_plain_row("timerfds", [](const Result& run) {
      return std::format("{} wakes/s, {} arms/s", format_rate(run.rates.wake_ups), format_rate(run.rates.rearms));
    });
    if (settings_.connections > 0) {
      add_plain_row("echoed", [](const Result& run) {
        const TrafficCounters& traffic = run.counters.traffic;
        return std::format("{}, {}", format_bytes(to_double(traffic.bytes_echoed)),
                           format_count(traffic.opened, "connection"));
      });
    }
    if (settings_.scenario == Scenario::soak) add_soak_figures();
    if (settings_.scenario == Scenario::tcp_flood) {
      add_plain_row("flood", [](const Result& run) { return format_rate(run.rates.messages) + " round trips/s"; });
    }
    if (settings_.scenario == Scenario::tls_storm) {
      add_plain_row("storm", [](const Result& run) { return format_rate(run.rates.connects) + " handshakes/s"; });
    }
  }

  void add_soak_figures() {
    add_plain_row("churn", [](const Result& run) {
      return format_count(run.counters.traffic.stalls, "stall") + ", " +
             format_count(run.counters.traffic.resets, "reset");
    });
    add_plain_row("buffered", [](const Result& run) {
      return std::format("at most {} of {}", format_bytes(to_double(run.counters.traffic.peak_buffered_bytes)),
                         format_bytes(soak_memory_limit));
    });
    add_plain_row("evicted",
                  [](const Result& run) { return format_count(run.counters.traffic.evictions, "connection"); });
    add_trend("memory", &Result::memory, [](std::uint64_t bytes) { return format_bytes(to_double(bytes)); });
    add_trend("descriptors", &Result::descriptors, format_integer);
  }

  template <class FormatValue>
  void add_trend(std::string_view label, std::optional<Trend> Result::* member, FormatValue format_value) {
    add_plain_row(label, [&](const Result& run) -> std::string {
      const std::optional<Trend>& trend = run.*member;
      if (!trend) return "not judged";
      return std::format("{}: {}, then {}", trend->flat ? "flat" : "GREW", format_value(trend->initial_peak),
                         format_value(trend->final_median));
    });
  }

  void add_lateness() {
    text_ += '\n';
    Duration min_lateness = never;
    Duration max_lateness{};
    for (const Result& run : results_) {
      if (run.counters.lateness.count() == 0) continue;
      min_lateness = std::min(min_lateness, run.counters.lateness.percentile(0.1));
      max_lateness = std::max(max_lateness, run.counters.lateness.max());
    }
    if (min_lateness == never) return add_plain_row("lateness", [](const Result&) { return "not measured"; });

    for (const Percentile& percentile : percentiles) {
      add_row(std::format("{:<9}{}", percentile.percent == 50 ? "lateness" : "", percentile.label),
              [&](const Result& run) {
                const LatenessHistogram& lateness = run.counters.lateness;
                return pad_cell(TextStyle::bold,
                                lateness.count() == 0 ? "-" : format_duration(lateness.percentile(percentile.percent)));
              });
    }
    text_ += '\n';
    add_histogram(min_lateness, max_lateness);
  }

  /// Adds a bucket for each power of ten, and one at three times that if the range is narrow enough.
  void add_histogram(Duration min_lateness, Duration max_lateness) {
    const bool has_half_decades = max_lateness / 3000 <= std::max<Duration>(min_lateness, 1us);
    std::vector<Duration> upper_bounds;
    for (Duration bound = 1us; upper_bounds.empty() || upper_bounds.back() < max_lateness; bound *= 10) {
      if (bound >= min_lateness) upper_bounds.push_back(bound);
      if (has_half_decades && 3 * bound >= min_lateness && bound < max_lateness) upper_bounds.push_back(3 * bound);
    }
    for (std::size_t i = 0; i < upper_bounds.size(); ++i) {
      add_row(std::format("up to {:>8}", format_duration(upper_bounds[i])), [&](const Result& run) {
        const LatenessHistogram& all = run.counters.lateness;
        const std::uint64_t count =
            all.count_up_to(upper_bounds[i]) - (i == 0 ? 0 : all.count_up_to(upper_bounds[i - 1]));
        const double fraction = count == 0 ? 0 : to_double(count) / to_double(all.count());
        return std::format("{:>6} {}", format_percent(count, all.count()),
                           terminal_.format_bar(fraction, column_width_ - 7));
      });
    }
  }

  void add_notes() {
    text_ += '\n';
    for (const Result& run : results_) {
      const auto add_note = [&](const std::string& text) {
        const std::string_view prefix = results_.size() > 1 ? to_string(run.backend) : "note";
        text_ += std::format("  {}\n", terminal_.apply_style(TextStyle::warning, std::format("{}: {}", prefix, text)));
      };
      const bool forced = run.backend_reason == "asked for" || run.backend_reason == "set by TACTUS_BACKEND";
      if (run.backend == Backend::epoll && !forced) add_note("fell back to epoll: " + run.backend_reason);
      // Above this share, the kernel's scheduler rather than the timers determines the 99th percentile.
      if (run.rates.run_queue_seconds > 0.02) {
        add_note(std::format("the machine is busy; a reactor waited for a CPU {:.0f}% of the time",
                             100 * run.rates.run_queue_seconds));
      }
      if (run.interrupted) {
        add_note(run.elapsed == 0s ? "interrupted during set-up" : "interrupted after " + format_duration(run.elapsed));
      } else if (run.completed_fraction < 1) {
        add_note(std::format("only {}% of the load was done in time; lower --rate",
                             static_cast<int>(100 * run.completed_fraction)));
      }
      if (const std::uint64_t count = run.counters.traffic.failed_connects) {
        add_note(std::format("{} failed ({})", format_count(count, "connect"), run.connect_error));
      }
      if (!run.first_violation.empty()) add_note("first faulty connection: " + run.first_violation);
      if (settings_.scenario == Scenario::soak && !run.memory) {
        add_note("memory is judged only in a longer soak, built without sanitizers");
      }
    }
  }

  void add_verdict() {
    const std::vector<std::string> failures = list_failures(settings_, results_);
    for (const std::string& failure : failures) {
      text_ += std::format("  {}  {}\n", terminal_.apply_style(TextStyle::error, "FAIL"), failure);
    }
    if (!failures.empty()) return;
    text_ += std::format("  {}  no timer early, lost, duplicated, out of order or fired after cancel\n",
                         terminal_.apply_style(TextStyle::success, "PASS"));
    if (settings_.connections > 0) text_ += "        no byte wrong, no connection dropped\n";
    if (settings_.scenario == Scenario::soak)
      text_ += "        no byte lost, no close misreported, no memory limit exceeded\n";
    if (settings_.scenario == Scenario::tls_storm) text_ += "        no handshake failed\n";
    if (settings_.max_p99)
      text_ += std::format("        p99 lateness within {}\n", format_duration(*settings_.max_p99));
  }

  /// `format_cell` returns the text for one run, padded to the column's width.
  template <class FormatCell>
  void add_row(std::string_view label, FormatCell format_cell) {
    text_ += "  " + terminal_.apply_style(TextStyle::faint, std::format("{:<{}}", label, label_width));
    for (const Result& run : results_) text_ += format_cell(run);
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_ += '\n';
  }

  template <class FormatCell>
  void add_plain_row(std::string_view label, FormatCell format_cell) {
    add_row(label, [&](const Result& run) { return std::format("{:<{}} ", format_cell(run), column_width_ - 1); });
  }

  [[nodiscard]] std::string pad_cell(TextStyle style, std::string_view text) const {
    return terminal_.apply_style(style, text) + std::string(column_width_ - text.size(), ' ');
  }

  const Settings& settings_;
  const std::vector<Result>& results_;
  const Terminal& terminal_;
  std::size_t column_width_;
  std::string text_;
};

}  // namespace

std::string describe_load(const Settings& settings) {
  std::string text = std::format("{}: {}", to_string(settings.scenario), format_count(settings.timers, "timer"));
  if (settings.connections > 0) text += " and " + format_count(settings.connections, "connection");
  if (settings.precise) text += ", precise";
  if (settings.slack > 0s) text += ", slack " + format_duration(settings.slack);
  return text;
}

std::string format_heading(const Settings& settings, const Terminal& terminal) {
  const std::string detail =
      std::format("{} on {}, seed {}; Linux {}, {}", format_count(settings.groups * settings.threads, "group"),
                  format_count(settings.threads, "thread"), settings.seed, get_kernel_release(),
                  format_count(count_usable_cpus(), "CPU"));
  return std::format(
      "{}\n{}\n\n",
      terminal.apply_style(TextStyle::bold, describe_load(settings) + " for " + format_duration(settings.duration)),
      terminal.apply_style(TextStyle::faint, detail));
}

std::string format_text_report(const Settings& settings, const std::vector<Result>& results, const Terminal& terminal) {
  return TextReport{settings, results, terminal}.format_report();
}

}  // namespace tactus::stress
