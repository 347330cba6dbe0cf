#pragma once

#include <atomic>

#include "report/progress_line.hpp"
#include "report/result.hpp"

namespace tactus::stress {

/// Runs the load once on `backend`, and stops early if `interrupted` is set. Throws if the load cannot be run.
[[nodiscard]] Result run_load(const Settings& settings, Backend backend, const ProgressLine& progress,
                              const std::atomic<bool>& interrupted);

}  // namespace tactus::stress
