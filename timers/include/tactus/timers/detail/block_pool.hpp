#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tactus/timers/detail/timer_node.hpp>

namespace tactus::detail {

/// The memory of a `TimerHeap`: slots that point to nodes, in blocks that are filled once, in order, and freed when
/// their last slot is cleared. It knows nothing of deadlines. A block is identified by the index of any of its slots.
class BlockPool {
 public:
  static constexpr std::uint32_t block_size = 256;

  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;

  [[nodiscard]] bool has_free_slot() const noexcept { return next_slot_index_ != open_end_; }

  /// The slot that `append` fills next.
  [[nodiscard]] std::uint32_t get_next_slot_index() const noexcept { return next_slot_index_; }

  /// Closes the open block, which must be full, and opens an empty one. If it throws, nothing has changed.
  void open_block();

  /// Stores `node` in the next slot, which must be free, and sets its `slot_index`.
  void append(TimerNode& node) noexcept {
    const std::uint32_t slot_index = next_slot_index_++;
    node.slot_index = slot_index;
    (*open_slots_)[slot_index % block_size] = &node;
  }

  /// Frees the block if this was its last node.
  void clear_slot(std::uint32_t slot_index) noexcept {
    get_slot(slot_index) = nullptr;
    if (--get_block(slot_index).countdown == 0) [[unlikely]]
      on_countdown_end(slot_index / block_size);
  }

  /// The block must be allocated.
  [[nodiscard]] TimerNode*& get_slot(std::uint32_t slot_index) const noexcept {
    return (*blocks_[slot_index / block_size].slots)[slot_index % block_size];
  }

  [[nodiscard]] bool is_allocated(std::uint32_t slot_index) const noexcept {
    return blocks_[slot_index / block_size].slots != nullptr;
  }

  /// A freed block's indices are not reused while it has a reference, so `is_allocated` stays false for its holder.
  void add_reference(std::uint32_t slot_index) noexcept { ++get_block(slot_index).reference_count; }
  void remove_reference(std::uint32_t slot_index) noexcept;

  /// The number of references to freed blocks.
  [[nodiscard]] std::size_t get_stale_reference_count() const noexcept { return stale_reference_count_; }

  /// The first slot of a closed block that is at most a quarter full.
  [[nodiscard]] std::optional<std::uint32_t> find_sparse_block() noexcept;

  /// The first node at or after `slot_index`, which it advances to that node's slot. Null if there is none.
  [[nodiscard]] TimerNode* find_next_node(std::uint32_t& slot_index) const noexcept;

  /// The number of allocated slots, used or not.
  [[nodiscard]] std::size_t get_capacity() const noexcept { return allocated_block_count_ * block_size; }

  /// Describes the first violated invariant. `references` has a slot index for each reference. For tests; O(capacity).
  [[nodiscard]] std::expected<void, std::string> check_invariants(std::span<const std::uint32_t> references) const;

 private:
  static constexpr std::uint16_t sparse_threshold = block_size / 4;

  using Slots = std::array<TimerNode*, block_size>;

  struct Block {
    std::unique_ptr<Slots> slots;  // Null once it is freed.
    std::uint32_t next_free = invalid_timer_index;
    std::uint32_t next_sparse = invalid_timer_index;
    // How many more slots must be cleared until it is sparse, or if it is, empty. One decrement detects both. While it
    // is open, its unfilled slots count as used, plus one.
    std::uint16_t countdown = 0;
    std::uint16_t reference_count = 0;
    bool is_sparse = false;
    bool is_in_sparse_list = false;
  };

  Block& get_block(std::uint32_t slot_index) noexcept { return blocks_[slot_index / block_size]; }

  std::uint32_t allocate_block();
  void on_countdown_end(std::uint32_t block_index) noexcept;
  void add_to_sparse_list(std::uint32_t block_index) noexcept;
  void reuse_if_unreferenced(std::uint32_t block_index) noexcept;

  Slots* open_slots_ = nullptr;
  std::uint32_t next_slot_index_ = 0;
  std::uint32_t open_end_ = 0;  // One past the open block's last slot.
  std::vector<Block> blocks_;

  std::vector<std::unique_ptr<Slots>> cached_slots_;
  std::size_t allocated_block_count_ = 0;
  std::size_t stale_reference_count_ = 0;
  std::uint32_t first_free_ = invalid_timer_index;
  std::uint32_t first_sparse_ = invalid_timer_index;
};

}  // namespace tactus::detail
