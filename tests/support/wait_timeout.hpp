#pragma once

#include <chrono>

namespace tactus::test {

/// The real time after which a test stops waiting for a condition. Only a hang reaches it, even on a loaded machine.
inline constexpr std::chrono::seconds wait_timeout{20};

}  // namespace tactus::test
