#include <cmath>
#include <stdexcept>

#include <tactus/reactor/delay.hpp>

namespace tactus {

Duration detail::round_up(long double nanoseconds) {
  constexpr long double overflow_threshold = 0x1p63L;
  if (std::isnan(nanoseconds)) throw std::invalid_argument{"a duration is NaN"};
  const long double whole = std::ceil(nanoseconds);
  if (whole >= overflow_threshold) return Duration::max();
  return whole <= -overflow_threshold ? Duration::min() : Duration{static_cast<Duration::rep>(whole)};
}

}  // namespace tactus
