#include <algorithm>
#include <cassert>
#include <new>
#include <utility>

#include <tactus/timers/detail/block_pool.hpp>

namespace tactus::detail {

void BlockPool::open_block() {
  assert(!has_free_slot());
  const std::uint32_t block_index = allocate_block();
  if (open_slots_ != nullptr) {
    const std::uint32_t closed_index = (open_end_ - 1) / block_size;
    Block& closed = blocks_[closed_index];
    if (--closed.countdown == 0) {
      on_countdown_end(closed_index);
    } else if (closed.is_sparse) {
      add_to_sparse_list(closed_index);
    }
  }
  open_slots_ = blocks_[block_index].slots.get();
  next_slot_index_ = block_index * block_size;
  open_end_ = next_slot_index_ + block_size;
}

std::uint32_t BlockPool::allocate_block() {
  constexpr std::size_t max_cached_blocks = 512;
  if (first_free_ == invalid_timer_index) {
    if (blocks_.size() == invalid_timer_index / block_size) throw std::bad_alloc{};
    // Freeing a block must not fail, so its entry in the cache is reserved here.
    if (cached_slots_.capacity() <= std::min(blocks_.size(), max_cached_blocks - 1)) {
      cached_slots_.reserve(std::min(2 * blocks_.size() + 1, max_cached_blocks));
    }
    blocks_.emplace_back();
    first_free_ = static_cast<std::uint32_t>(blocks_.size() - 1);
  }
  if (cached_slots_.empty()) cached_slots_.push_back(std::make_unique<Slots>());

  Block& block = blocks_[first_free_];
  assert(block.slots == nullptr && block.reference_count == 0);
  block.slots = std::move(cached_slots_.back());
  cached_slots_.pop_back();
  block.countdown = block_size + 1 - sparse_threshold;
  block.is_sparse = false;
  ++allocated_block_count_;
  return std::exchange(first_free_, block.next_free);
}

void BlockPool::on_countdown_end(std::uint32_t block_index) noexcept {
  Block& block = blocks_[block_index];
  if (!std::exchange(block.is_sparse, true)) {
    block.countdown = sparse_threshold;
    return add_to_sparse_list(block_index);
  }
  if (cached_slots_.size() < cached_slots_.capacity()) cached_slots_.push_back(std::move(block.slots));
  block.slots.reset();
  --allocated_block_count_;
  stale_reference_count_ += block.reference_count;
  reuse_if_unreferenced(block_index);
}

void BlockPool::add_to_sparse_list(std::uint32_t block_index) noexcept {
  Block& block = blocks_[block_index];
  if (!std::exchange(block.is_in_sparse_list, true)) block.next_sparse = std::exchange(first_sparse_, block_index);
}

void BlockPool::remove_reference(std::uint32_t slot_index) noexcept {
  Block& block = get_block(slot_index);
  assert(block.reference_count > 0);
  --block.reference_count;
  if (block.slots) return;
  --stale_reference_count_;
  reuse_if_unreferenced(slot_index / block_size);
}

void BlockPool::reuse_if_unreferenced(std::uint32_t block_index) noexcept {
  Block& block = blocks_[block_index];
  if (block.reference_count == 0) block.next_free = std::exchange(first_free_, block_index);
}

std::optional<std::uint32_t> BlockPool::find_sparse_block() noexcept {
  while (first_sparse_ != invalid_timer_index) {
    Block& block = blocks_[first_sparse_];
    if (block.slots && block.is_sparse && block.slots.get() != open_slots_) {
      return first_sparse_ * block_size;
    }
    // A block stays in the list when it is freed or reused. The open block is added again when it closes.
    block.is_in_sparse_list = false;
    first_sparse_ = block.next_sparse;
  }
  return std::nullopt;
}

TimerNode* BlockPool::find_next_node(std::uint32_t& slot_index) const noexcept {
  for (; slot_index / block_size < blocks_.size(); ++slot_index) {
    if (!is_allocated(slot_index)) {
      slot_index |= block_size - 1;
    } else if (TimerNode* node = get_slot(slot_index)) {
      return node;
    }
  }
  return nullptr;
}

}  // namespace tactus::detail
