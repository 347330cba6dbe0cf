#include <algorithm>
#include <cmath>
#include <format>

#include "driver/results.hpp"

namespace bench {
namespace {

using Line = std::vector<std::string>;

std::string format_number(double value) {
  const double size = std::abs(value);
  return std::format("{:.{}f}", value, size >= 100 || value == 0 ? 0 : size >= 10 ? 1 : size >= 1 ? 2 : 3);
}

std::size_t count_code_points(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// The columns are padded, so that the table is also readable in a terminal.
std::string format_table(std::vector<Line> lines) {
  Line rule(lines.front().size());
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < rule.size(); ++i)
      rule[i].resize(std::max(rule[i].size(), count_code_points(line[i])), '-');
  }
  lines.insert(lines.begin() + 1, rule);
  std::string text;
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < rule.size(); ++i) {
      text += "| " + line[i] + std::string(rule[i].size() - count_code_points(line[i]) + 1, ' ');
    }
    text += "|\n";
  }
  return text;
}

std::string format_cell(const Cell* cell) {
  if (cell == nullptr) return "–";
  if (cell->samples.size() == 1) return format_number(cell->compute_median());
  return std::format("{} ±{:.0f}%", format_number(cell->compute_median()), 100 * cell->compute_spread());
}

/// A column for each subject that has `role` in any of the rows.
void add_subjects(std::vector<Line>& lines, const std::vector<Row>& rows, Role role) {
  for (const Row& source : rows) {
    for (const Cell& cell : source.cells) {
      const Subject& subject = cell.subject;
      if (subject.role != role || std::count(lines[0].begin(), lines[0].end(), subject.get_label()) > 0) continue;
      lines[0].push_back(subject.get_label());
      for (std::size_t i = 0; i < rows.size(); ++i)
        lines[i + 1].push_back(format_cell(rows[i].find(subject.name, subject.backend)));
    }
  }
}

void add_ratios(std::vector<Line>& lines, const std::vector<Row>& rows) {
  if (std::none_of(rows.begin(), rows.end(), [](const Row& row) { return row.find_best_peer() != nullptr; })) return;
  for (const std::string backend : backends) {
    lines[0].push_back("ratio, " + backend);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::optional<double> ratio =
          rows[i].compute_ratio(rows[i].find("tactus", backend), rows[i].find_best_peer());
      lines[i + 1].push_back(ratio ? "**" + format_number(*ratio) + "×**" : "–");
    }
  }
}

std::vector<Line> tabulate_by_subject(const std::vector<Row>& rows) {
  std::vector<Line> lines{{"row", "unit"}};
  for (const Row& row : rows) lines.push_back({row.name, row.metric.unit});
  add_subjects(lines, rows, Role::tactus);
  add_subjects(lines, rows, Role::peer);
  add_ratios(lines, rows);
  add_subjects(lines, rows, Role::reference);
  return lines;
}

/// For rows without peers: a column for each metric, and a line for each trial and subject.
std::vector<Line> tabulate_by_metric(const std::vector<Row>& rows) {
  std::vector<Line> lines{{"trial", "subject"}};
  for (const Row& row : rows) {
    const std::size_t column = std::find(lines[0].begin(), lines[0].end(), row.metric.name) - lines[0].begin();
    if (column == lines[0].size()) lines[0].push_back(row.metric.name);
    for (const Cell& cell : row.cells) {
      const Line key{row.name.substr(0, row.name.rfind('/')), cell.subject.get_label()};
      auto line = std::find_if(lines.begin(), lines.end(),
                               [&](const Line& each) { return std::equal(key.begin(), key.end(), each.begin()); });
      if (line == lines.end()) line = lines.insert(line, key);
      line->resize(lines[0].size());
      (*line)[column] = format_cell(&cell) + " " + row.metric.unit;
    }
  }
  for (Line& line : lines) line.resize(lines[0].size());
  return lines;
}

std::string format_section(const std::vector<Row>& rows) {
  const bool has_only_tactus = std::all_of(rows.begin(), rows.end(), [](const Row& row) {
    return std::all_of(row.cells.begin(), row.cells.end(),
                       [](const Cell& cell) { return cell.subject.name == "tactus"; });
  });
  return std::format("\n## {}\n\n{}", rows.front().section,
                     format_table(has_only_tactus ? tabulate_by_metric(rows) : tabulate_by_subject(rows)));
}

std::string format_bound(const Target& target) {
  if (target.rule == Rule::each_value_at_most) return std::format("≤ {}", target.bound);
  return std::format("{}≥ {:.3g}× {}", target.rule == Rule::mean_ratio_at_least ? "geometric mean " : "", target.bound,
                     target.options.baseline.empty() ? "the best peer" : target.options.baseline);
}

std::string format_target_result(const Results& results, const Target& target, const TargetResult& result) {
  if (result.rows == 0) return "not measured";
  std::string text = std::format("{}: {}{}", result.met ? "met" : "**missed**", format_number(result.value),
                                 target.rule == Rule::each_value_at_most ? "" : "×");
  if (!result.met && result.rows > 1 && target.rule != Rule::mean_ratio_at_least) text += " in " + result.worst_row;
  const std::size_t rows = results.count_rows(target);
  return result.rows == rows ? text : std::format("{} ({} of {} rows)", text, result.rows, rows);
}

std::string format_targets(const Results& results) {
  std::vector<Line> lines{{"work", "target", backends[0], backends[1]}};
  for (const Target& target : make_targets()) {
    const TargetResult first = results.evaluate_target(target, backends[0]);
    const TargetResult second = results.evaluate_target(target, backends[1]);
    if (first.rows + second.rows == 0) continue;
    lines.push_back({target.text, format_bound(target), format_target_result(results, target, first),
                     format_target_result(results, target, second)});
  }
  return lines.size() == 1 ? "" : "\n## Targets\n\n" + format_table(lines);
}

}  // namespace

std::string to_markdown(const Results& results) {
  std::string text = std::format(
      "# Benchmarks\n\n`{}` on {}.\n\nRounds: {}, which most server rows cut into shorter ones. "
      "A figure is their median ± half the span of their middle 80%. "
      "A ratio is the median of each round's, to the best peer of its row, and above 1 is in favour of "
      "tactus.\nColumns after the ratios are references, not peers.\n",
      results.command, results.machine, results.rounds);
  if (!results.missing.empty())
    text += std::format("\nNot found, so omitted: {}.\n", join_strings(results.missing, ", "));
  for (const std::string& failure : results.failures) text += "\n**Failed:** " + failure + "\n";

  std::vector<std::vector<Row>> sections;
  for (const Row& row : results.rows) {
    if (row.cells.empty()) continue;
    if (sections.empty() || sections.back().front().section != row.section) sections.emplace_back();
    sections.back().push_back(row);
  }
  for (const std::vector<Row>& rows : sections) text += format_section(rows);
  return text + format_targets(results);
}

}  // namespace bench
