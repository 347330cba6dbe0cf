#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include <tactus/reactor/time.hpp>

namespace tactus::detail {

inline constexpr std::uint32_t invalid_timer_index = UINT32_MAX;

/// The part of a timer that the heap orders: by deadline, then by sequence.
struct TimerNode {
  /// The size of the `Timer` that begins with this node, for prefetching.
  static constexpr std::size_t timer_size = 56;

  static constexpr unsigned token_index_bits = 26;

  /// One word, so that moving a timer copies all of them at once.
  struct Flags {
    bool is_postponed : 1 = false;  ///< Its run may still be ordered by an earlier deadline.
    bool is_running : 1 = false;
    bool has_token : 1 = false;  ///< Only while it is pending.
    bool is_detached : 1 = false;
    bool is_periodic : 1 = false;
    bool stops_on_error : 1 = false;
    std::uint32_t token_index : token_index_bits = 0;  ///< In the core's `TokenTable`.
  };

  Duration deadline{};
  std::uint64_t sequence = 0;
  std::uint32_t slot_index = invalid_timer_index;  ///< The slot that points here, while the timer is pending.
  Flags flags;

  [[nodiscard]] bool is_pending() const noexcept { return slot_index != invalid_timer_index; }

  /// One masked test. GCC does not merge the tests of two bit-fields.
  [[nodiscard]] bool is_running_or_has_token() const noexcept {
    const auto mask = std::bit_cast<std::uint32_t>(Flags{.is_running = true, .has_token = true});
    return (std::bit_cast<std::uint32_t>(flags) & mask) != 0;
  }
};

}  // namespace tactus::detail
