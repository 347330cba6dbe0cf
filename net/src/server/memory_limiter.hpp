#pragma once

#include <cstddef>
#include <deque>
#include <unordered_set>
#include <vector>

#include <tactus/net/connection.hpp>
#include <tactus/timers/timer.hpp>

#include "buffer/memory_budget.hpp"
#include "connection/connection_set.hpp"

namespace tactus::detail {

/// Enforces a server's `MemoryBudget` on the connections of one reactor. Near the limit it pauses the heavy ones, and
/// at the limit it resets the largest, beginning with those that are stalled.
class MemoryLimiter {
 public:
  MemoryLimiter(ConnectionSet& set, MemoryBudget& budget, std::size_t shard_index);

  /// Compares the server's usage with the budget. Returns false if it is over the limit, so that the other reactors
  /// have to evict too.
  bool enforce_budget() noexcept;

  /// Pauses `core` if memory is scarce.
  void admit_heavy_connection(ConnectionCore& core);

  /// The connections are closing, so the timer is no longer needed.
  void stop() noexcept { timer_ = {}; }

 private:
  void evict_connections();
  void on_timer();
  void resume_connections(std::size_t max_count, bool is_scarce);

  ConnectionSet& set_;
  MemoryBudget& budget_;
  std::size_t shard_index_;
  Timer timer_;  // Pending while memory is scarce.
  std::deque<Connection> paused_queue_;
  std::unordered_set<Connection> paused_set_;
  std::vector<Connection> exempt_connections_;
};

}  // namespace tactus::detail
