#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include <tactus/reactor/delay.hpp>

namespace tactus {

/// A timeout that never expires.
inline constexpr Duration never = Duration::max();

namespace detail {

constexpr Duration saturating_add(Duration a, Duration b) noexcept {
  Duration::rep sum = 0;
  if (__builtin_add_overflow(a.count(), b.count(), &sum)) return b.count() < 0 ? Duration::min() : Duration::max();
  return Duration{sum};
}

constexpr Duration saturating_subtract(Duration a, Duration b) noexcept {
  Duration::rep difference = 0;
  if (__builtin_sub_overflow(a.count(), b.count(), &difference))
    return b.count() > 0 ? Duration::min() : Duration::max();
  return Duration{difference};
}

}  // namespace detail

/// A period parameter, converted from any `std::chrono` duration. It keeps fractions of a nanosecond, so that
/// sixty periods of 1/60 s make one second. Throws `std::invalid_argument` unless it is positive.
class Period {
 public:
  template <class Rep, class Ratio>
  Period(std::chrono::duration<Rep, Ratio> span)
      : Period{detail::to_nanoseconds(span), std::is_floating_point_v<Rep>
                                                 ? std::numeric_limits<double>::epsilon()
                                                 : std::numeric_limits<long double>::epsilon()} {}

  [[nodiscard]] Duration whole() const noexcept { return whole_; }

  /// The remainder, in units of 2^-32 ns.
  [[nodiscard]] std::uint32_t fraction() const noexcept { return fraction_; }

  friend bool operator==(Period, Period) noexcept = default;

 private:
  Period(long double nanoseconds, long double precision);

  Duration whole_{};
  std::uint32_t fraction_ = 0;
};

/// Parses a duration such as `30s`, `1.5 s`, `500ms`, `250us`, `2 minutes`, `1h30m`, `0`, `never`.
/// Throws `std::invalid_argument`, naming the cause, for anything else, a negative one or over 292 years.
[[nodiscard]] Duration parse_duration(std::string_view text);

}  // namespace tactus
