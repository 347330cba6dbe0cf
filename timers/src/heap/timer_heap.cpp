#include <cassert>
#include <optional>
#include <span>

#include <tactus/timers/detail/timer_heap.hpp>

#include "heap/min_heap.hpp"
#include "heap/run_sort.hpp"

namespace tactus::detail {

Duration TimerHeap::get_earliest_deadline() noexcept {
  if (size_ == 0) return Duration::max();
  while (!runs_.empty() && !pool_.is_allocated(runs_.front().first_slot)) remove_top();
  return runs_.empty() ? open_deadline_ : std::min(open_deadline_, runs_.front().deadline);
}

TimerNode* TimerHeap::pop_due(ExpiryPass& pass) {
  while (pass.work_budget > 0) {
    if (open_deadline_ <= pass.now) seal_open_run();
    if (runs_.empty()) {
      if (pool_.get_next_slot_index() == open_run_start_) break;
      seal_open_run();
    }

    // The first run, even the open one, is repaired although it is not due, so that the next wake-up is for a timer
    // that is still pending.
    TimerNode* head = get_valid_head(runs_.front());
    if (head == nullptr) {
      repair_top(pass);
    } else if (head->deadline > pass.now) {
      if (open_deadline_ >= head->deadline) break;
      seal_open_run();
    } else if (head->sequence >= pass.sequence_limit) {
      defer_head();
      --pass.work_budget;
    } else if (!has_free_slot()) [[unlikely]] {
      // A repeating timer would be lost if it were removed and the allocation for its next run then failed.
      open_block();
    } else {
      advance_top();
      erase(*head);
      return head;
    }
  }
  return nullptr;
}

void TimerHeap::end_pass() noexcept {
  assert(runs_.size() + deferred_runs_.size() <= runs_.capacity());
  for (const Run& run : deferred_runs_) {
    runs_.push_back(run);
    min_heap::sift_up(std::span{runs_});
  }
  deferred_runs_.clear();
}

void TimerHeap::compact() {
  constexpr std::size_t max_slots_per_node = 16;
  constexpr std::size_t retained_slot_count = 16 * std::size_t{BlockPool::block_size};
  while (capacity() > max_slots_per_node * size_ + retained_slot_count) {
    reserve_slot();
    if (!evacuate_sparse_block()) break;
  }
}

TimerHeap::Run TimerHeap::get_open_run() const noexcept {
  const auto length = static_cast<std::uint16_t>(pool_.get_next_slot_index() - open_run_start_);
  return {open_deadline_, open_sequence_, open_run_start_, length, false};
}

/// Reserves capacity for one more run, and for the return of the deferred runs.
void TimerHeap::reserve_run() {
  const std::size_t required = runs_.size() + deferred_runs_.size() + 1;
  if (required > runs_.capacity()) runs_.reserve(2 * required);
}

void TimerHeap::seal_open_run() {
  if (pool_.get_next_slot_index() == open_run_start_) return;
  if (pool_.get_stale_reference_count() > runs_.size() / 2 + 16) remove_stale_runs();
  reserve_run();
  runs_.push_back(get_open_run());
  min_heap::sift_up(std::span{runs_});
  pool_.add_reference(open_run_start_);
  open_run_start_ = pool_.get_next_slot_index();
  open_deadline_ = Duration::max();
  open_sequence_ = next_sequence_;
}

/// Follows a full block with an empty one. The nodes of a sparse block move in first, so the pool grows only while
/// every block is more than a quarter full.
void TimerHeap::open_block() {
  seal_open_run();
  pool_.open_block();
  open_run_start_ = pool_.get_next_slot_index();
  evacuate_sparse_block();
  assert(has_free_slot());
}

/// Moves a pending node to the open run.
inline void TimerHeap::reinsert_node(TimerNode& node) noexcept {
  assert(node.is_pending() && has_free_slot());
  const std::uint32_t old_slot_index = node.slot_index;
  node.flags.is_postponed = false;
  open_sequence_ = std::min(open_sequence_, node.sequence);
  append_to_open_run(node);
  pool_.clear_slot(old_slot_index);
}

/// Reinserts the nodes of a sparse block, until the open block is full. Returns false if no block is sparse.
bool TimerHeap::evacuate_sparse_block() noexcept {
  const std::optional<std::uint32_t> first_slot = pool_.find_sparse_block();
  if (!first_slot) return false;
  for (TimerNode* node : std::span{&pool_.get_slot(*first_slot), BlockPool::block_size}) {
    if (node == nullptr) continue;
    reinsert_node(*node);
    if (!pool_.is_allocated(*first_slot) || !has_free_slot()) break;
  }
  return true;
}

/// The run's first node, if the run's key is exactly that node's.
inline TimerNode* TimerHeap::get_valid_head(const Run& run) const noexcept {
  if (!run.is_sorted || !pool_.is_allocated(run.first_slot)) return nullptr;
  TimerNode* head = pool_.get_slot(run.first_slot);
  return head != nullptr && head->sequence == run.sequence && !head->flags.is_postponed ? head : nullptr;
}

/// Takes one step toward a top run with a valid head.
void TimerHeap::repair_top(ExpiryPass& pass) {
  --pass.work_budget;
  // Reinsertion needs a free slot. Opening a block can change the top, so the caller must check again.
  if (!has_free_slot()) return open_block();

  Run& run = runs_.front();
  if (pool_.is_allocated(run.first_slot) && !run.is_sorted) {
    pass.work_budget -= run.length;
    sort_run(run);
  }
  while (pool_.is_allocated(run.first_slot) && run.length > 0) {
    if (TimerNode* head = pool_.get_slot(run.first_slot)) {
      if (!head->flags.is_postponed) return rekey_top(run, *head);
      if (!has_free_slot()) return;
      reinsert_node(*head);
      --pass.work_budget;
    }
    // `first_slot` identifies the run's block, so it must not move past the last slot.
    if (--run.length > 0) ++run.first_slot;
  }
  remove_top();
}

void TimerHeap::sort_run(Run& run) noexcept {
  static_assert(BlockPool::block_size <= max_run_length);
  const std::span<TimerNode*> slots{&pool_.get_slot(run.first_slot), run.length};
  run.length = static_cast<std::uint16_t>(sort_slots(slots));
  run.is_sorted = true;
  const std::uint32_t first_slot = run.first_slot;
  for (std::uint32_t i = 0; i < run.length; ++i) {
    slots[i]->slot_index = first_slot + i;
    slots[i]->flags.is_postponed = false;
  }
}

/// Replaces the top run by `run`, whose first node is `head`.
[[gnu::always_inline]] inline void TimerHeap::rekey_top(Run run, const TimerNode& head) noexcept {
  run.deadline = head.deadline;
  run.sequence = head.sequence;
  std::size_t index = min_heap::sift_down(std::span{runs_}, 0, run);
  constexpr std::size_t last_of_third_level = 20;
  if (index <= last_of_third_level) return;
  while (index > last_of_third_level) index = min_heap::get_parent(index);
  prefetch(runs_[index], runs_[min_heap::get_parent(index)]);
}

/// With many runs, each expiry would take three dependent cache misses. But a run that has just risen to the third
/// level reaches the top about twenty expiries later, and one that has risen to the second about four.
[[gnu::always_inline]] inline void TimerHeap::prefetch(const Run& third_level, const Run& second_level) const noexcept {
  if (pool_.is_allocated(third_level.first_slot))
    __builtin_prefetch(static_cast<const void*>(&pool_.get_slot(third_level.first_slot)));
  if (!pool_.is_allocated(second_level.first_slot)) return;
  const auto head = reinterpret_cast<std::uintptr_t>(pool_.get_slot(second_level.first_slot));
  __builtin_prefetch(reinterpret_cast<const void*>(head));
  __builtin_prefetch(reinterpret_cast<const void*>(head + TimerNode::timer_size - 1));
  if (second_level.length > 1) __builtin_prefetch(pool_.get_slot(second_level.first_slot + 1));
}

/// Skips the top run's head. If the next slot is empty or postponed, the old key stays until `repair_top` runs.
inline void TimerHeap::advance_top() noexcept {
  Run run = runs_.front();
  assert(run.is_sorted && run.length > 0);
  if (run.length == 1) return remove_top();
  ++run.first_slot;
  --run.length;
  const TimerNode* head = pool_.get_slot(run.first_slot);
  if (head != nullptr && !head->flags.is_postponed) return rekey_top(run, *head);
  runs_.front() = run;
}

/// Splits the top run's head into a deferred run, so that older timers behind it still fire in this pass.
void TimerHeap::defer_head() {
  reserve_run();
  deferred_runs_.push_back(runs_.front());
  deferred_runs_.back().length = 1;
  pool_.add_reference(runs_.front().first_slot);
  advance_top();
}

void TimerHeap::remove_top() noexcept {
  pool_.remove_reference(runs_.front().first_slot);
  const Run last = runs_.back();
  runs_.pop_back();
  if (!runs_.empty()) min_heap::sift_down(std::span{runs_}, 0, last);
}

/// Removes the runs whose block has been freed.
void TimerHeap::remove_stale_runs() noexcept {
  std::erase_if(runs_, [this](const Run& run) {
    if (pool_.is_allocated(run.first_slot)) return false;
    pool_.remove_reference(run.first_slot);
    return true;
  });
  min_heap::build(std::span{runs_});
}

}  // namespace tactus::detail
