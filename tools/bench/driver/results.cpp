#include "driver/results.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/measurement.hpp"

namespace bench {
namespace {

std::optional<double> evaluate_row(const std::vector<Row>& rows, const Target& target, const Row& row,
                                   const std::string& backend) {
  const TargetOptions& options = target.options;
  const Cell* subject_cell = row.find(options.subject, backend);
  if (subject_cell == nullptr) return {};
  // A bound of zero is a guarantee, so it applies to the worst round.
  if (target.bound == 0) return compute_quantile(subject_cell->samples, 1);
  if (target.rule == Rule::each_value_at_most) return subject_cell->compute_median();
  if (options.baseline.empty()) return row.compute_ratio(subject_cell, row.find_best_peer());
  const auto baseline_row =
      std::ranges::find(rows, options.baseline_row.empty() ? row.name : options.baseline_row, &Row::name);
  if (baseline_row == rows.end()) return {};
  const std::string& baseline_backend = options.baseline_backend.empty() ? backend : options.baseline_backend;
  return row.compute_ratio(subject_cell, baseline_row->find(options.baseline, baseline_backend));
}

}  // namespace

double Cell::compute_median() const { return bench::compute_median(samples); }

double Cell::compute_spread() const {
  return compute_median() == 0
             ? 0
             : (compute_quantile(samples, 0.9) - compute_quantile(samples, 0.1)) / 2 / std::abs(compute_median());
}

const Cell* Row::find(const std::string& subject, const std::string& backend) const {
  const auto found = std::find_if(cells.begin(), cells.end(), [&](const Cell& cell) {
    return cell.subject.name == subject && (cell.subject.backend.empty() || cell.subject.backend == backend);
  });
  return found == cells.end() ? nullptr : &*found;
}

const Cell* Row::find_best_peer() const {
  const Cell* best = nullptr;
  if (metric.better == Better::neither) return best;
  for (const Cell& cell : cells) {
    if (cell.subject.role == Role::peer && (best == nullptr || compute_ratio(&cell, best) > 1)) best = &cell;
  }
  return best;
}

std::optional<double> Row::compute_ratio(const Cell* subject_cell, const Cell* baseline_cell) const {
  if (subject_cell == nullptr || baseline_cell == nullptr || metric.better == Better::neither) return {};
  if (subject_cell->compute_median() <= 0 || baseline_cell->compute_median() <= 0) return {};
  if (metric.better == Better::higher) std::swap(subject_cell, baseline_cell);
  // Samples of one round were taken close together, so the machine's drift cancels in their ratio.
  std::vector<double> ratios;
  for (std::size_t round = 0; round < subject_cell->samples.size(); ++round) {
    if (subject_cell->samples[round] > 0)
      ratios.push_back(baseline_cell->samples.at(round) / subject_cell->samples[round]);
  }
  return compute_median(ratios);
}

TargetResult Results::evaluate_target(const Target& target, const std::string& backend) const {
  const bool at_most = target.rule == Rule::each_value_at_most;
  TargetResult result;
  double sum_of_logs = 0;
  for (const Row& row : rows) {
    const std::optional<double> value =
        matches_any(target.rows, row.name) ? evaluate_row(rows, target, row, backend) : std::nullopt;
    if (!value) continue;
    sum_of_logs += std::log(*value);
    if (result.rows++ == 0 || (at_most ? *value > result.value : *value < result.value)) {
      result.value = *value;
      result.worst_row = row.name;
    }
  }
  if (result.rows == 0) return result;
  if (target.rule == Rule::mean_ratio_at_least) result.value = std::exp(sum_of_logs / result.rows);
  result.met = at_most ? result.value <= target.bound : result.value >= target.bound;
  return result;
}

std::size_t Results::count_rows(const Target& target) const {
  return std::count_if(rows.begin(), rows.end(), [&](const Row& row) { return matches_any(target.rows, row.name); });
}

}  // namespace bench
