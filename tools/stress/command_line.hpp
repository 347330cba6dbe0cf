#pragma once

#include <optional>

#include "settings.hpp"

namespace tactus::stress {

/// Returns nothing after printing the help or the version. Throws `std::invalid_argument`, naming any invalid flag.
[[nodiscard]] std::optional<Settings> parse_command_line(int argc, const char* const* argv);

}  // namespace tactus::stress
