#pragma once

#include <ctime>
#include <optional>

#include <tactus/timers/duration.hpp>
#include <tactus/timers/options.hpp>

namespace tactus {

class TimeSource;

namespace detail {

class SystemApi;

/// The time in which a group's deadlines are stored: its clock, minus the time that the group has spent paused.
class Timeline {
 public:
  /// Reads `time_source`, or if that is null the clocks of `system_api`.
  Timeline(Clock clock, const TimeSource* time_source, SystemApi& system_api) noexcept
      : time_source_{time_source},
        system_api_{&system_api},
        clock_{clock},
        is_kernel_monotonic_{clock == Clock::monotonic && time_source == nullptr} {}

  [[nodiscard]] Duration now() const noexcept {
    if (!is_kernel_monotonic_) return get_adjusted_time();
    // Every timer start reads the clock, so the usual case avoids the indirect call through `SystemApi`.
    timespec time{};
    ::clock_gettime(CLOCK_MONOTONIC, &time);
    return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
  }

  // Conversions never give an earlier time. Unless the timeline is paused, equal arguments give equal results.

  /// Converts a reading of any clock to this timeline.
  Duration from_clock(Clock clock, Duration reading) noexcept;

  /// Converts a reading of any clock to the reading of the group's clock at the same instant.
  Duration convert_reading(Clock clock, Duration reading) noexcept;

  TimePoint to_steady(Duration time) noexcept {
    return TimePoint{is_kernel_monotonic_ ? time : convert_to_monotonic(time)};
  }

  /// The reading of the group's clock at which `time` is reached, if there is no further pause.
  [[nodiscard]] Duration to_clock(Duration time) const noexcept { return saturating_add(time, total_paused_); }

  [[nodiscard]] Clock get_clock() const noexcept { return clock_; }
  [[nodiscard]] Duration read_clock() const noexcept { return read_clock(clock_); }

  /// Whether it equals the kernel's monotonic clock, so that no conversion is needed.
  [[nodiscard]] bool is_kernel_monotonic() const noexcept { return is_kernel_monotonic_; }

  [[nodiscard]] bool is_paused() const noexcept { return paused_at_.has_value(); }
  void pause() noexcept;
  void resume() noexcept;

 private:
  [[nodiscard]] Duration read_clock(Clock clock) const noexcept;
  [[nodiscard]] Duration get_adjusted_time() const noexcept;
  Duration convert_to_monotonic(Duration time) noexcept;
  [[nodiscard]] Duration get_pause_offset() const noexcept;
  Duration measure_skew(Clock other) noexcept;

  const TimeSource* time_source_;
  SystemApi* system_api_;
  Clock clock_;
  bool is_kernel_monotonic_;
  Duration total_paused_{};
  std::optional<Duration> paused_at_;
  Duration monotonic_skew_ = Duration::min();
  Duration wall_skew_ = Duration::min();
};

}  // namespace detail
}  // namespace tactus
