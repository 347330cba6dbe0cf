#pragma once

#include <cstdint>
#include <vector>

#include <tactus/reactor/time.hpp>

namespace tactus {

/// Counts delays from a nanosecond to centuries, in buckets at most 1/32 of their value wide. It takes 15 KiB.
class LatenessHistogram {
 public:
  LatenessHistogram();

  /// O(1). A negative value counts as zero.
  void record(Duration lateness) noexcept;
  void merge(const LatenessHistogram& other) noexcept;

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
  [[nodiscard]] Duration max() const noexcept { return max_; }

  /// The value that `percent` of the samples do not exceed, rounded up to the upper bound of its bucket. Zero if empty.
  [[nodiscard]] Duration percentile(double percent) const noexcept;

  /// How many samples lie in the buckets up to and including that of `lateness`.
  [[nodiscard]] std::uint64_t count_up_to(Duration lateness) const noexcept;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  Duration max_{};
};

}  // namespace tactus
