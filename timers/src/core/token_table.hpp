#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/timers/detail/timer_node.hpp>

namespace tactus::detail {

/// The work tokens of a core's pending timers. A token would not fit in a 64-byte timer, but its index here does.
class TokenTable {
 public:
  struct Entry {
    WorkToken token;
    WorkKind kind = WorkKind::finite;
    std::uint32_t next_free = invalid_timer_index;
  };

  /// Ensures that the next `insert` needs no memory.
  void reserve_entry() {
    if (first_free_ != invalid_timer_index) return;
    if (entries_.size() == std::size_t{1} << TimerNode::token_index_bits) throw std::bad_alloc{};
    entries_.emplace_back();
    first_free_ = static_cast<std::uint32_t>(entries_.size() - 1);
  }

  void insert(TimerNode& node, WorkToken token, WorkKind kind) noexcept {
    assert(!node.flags.has_token && first_free_ != invalid_timer_index);
    node.flags.has_token = true;
    node.flags.token_index = first_free_;
    Entry& entry = entries_[first_free_];
    first_free_ = entry.next_free;
    entry = {std::move(token), kind};
    ++token_count_;
  }

  [[nodiscard]] Entry& get_entry(const TimerNode& node) noexcept {
    assert(node.flags.has_token);
    return entries_[node.flags.token_index];
  }

  /// Leaves a free entry.
  [[nodiscard]] WorkToken extract(TimerNode& node) noexcept {
    Entry& entry = get_entry(node);
    entry.next_free = std::exchange(first_free_, std::uint32_t{node.flags.token_index});
    node.flags.has_token = false;
    --token_count_;
    return std::move(entry.token);
  }

  /// Whether a burst has left it large and empty.
  [[nodiscard]] bool is_oversized() const noexcept {
    constexpr std::size_t max_retained_entries = 4096;
    return token_count_ == 0 && entries_.size() > max_retained_entries;
  }

 private:
  std::vector<Entry> entries_;
  std::size_t token_count_ = 0;
  std::uint32_t first_free_ = invalid_timer_index;
};

}  // namespace tactus::detail
