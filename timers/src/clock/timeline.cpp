#include <tactus/reactor/time_source.hpp>
#include <tactus/timers/detail/timeline.hpp>

#include "clock/clock_id.hpp"
#include "system_api.hpp"

namespace tactus::detail {

void Timeline::pause() noexcept {
  paused_at_ = now();
  is_kernel_monotonic_ = false;
}

void Timeline::resume() noexcept {
  total_paused_ = get_pause_offset();
  paused_at_.reset();
}

Duration Timeline::convert_reading(Clock clock, Duration reading) noexcept {
  return reading == never ? never : saturating_add(reading, measure_skew(clock));
}

Duration Timeline::from_clock(Clock clock, Duration reading) noexcept {
  return reading == never ? never : saturating_subtract(convert_reading(clock, reading), get_pause_offset());
}

Duration Timeline::convert_to_monotonic(Duration time) noexcept {
  if (time == never) return never;
  return saturating_subtract(saturating_add(time, get_pause_offset()), measure_skew(Clock::monotonic));
}

Duration Timeline::get_adjusted_time() const noexcept {
  return paused_at_ ? *paused_at_ : read_clock() - total_paused_;
}

/// How far the group's clock is ahead of its timeline.
Duration Timeline::get_pause_offset() const noexcept { return paused_at_ ? read_clock() - *paused_at_ : total_paused_; }

/// An upper bound on how far the group's clock is ahead of `other`.
Duration Timeline::measure_skew(Clock other) noexcept {
  if (other == clock_) return Duration::zero();
  const Duration before = read_clock();
  const Duration reading = read_clock(other);
  const Duration after = read_clock();

  // Only a clock step or a suspend changes the skew, but no two measurements agree. Reusing the last value while it is
  // consistent with this measurement keeps equal deadlines equal.
  const Duration tolerance = time_source_ != nullptr ? 0us : 10us;
  Duration& skew = other == Clock::wall ? wall_skew_ : monotonic_skew_;
  if (skew < before - reading || skew > after - reading + tolerance) skew = after - reading;
  return skew;
}

Duration Timeline::read_clock(Clock clock) const noexcept {
  const clockid_t id = to_clock_id(clock);
  return time_source_ != nullptr ? time_source_->read_clock(id) : system_api_->read_clock(id);
}

}  // namespace tactus::detail
