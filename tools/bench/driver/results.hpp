#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "driver/plan.hpp"

namespace bench {

/// One subject's samples in one row, one from each round.
struct Cell {
  Subject subject;
  std::vector<double> samples;

  [[nodiscard]] double compute_median() const;
  /// Half the distance from the 10th percentile to the 90th, as a fraction of the median.
  [[nodiscard]] double compute_spread() const;
};

struct Row {
  std::string section;
  std::string name;
  Metric metric;
  std::vector<Cell> cells;  ///< Only those with samples.

  /// Null if it was not measured. A subject that has no back end is found under any.
  [[nodiscard]] const Cell* find(const std::string& subject, const std::string& backend) const;
  [[nodiscard]] const Cell* find_best_peer() const;
  /// How many times better `subject_cell` is, as the median over the rounds. Empty if either is null, or if
  /// the metric is not comparable.
  [[nodiscard]] std::optional<double> compute_ratio(const Cell* subject_cell, const Cell* baseline_cell) const;
};

/// One back end's result for a target.
struct TargetResult {
  std::size_t rows = 0;  ///< How many of the target's rows were measured. If none, the other fields are unset.
  double value = 0;      ///< The mean, or the worst row.
  std::string worst_row{};
  bool met = false;
};

struct Results {
  std::string command;
  std::string machine;
  int rounds = 0;
  std::vector<Row> rows{};          ///< All rows. Those that were not measured have no cells.
  std::set<std::string> missing{};  ///< Programs that were not built or installed.
  std::vector<std::string> failures{};

  [[nodiscard]] TargetResult evaluate_target(const Target& target, const std::string& backend) const;
  [[nodiscard]] std::size_t count_rows(const Target& target) const;
};

[[nodiscard]] std::string to_markdown(const Results& results);
[[nodiscard]] std::string to_json(const Results& results);
[[nodiscard]] std::string to_svg(const Results& results);

}  // namespace bench
