// Exhaustive consistency checks of the heap and its pool, which the randomized tests call after each step.

#include <format>
#include <span>
#include <vector>

#include <tactus/timers/detail/timer_heap.hpp>

#include "heap/min_heap.hpp"

namespace tactus::detail {
namespace {

template <class... Args>
std::unexpected<std::string> make_violation(std::format_string<Args...> format, Args&&... args) {
  return std::unexpected{std::format(format, std::forward<Args>(args)...)};
}

}  // namespace

std::expected<void, std::string> BlockPool::check_invariants(std::span<const std::uint32_t> references) const {
  std::vector<std::size_t> reference_counts(blocks_.size());
  for (const std::uint32_t slot_index : references) ++reference_counts.at(slot_index / block_size);
  std::vector<bool> is_free(blocks_.size());
  for (std::uint32_t index = first_free_; index != invalid_timer_index; index = blocks_[index].next_free) {
    if (is_free.at(index)) return make_violation("block {} is in the free list twice", index);
    is_free[index] = true;
  }

  std::size_t allocated_count = 0;
  std::size_t stale_count = 0;
  for (std::uint32_t index = 0; index < blocks_.size(); ++index) {
    const Block& block = blocks_[index];
    if (block.reference_count != reference_counts[index]) {
      return make_violation("block {} has reference_count {}, expected {}", index, block.reference_count,
                            reference_counts[index]);
    }
    if (is_free[index] != (!block.slots && block.reference_count == 0)) {
      return make_violation("block {} must be in the free list exactly if it is freed and unreferenced", index);
    }
    if (!block.slots) {
      stale_count += block.reference_count;
      continue;
    }
    ++allocated_count;
    const bool is_open = block.slots.get() == open_slots_;
    std::size_t live_count = is_open ? open_end_ - next_slot_index_ + 1 : 0;
    for (const TimerNode* node : *block.slots) live_count += node != nullptr ? 1 : 0;
    const std::size_t recorded_count = block.countdown + (block.is_sparse ? 0U : sparse_threshold);
    if (recorded_count != live_count || block.countdown == 0) {
      return make_violation("allocated block {} records {} used slots, counted {}", index, recorded_count, live_count);
    }
    if (!is_open && live_count <= sparse_threshold && !block.is_in_sparse_list) {
      return make_violation("block {} has {} nodes but is not in the sparse list", index, live_count);
    }
  }
  if (allocated_count != allocated_block_count_ || stale_count != stale_reference_count_) {
    return make_violation("recorded {} blocks and {} stale references, counted {} and {}", allocated_block_count_,
                          stale_reference_count_, allocated_count, stale_count);
  }
  return {};
}

/// Returns the number of nodes in `run`.
std::expected<std::size_t, std::string> TimerHeap::check_run(const Run& run) const {
  if (run.length == 0 || !pool_.is_allocated(run.first_slot)) return 0;
  if (run.first_slot % BlockPool::block_size + run.length > BlockPool::block_size) {
    return make_violation("the run at slot {} with length {} crosses a block boundary", run.first_slot, run.length);
  }
  const TimerNode key{.deadline = run.deadline, .sequence = run.sequence, .flags = {}};
  const TimerNode* previous = &key;
  std::size_t node_count = 0;
  for (std::uint32_t slot_index = run.first_slot; slot_index < run.first_slot + run.length; ++slot_index) {
    const TimerNode* node = pool_.get_slot(slot_index);
    if (node == nullptr) continue;
    ++node_count;
    if (node->slot_index != slot_index) {
      return make_violation("the node in slot {} has slot_index {}", slot_index, node->slot_index);
    }
    if (min_heap::precedes(*node, *previous)) {
      return make_violation("the node in slot {} precedes its run's key or its predecessor", slot_index);
    }
    if (run.is_sorted && !node->flags.is_postponed) previous = node;
  }
  return node_count;
}

std::expected<void, std::string> TimerHeap::check_invariants() const {
  for (std::size_t index = 1; index < runs_.size(); ++index) {
    if (min_heap::precedes(runs_[index], runs_[min_heap::get_parent(index)])) {
      return make_violation("run {} precedes its parent", index);
    }
  }

  std::vector<Run> all_runs = runs_;
  all_runs.insert(all_runs.end(), deferred_runs_.begin(), deferred_runs_.end());
  std::vector<std::uint32_t> references;
  references.reserve(all_runs.size());
  for (const Run& run : all_runs) references.push_back(run.first_slot);
  all_runs.push_back(get_open_run());

  std::size_t count_in_runs = 0;
  for (const Run& run : all_runs) {
    const auto node_count = check_run(run);
    if (!node_count) return std::unexpected{node_count.error()};
    count_in_runs += *node_count;
  }
  std::size_t count_in_pool = 0;
  for_each_node([&](const TimerNode&) { ++count_in_pool; });
  if (count_in_runs != size_ || count_in_pool != size_) {
    return make_violation("size is {}, but the runs have {} nodes and the pool {}", size_, count_in_runs,
                          count_in_pool);
  }
  return pool_.check_invariants(references);
}

}  // namespace tactus::detail
