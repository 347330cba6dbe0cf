#pragma once

#include <chrono>
#include <ratio>
#include <type_traits>

#include <tactus/reactor/time.hpp>

namespace tactus {
namespace detail {

/// Throws `std::invalid_argument` for NaN.
Duration round_up(long double nanoseconds);

template <class Rep, class Ratio>
constexpr long double to_nanoseconds(std::chrono::duration<Rep, Ratio> span) {
  // A double is scaled as a double. Widened first, 0.1 s would be slightly over 100 ms.
  using Real = std::conditional_t<std::is_floating_point_v<Rep>, std::common_type_t<Rep, double>, long double>;
  return std::chrono::duration<Real, std::nano>{span}.count();
}

}  // namespace detail

/// A delay parameter, converted from any `std::chrono` duration: whole nanoseconds, rounded up and saturating.
/// NaN throws `std::invalid_argument`.
class Delay {
 public:
  template <class Rep, class Ratio>
  constexpr Delay(std::chrono::duration<Rep, Ratio> span) {
    using Scale = std::ratio_divide<Ratio, std::nano>;
    if constexpr (std::is_integral_v<Rep> && Scale::den == 1) {
      Duration::rep count = 0;
      const bool overflow = __builtin_mul_overflow(span.count(), Scale::num, &count);
      value_ = !overflow ? Duration{count} : span.count() > 0 ? Duration::max() : Duration::min();
    } else {
      value_ = detail::round_up(detail::to_nanoseconds(span));
    }
  }

  [[nodiscard]] constexpr Duration get() const noexcept { return value_; }

 private:
  Duration value_{};
};

/// A `Duration` in an options struct. It also takes any other `std::chrono` duration, such as `n * 1.5s`, which it
/// converts as `Delay` does.
struct DurationOption : Duration {
  constexpr DurationOption() noexcept : Duration{} {}

  template <class Rep, class Ratio>
  constexpr DurationOption(std::chrono::duration<Rep, Ratio> span) : Duration{Delay{span}.get()} {}
};

}  // namespace tactus

template <>
struct std::formatter<tactus::DurationOption> : std::formatter<tactus::Duration> {};
