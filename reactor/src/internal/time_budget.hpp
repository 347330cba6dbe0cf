#pragma once

#include <cstdint>
#include <ctime>

#include <tactus/reactor/time.hpp>

#include "system_api.hpp"

namespace tactus::detail {

/// Limits the duration of one phase of an iteration, with few clock reads: none for a phase of up to 4 items, and one
/// per stride of cheap items. The time counts from the phase's first clock read, so 8 items always run.
class TimeBudget {
 public:
  /// Unlimited.
  TimeBudget() noexcept = default;
  TimeBudget(SystemApi& system_api, Duration limit) noexcept : system_api_{&system_api}, limit_{limit} {}

  /// Starts a phase. If slow items follow cheap ones, up to `max_stride` of them run before the next clock read.
  void restart(std::uint32_t max_stride) noexcept {
    max_stride_ = max_stride;
    state_ = State::unstarted;
    remaining_items_ = stride_ = min_stride;
  }

  /// Call before each item. Once it has returned false, it does so until `restart`.
  [[nodiscard]] bool try_consume() noexcept {
    if (remaining_items_ == 0 && !try_start_stride()) return false;
    --remaining_items_;
    return true;
  }

  /// Reads the clock. True if this is the phase's first clock read.
  [[nodiscard]] bool has_time_left() noexcept {
    if (limit_ == Duration::max()) return true;
    const Duration now = system_api_->read_clock(CLOCK_MONOTONIC);
    if (state_ == State::unstarted) {
      state_ = State::started;
      start_time_ = now;
      stride_start_ = {};
    }
    elapsed_ = now - start_time_;
    return elapsed_ < limit_;
  }

 private:
  enum class State : std::uint8_t { unstarted, started, exhausted };

  static constexpr std::uint32_t min_stride = 4;
  static constexpr std::uint32_t stride_growth = 4;

  [[gnu::noinline]] bool try_start_stride() noexcept {
    if (state_ == State::exhausted) return false;
    if (limit_ == Duration::max()) {
      remaining_items_ = UINT32_MAX;
      return true;
    }
    const bool has_measurement = state_ == State::started;
    if (!has_time_left()) {
      state_ = State::exhausted;
      return false;
    }
    // Aim for strides of at most an eighth of the limit, which bounds the overshoot if items cost about the same.
    const Duration stride_time = elapsed_ - stride_start_;
    if (stride_time > limit_ / 8) {
      stride_ = min_stride;
    } else if (has_measurement && stride_ < max_stride_ && stride_time * stride_growth < limit_ / 8) {
      stride_ *= stride_growth;
    }
    stride_start_ = elapsed_;
    remaining_items_ = stride_;
    return true;
  }

  std::uint32_t remaining_items_ = min_stride;  // Until the next clock read.
  std::uint32_t stride_ = min_stride;
  std::uint32_t max_stride_ = min_stride;
  State state_ = State::unstarted;
  SystemApi* system_api_ = nullptr;
  Duration limit_ = Duration::max();
  Duration start_time_{};
  Duration elapsed_{};       // As of the last clock read.
  Duration stride_start_{};  // Relative to `start_time_`.
};

}  // namespace tactus::detail
