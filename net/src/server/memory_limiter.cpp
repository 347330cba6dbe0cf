#include "server/memory_limiter.hpp"

#include <algorithm>
#include <new>
#include <tuple>

#include "connection/connection_core.hpp"

namespace tactus::detail {
namespace {

constexpr Duration check_period = 10ms;

// A connection that has moved no byte for this long is stalled.
constexpr Duration stall_time = 1s;

// If every incomplete message stayed paused, none would complete and free its memory. So a few at a time are read.
constexpr std::size_t exemptions_per_check = 8;

}  // namespace

MemoryLimiter::MemoryLimiter(ConnectionSet& set, MemoryBudget& budget, std::size_t shard_index)
    : set_{set},
      budget_{budget},
      shard_index_{shard_index},
      timer_{set.get_network().deadlines().at(TimePoint::max(), [this] { on_timer(); })} {
  timer_.cancel();
}

bool MemoryLimiter::enforce_budget() noexcept {
  const std::size_t usage = budget_.get_usage();
  if (usage < budget_.get_pause_threshold() || set_.is_retired()) return true;
  try {
    const WorkScope untracked{WorkToken{}};  // This can run within a data handler.
    if (!timer_.pending()) timer_.restart(check_period);
    if (usage > budget_.get_limit()) evict_connections();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next growth tries again.
  }
  return budget_.get_usage() <= budget_.get_limit();
}

void MemoryLimiter::evict_connections() {
  struct Candidate {
    bool is_heavy;
    bool is_stalled;
    std::size_t size;
    ConnectionCore* core;
  };
  std::vector<Candidate> candidates;
  std::size_t closing_size = 0;  // Held by connections that the next update destroys.
  const TimePoint now = set_.get_network().loop().now();
  set_.for_each_connection([&](ConnectionCore& core) {
    const std::size_t size = core.get_memory_size();
    if (core.get_lifecycle().is_closed()) {
      closing_size += size;
    } else if (size > 0) {
      candidates.push_back(
          {size > MemoryBudget::light_connection_size, now - core.get_last_activity() >= stall_time, size, &core});
    }
  });
  std::ranges::sort(candidates, std::greater{}, [](const Candidate& candidate) {
    return std::tuple{candidate.is_heavy, candidate.is_stalled, candidate.size};
  });

  // A reactor that is within its share leaves the evicting to those that are not.
  const std::size_t target = budget_.get_eviction_target();
  for (const Candidate& candidate : candidates) {
    if (budget_.get_usage() <= target + closing_size) return;
    if (budget_.get_shard_usage(shard_index_).get() <= target / budget_.get_shard_count() + closing_size) return;
    candidate.core->evict();
    closing_size += candidate.core->get_memory_size();
  }
}

void MemoryLimiter::admit_heavy_connection(ConnectionCore& core) {
  if (!timer_.pending() || core.is_paused_for(PauseReason::memory)) return;
  const Connection connection = core.get_handle();
  if (std::ranges::contains(exempt_connections_, connection)) return;
  if (paused_set_.insert(connection).second) paused_queue_.push_back(connection);
  core.pause_reading(PauseReason::memory);
}

void MemoryLimiter::on_timer() {
  for (const Connection connection : std::exchange(exempt_connections_, {})) {
    if (ConnectionCore* core = ConnectionTable::find(connection)) core->schedule_update();
  }
  enforce_budget();
  const bool is_scarce = timer_.pending();
  resume_connections(is_scarce ? std::min<std::size_t>(paused_queue_.size(), 1024) : paused_queue_.size(), is_scarce);
}

/// Visits up to `max_count` paused connections in turn. While memory is scarce it resumes only a few, for one period.
void MemoryLimiter::resume_connections(std::size_t max_count, bool is_scarce) {
  for (; max_count > 0 && exempt_connections_.size() < exemptions_per_check; --max_count) {
    const Connection connection = paused_queue_.front();
    ConnectionCore* core = ConnectionTable::find(connection);
    const bool is_paused = core != nullptr && core->is_paused_for(PauseReason::memory);
    // Reading does not help a connection whose memory is output.
    if (is_paused && is_scarce && core->get_lifecycle().can_write() &&
        core->get_backlog_size() > MemoryBudget::light_connection_size) {
      paused_queue_.push_back(connection);
    } else {
      if (is_paused && is_scarce) exempt_connections_.push_back(connection);
      if (is_paused) core->resume_reading(PauseReason::memory);
      paused_set_.erase(connection);
    }
    paused_queue_.pop_front();
  }
}

}  // namespace tactus::detail
