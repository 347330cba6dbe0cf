#pragma once

#include <array>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "harness/process.hpp"

namespace bench {

inline constexpr std::array<const char*, 2> backends{"io_uring", "epoll"};

enum class Role {
  tactus,
  peer,       ///< An alternative to tactus. Ratios are to the best of these.
  reference,  ///< A bare system-call loop or a textbook design, shown separately.
};

// In commands, `{directory}` stands for the driver's directory, `{port}` for the server's port and `{upstream}` for
// that of the server behind it. A program is a path, or a name to search for in PATH.

struct Subject {
  std::string name;
  Role role;
  Command command;        ///< A program, and the settings that make it this subject.
  std::string backend{};  ///< For tactus.
  Command environment{};

  [[nodiscard]] std::string get_label() const { return backend.empty() ? name : name + " " + backend; }
};

enum class Better { lower, higher, neither };

struct Metric {
  std::string name;
  std::string unit;
  Better better = Better::lower;
};

/// One workload at one size. Each subject runs it once a round, and each metric is a row named `name/metric`.
struct Trial {
  std::string section;
  std::string name;
  Command job;  ///< The workload and its settings, if the subjects are this directory's programs.
  std::vector<Subject> subjects;
  std::vector<Metric> metrics;
  bool is_slow = false;         ///< Omitted from a quick run.
  Command load{};               ///< If the subjects are servers: the load generator's job, which reports the metrics.
  bool upstream = false;        ///< Whether the subjects need an echo server behind them.
  int slices = 1;               ///< Each round is split into this many, so that the subjects alternate more often.
  std::string tool{};           ///< An installed program that the load generator needs.
  bool server_reports = false;  ///< Whether the server reports the metrics and exits, after the load has ended.
};

enum class Rule {
  each_ratio_at_least,
  mean_ratio_at_least,  ///< The geometric mean.
  each_value_at_most,
};

struct TargetOptions {
  std::string subject = "tactus";
  std::string baseline{};          ///< The subject to compare with. By default, the best peer of each row.
  std::string baseline_backend{};  ///< By default, that of the subject.
  std::string baseline_row{};      ///< By default, that of the subject.
  bool is_headline = false;        ///< Whether the chart shows it.
};

/// A bound that tactus should meet on each back end. A ratio above 1 means that tactus is better.
struct Target {
  std::string text;
  std::vector<std::string> rows;  ///< Shell patterns.
  Rule rule;
  double bound;
  TargetOptions options{};
};

[[nodiscard]] std::vector<Trial> make_trials(bool quick);
[[nodiscard]] std::vector<Target> make_targets();

/// Whether the whole of `name` matches one of the shell patterns, in any letter case.
[[nodiscard]] bool matches_any(const std::vector<std::string>& patterns, const std::string& name);

[[nodiscard]] std::string join_strings(const auto& strings, std::string_view separator) {
  return strings | std::views::join_with(separator) | std::ranges::to<std::string>();
}

}  // namespace bench
