#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace tactus::stress {

/// Whether a quantity that a soak samples at regular intervals has grown.
struct Trend {
  std::uint64_t initial_peak;  ///< The maximum of the first half, during which pools and buffers fill.
  std::uint64_t final_median;  ///< The median of the last quarter, which a short burst does not change.
  bool flat;
};

/// The trend is flat if it grows by at most 2% plus `tolerance`. Empty if there are fewer than 12 samples.
[[nodiscard]] std::optional<Trend> compute_trend(std::vector<std::uint64_t> samples, std::uint64_t tolerance);

}  // namespace tactus::stress
