#pragma once

#include <ctime>

#include <tactus/timers/options.hpp>

namespace tactus::detail {

constexpr clockid_t to_clock_id(Clock clock) noexcept {
  return clock == Clock::wall ? CLOCK_REALTIME : clock == Clock::boot ? CLOCK_BOOTTIME : CLOCK_MONOTONIC;
}

}  // namespace tactus::detail
