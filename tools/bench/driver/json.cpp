#include <nlohmann/json.hpp>

#include "driver/results.hpp"

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

Json to_json_object(const Row& row) {
  Json json{{"name", row.name}, {"unit", row.metric.unit}};
  if (row.metric.better != Better::neither) json["better"] = row.metric.better == Better::lower ? "lower" : "higher";
  const Cell* best = row.find_best_peer();
  if (best != nullptr) json["best_peer"] = best->subject.get_label();
  for (const Cell& cell : row.cells) {
    const Role role = cell.subject.role;
    Json& entry = json["subjects"][cell.subject.get_label()];
    entry = {{"role", role == Role::tactus ? "tactus"
                      : role == Role::peer ? "peer"
                                           : "reference"},
             {"median", cell.compute_median()},
             {"spread", cell.compute_spread()},
             {"samples", cell.samples}};
    if (const std::optional<double> ratio = row.compute_ratio(&cell, best)) entry["ratio"] = *ratio;
  }
  return json;
}

Json to_json_object(const Results& results, const Target& target) {
  Json json{{"name", target.text},
            {target.rule == Rule::each_value_at_most ? "at_most" : "at_least", target.bound},
            {"rows", results.count_rows(target)}};
  for (const std::string backend : backends) {
    const TargetResult result = results.evaluate_target(target, backend);
    json[backend] = result.rows == 0 ? Json{}
                                     : Json{{"met", result.met},
                                            {"reached", result.value},
                                            {"rows_measured", result.rows},
                                            {"worst_row", result.worst_row}};
  }
  return json;
}

}  // namespace

std::string to_json(const Results& results) {
  Json json{{"command", results.command}, {"machine", results.machine},   {"rounds", results.rounds},
            {"missing", results.missing}, {"failures", results.failures}, {"rows", Json::array()}};
  for (const Row& row : results.rows) {
    if (!row.cells.empty()) json["rows"].push_back(to_json_object(row));
  }
  for (const Target& target : make_targets()) json["targets"].push_back(to_json_object(results, target));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace bench
