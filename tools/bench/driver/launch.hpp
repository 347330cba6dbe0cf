#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "driver/plan.hpp"

namespace bench {

using Metrics = std::map<std::string, double>;

/// The name of a program that this run needs, and that is neither built nor installed.
[[nodiscard]] std::optional<std::string> find_missing_program(const Trial& trial, const Subject& subject);

/// Runs one subject once, with its load generator, and returns all of the trial's metrics or throws.
[[nodiscard]] Metrics launch(const Trial& trial, const Subject& subject, std::chrono::milliseconds time, bool verbose);

}  // namespace bench
