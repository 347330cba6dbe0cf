#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tactus/timers/detail/timer_heap.hpp>

namespace tactus::detail {

/// The deadlines that absolute times have received during one pause. The clock moves while the timeline is paused, so
/// converting the same time again would give an earlier deadline, and equal times would fire in reverse start order.
class PausedDeadlines {
 public:
  /// For the timer that `heap` schedules next. Returns the deadline that `time` first received, which is `deadline` if
  /// this is its first use.
  Duration find_or_insert(Duration time, Duration deadline, const TimerHeap& heap) {
    if (entries_.size() > 2 * std::max(heap.size(), retained_size_) + min_pruned_size) remove_unused(heap);
    const std::uint64_t sequence = heap.get_next_sequence();
    Entry& entry = entries_.try_emplace(time.count(), deadline, sequence, sequence).first->second;
    entry.last_sequence = sequence;
    return entry.deadline;
  }

 private:
  struct Entry {
    Duration deadline;
    // Different times can receive the same deadline, so the deadline alone does not identify an entry's timers.
    std::uint64_t first_sequence;
    std::uint64_t last_sequence;
  };

  static constexpr std::size_t min_pruned_size = 256;

  /// Keeps the size proportional to the number of pending timers, however often they are restarted.
  void remove_unused(const TimerHeap& heap) {
    std::vector<std::pair<Duration, std::uint64_t>> keys;
    keys.reserve(heap.size());
    heap.for_each_node([&](const TimerNode& node) { keys.emplace_back(node.deadline, node.sequence); });
    std::ranges::sort(keys);
    std::erase_if(entries_, [&](const auto& item) {
      const Entry& entry = item.second;
      const auto key = std::ranges::lower_bound(keys, std::pair{entry.deadline, entry.first_sequence});
      return key == keys.end() || *key > std::pair{entry.deadline, entry.last_sequence};
    });
    retained_size_ = entries_.size();
  }

  std::unordered_map<Duration::rep, Entry> entries_;
  std::size_t retained_size_ = 0;
};

}  // namespace tactus::detail
