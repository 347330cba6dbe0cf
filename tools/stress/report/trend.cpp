#include "report/trend.hpp"

#include <algorithm>

namespace tactus::stress {

std::optional<Trend> compute_trend(std::vector<std::uint64_t> samples, std::uint64_t tolerance) {
  const auto quarter = std::ssize(samples) / 4;
  if (quarter < 3) return std::nullopt;
  const std::uint64_t initial_peak = *std::max_element(samples.begin(), samples.begin() + 2 * quarter);
  const auto median = samples.end() - quarter + quarter / 2;
  std::nth_element(samples.end() - quarter, median, samples.end());
  return Trend{initial_peak, *median, *median <= initial_peak + initial_peak / 50 + tolerance};
}

}  // namespace tactus::stress
