#pragma once

#include <cstddef>
#include <span>

#include <tactus/timers/detail/timer_node.hpp>

namespace tactus::detail {

constexpr std::size_t max_run_length = 256;

/// Sorts up to `max_run_length` slots by deadline and sequence, with the empty ones last. Returns how many are in use.
std::size_t sort_slots(std::span<TimerNode*> slots) noexcept;

}  // namespace tactus::detail
