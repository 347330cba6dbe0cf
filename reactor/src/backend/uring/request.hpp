#pragma once

#include <bit>
#include <cstdint>

#include "slot_table.hpp"

namespace tactus::detail {

/// One operation on one slot, packed into the `user_data` of a ring entry.
struct Request {
  // These values of `user_data` are not requests: no operation has the number zero.
  static constexpr std::uint64_t cancel_tag = 0;
  static constexpr std::uint64_t epoll_tag = 1;

  [[nodiscard]] std::uint64_t pack() const noexcept {
    const std::uint64_t number = std::countr_zero(bit(operation)) + 1;
    return std::uint64_t{id.generation} << 32U | number << SlotTable::index_bits | id.index;
  }

  static Request unpack(std::uint64_t user_data) noexcept {
    const auto low_bits = static_cast<std::uint32_t>(user_data);
    return {{low_bits & ((1U << SlotTable::index_bits) - 1), static_cast<std::uint32_t>(user_data >> 32U)},
            static_cast<Operation>(1U << (low_bits >> SlotTable::index_bits) >> 1U)};
  }

  SlotId id;
  Operation operation;
};

}  // namespace tactus::detail
