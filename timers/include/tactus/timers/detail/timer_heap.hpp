#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <expected>
#include <string>
#include <utility>
#include <vector>

#include <tactus/timers/detail/block_pool.hpp>
#include <tactus/timers/detail/timer_node.hpp>

namespace tactus::detail {

/// A min-heap of runs of timers. It takes time as an argument and makes no system call.
///
/// A new timer is appended to the open run, which records only its earliest deadline. A run enters the heap when it is
/// full or that deadline is next, and is sorted only when it reaches the top, by when most of its timers have usually
/// been cancelled. From then on its key is that of its first timer, so expiry is a merge of sorted runs. A cancel
/// clears the timer's slot and a postponement flags the timer. Both leave the run's key too early, which is corrected
/// when the run reaches the top.
///
/// So starting, cancelling and postponing are O(1), the heap has up to 256 times fewer entries than there are timers,
/// and no step of expiry handles more than one run.
class TimerHeap {
 public:
  TimerHeap() = default;
  TimerHeap(const TimerHeap&) = delete;
  TimerHeap& operator=(const TimerHeap&) = delete;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The number of allocated slots, used or not.
  [[nodiscard]] std::size_t capacity() const noexcept { return pool_.get_capacity(); }

  /// Each `insert` and `postpone` takes the next sequence number.
  [[nodiscard]] std::uint64_t get_next_sequence() const noexcept { return next_sequence_; }

  [[nodiscard]] bool has_free_slot() const noexcept { return pool_.has_free_slot(); }

  /// Ensures that the next `insert` needs no memory.
  void reserve_slot() {
    if (!has_free_slot()) [[unlikely]]
      open_block();
  }

  /// `node` must not be pending, and there must be a free slot. A stale `is_postponed` flag costs one reinsertion.
  void insert(TimerNode& node, Duration deadline) noexcept {
    node.deadline = deadline;
    node.sequence = next_sequence_++;
    ++size_;
    append_to_open_run(node);
  }

  /// Moves a pending node to a deadline that is no earlier, with a new sequence. The node keeps its slot.
  void postpone(TimerNode& node, Duration deadline) noexcept {
    node.deadline = deadline;
    node.sequence = next_sequence_++;
    node.flags.is_postponed = true;
  }

  void erase(TimerNode& node) noexcept {
    --size_;
    pool_.clear_slot(std::exchange(node.slot_index, invalid_timer_index));
  }

  /// Records that a pending node has moved to this address.
  void relocate(TimerNode& node) noexcept { pool_.get_slot(node.slot_index) = &node; }

  /// No later than the earliest deadline, and earlier only after an erase or a postponement. The maximum if empty.
  [[nodiscard]] Duration get_earliest_deadline() noexcept;

  /// The limits of one pass over the due nodes.
  struct ExpiryPass {
    Duration now;
    std::uint64_t sequence_limit;  ///< Nodes of this sequence and later are deferred to the next pass.
    std::ptrdiff_t work_budget;    ///< How many more nodes it may sort or reinsert.
  };

  /// Removes the first node that is due. Null if there is none, or `work_budget` is exhausted.
  /// After a node has been returned, there is a free slot.
  TimerNode* pop_due(ExpiryPass& pass);

  /// Must follow the last `pop_due` of a pass.
  void end_pass() noexcept;

  /// Calls `visit` with each node, in no particular order. It may erase that node, but must insert none.
  template <class Visit>
  void for_each_node(Visit visit) const {
    for (std::uint32_t slot_index = 0; TimerNode* node = pool_.find_next_node(slot_index); ++slot_index) visit(*node);
  }

  /// Frees the blocks that erased nodes have left nearly empty. The work is proportional to those erasures.
  void compact();

  /// Describes the first violated invariant. For tests; O(capacity).
  [[nodiscard]] std::expected<void, std::string> check_invariants() const;

 private:
  /// Consecutive slots of one block, to which it holds a reference. The key is no later than any of its nodes'.
  struct Run {
    Duration deadline;
    std::uint64_t sequence;
    std::uint32_t first_slot;
    std::uint16_t length;
    bool is_sorted;
  };

  void append_to_open_run(TimerNode& node) noexcept {
    open_deadline_ = std::min(open_deadline_, node.deadline);
    pool_.append(node);
  }

  [[nodiscard]] Run get_open_run() const noexcept;
  void reserve_run();
  void seal_open_run();
  void open_block();
  void reinsert_node(TimerNode& node) noexcept;
  bool evacuate_sparse_block() noexcept;

  [[nodiscard]] TimerNode* get_valid_head(const Run& run) const noexcept;
  void repair_top(ExpiryPass& pass);
  void sort_run(Run& run) noexcept;
  void rekey_top(Run run, const TimerNode& head) noexcept;
  void prefetch(const Run& third_level, const Run& second_level) const noexcept;
  void advance_top() noexcept;
  void defer_head();
  void remove_top() noexcept;
  void remove_stale_runs() noexcept;

  [[nodiscard]] std::expected<std::size_t, std::string> check_run(const Run& run) const;

  Duration open_deadline_ = Duration::max();
  std::uint64_t next_sequence_ = 0;
  std::size_t size_ = 0;
  BlockPool pool_;

  std::uint32_t open_run_start_ = 0;
  std::uint64_t open_sequence_ = 0;  // A lower bound, which only a reinsertion can lower.
  std::vector<Run> runs_;            // The heap.
  std::vector<Run> deferred_runs_;   // Due, but beyond the current pass's `sequence_limit`.
};

}  // namespace tactus::detail
