#pragma once

#include <tactus/reactor/delay.hpp>

namespace tactus {

struct BackoffOptions {
  /// The upper bound of the first delay.
  DurationOption first = 100ms;
  /// Each delay multiplies the upper bound by this.
  double factor = 2;
  /// The maximum of the upper bound. A value below `first` means `first`.
  DurationOption longest = 30s;
};

/// Exponential backoff, with jitter so that clients that failed together do not retry together.
/// A small value that reads no clock. One thread at a time.
class Backoff {
 public:
  Backoff() noexcept = default;

  /// Throws `std::invalid_argument` unless `first` and `longest` are positive and `factor` is at least 1.
  explicit Backoff(const BackoffOptions& options);

  /// Returns a random delay between half of the upper bound and the upper bound, which it then raises.
  [[nodiscard]] Duration next();

  /// Resets the upper bound to `first`, as after a success.
  void reset() noexcept { upper_bound_ = options_.first; }

  /// The maximum delay.
  [[nodiscard]] Duration longest() const noexcept { return options_.longest; }

 private:
  BackoffOptions options_;
  Duration upper_bound_ = options_.first;
};

}  // namespace tactus
