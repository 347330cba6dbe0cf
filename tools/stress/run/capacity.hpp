#pragma once

#include "settings.hpp"

namespace tactus::stress {

/// An upper bound on the descriptors that are open during a run, including those that are open now.
[[nodiscard]] double estimate_descriptors(const Settings& settings);

/// Raises the soft descriptor limit to the hard limit. Throws `std::runtime_error`, with the limit and a remedy, if
/// the load needs more memory or descriptors than are available.
void require_capacity(const Settings& settings);

}  // namespace tactus::stress
