#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <numeric>

#include <tactus/timers/lateness_histogram.hpp>

namespace tactus {
namespace {

// A value's bucket is given by its highest set bit and the five bits after that.
constexpr unsigned mantissa_bits = 5;

std::size_t get_bucket_index(Duration lateness) {
  const auto value = static_cast<std::uint64_t>(std::max(lateness, Duration::zero()).count());
  const auto shift = static_cast<std::size_t>(std::bit_width(value >> (mantissa_bits + 1)));
  return (shift << mantissa_bits) + (value >> shift);
}

Duration get_bucket_max(std::size_t bucket) {
  const std::size_t shift = std::max<std::size_t>(bucket >> mantissa_bits, 1) - 1;
  return Duration{((bucket - (shift << mantissa_bits) + 1) << shift) - 1};
}

}  // namespace

LatenessHistogram::LatenessHistogram() : buckets_(get_bucket_index(Duration::max()) + 1) {}

void LatenessHistogram::record(Duration lateness) noexcept {
  ++buckets_[get_bucket_index(lateness)];
  ++count_;
  max_ = std::max(max_, lateness);
}

void LatenessHistogram::merge(const LatenessHistogram& other) noexcept {
  for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  max_ = std::max(max_, other.max_);
}

Duration LatenessHistogram::percentile(double percent) const noexcept {
  const double rank = std::max(std::ceil(percent * static_cast<double>(count_) / 100), 1.0);
  std::uint64_t cumulative_count = 0;
  for (std::size_t i = 0; i < buckets_.size(); ++i) {
    cumulative_count += buckets_[i];
    if (static_cast<double>(cumulative_count) >= rank) return std::min(get_bucket_max(i), max_);
  }
  return max_;
}

std::uint64_t LatenessHistogram::count_up_to(Duration lateness) const noexcept {
  const auto end = buckets_.begin() + static_cast<std::ptrdiff_t>(get_bucket_index(lateness)) + 1;
  return std::accumulate(buckets_.begin(), end, std::uint64_t{0});
}

}  // namespace tactus
