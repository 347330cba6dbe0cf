#include <tactus/timers/detail/ticker.hpp>

namespace tactus::detail {
namespace {

/// Nanoseconds with 32 fractional bits.
__extension__ using FixedPoint = __int128;
constexpr FixedPoint nanosecond = FixedPoint{1} << 32U;

}  // namespace

Ticker::Ticker(Period period, const EveryOptions& options) noexcept
    : period_{period},
      max_catch_up_{options.missed == MissedTicks::catch_up ? options.max_catch_up : 0},
      policy_{options.missed} {}

Duration Ticker::change_period(Period period, Duration time) noexcept {
  period_ = period;
  rounding_ = 0;
  return add_periods(time, 1);
}

Ticker::Step Ticker::advance(Duration deadline, Duration now) noexcept {
  const std::uint64_t late_periods = count_periods(saturating_subtract(now, deadline));
  const std::uint64_t missed = late_periods > max_catch_up_ ? late_periods - max_catch_up_ : 0;
  if (missed > 0 && policy_ == MissedTicks::delay) {
    rounding_ = 0;
    return {deadline, add_periods(now, 1), ++index_, missed};
  }
  index_ += missed + 1;
  const Duration scheduled = add_periods(deadline, missed);
  return {scheduled, add_periods(scheduled, 1), index_, missed};
}

Duration Ticker::add_periods(Duration deadline, std::uint64_t period_count) noexcept {
  const FixedPoint exact = deadline.count() * nanosecond - rounding_ +
                           period_count * (period_.whole().count() * nanosecond + period_.fraction());
  const FixedPoint rounded = (exact + nanosecond - 1) >> 32U;
  rounding_ = static_cast<std::uint32_t>(rounded * nanosecond - exact);
  return rounded > Duration::max().count() ? Duration::max() : Duration{static_cast<Duration::rep>(rounded)};
}

std::uint64_t Ticker::count_periods(Duration lateness) const noexcept {
  if (lateness < period_.whole()) return 0;
  return static_cast<std::uint64_t>((lateness.count() * nanosecond + rounding_) /
                                    (period_.whole().count() * nanosecond + period_.fraction()));
}

}  // namespace tactus::detail
