#pragma once

#include <chrono>

namespace tactus {

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;

}  // namespace tactus

// Programs write `30s` with no using-directive of their own. The standard reserves these suffixes, so none can clash.
using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)
