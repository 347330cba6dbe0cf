// A core's lifetime, and the slow paths of starting and cancelling. expiry.cpp runs the timers.

#include <atomic>
#include <bit>
#include <cassert>
#include <format>
#include <new>
#include <stdexcept>

#include <tactus/timers/detail/timer_core.hpp>
#include <tactus/timers/timer.hpp>

#include "core/core_reference.hpp"
#include "core/paused_deadlines.hpp"
#include "core/token_table.hpp"

namespace tactus::detail {

TimerCore::TimerCore(const TimerOptions& options, const TimeSource* time_source, SystemApi& system_api)
    : timeline_{options.clock, time_source, system_api},
      slack_{options.slack},
      budget_{options.budget},
      lateness_{options.measure_lateness ? std::make_unique<LatenessHistogram>() : nullptr} {
  if (options.budget == 0) throw std::invalid_argument{"TimerOptions::budget must be at least 1, got 0"};
  if (options.slack < 0ns) {
    throw std::invalid_argument{std::format("TimerOptions::slack must not be negative, got {}ns", slack_.count())};
  }
  if (options.precise && options.slack > 0ns) {
    throw std::invalid_argument{std::format("TimerOptions::slack must be 0 with precise, got {}ns", slack_.count())};
  }
}

TimerCore::~TimerCore() { assert(heap_.size() == 0 && running_node_ == nullptr); }

void TimerCore::destroy() noexcept {
  assert(is_closed_);
  delete this;
}

bool TimerCore::record_first_change() noexcept {
  if (is_closed_) return false;
  on_change();
  static constinit std::atomic<std::uint64_t> last_thread_key{0};
  if (thread_key_ == 0) thread_key_ = ++last_thread_key;
  changing_thread_key_ = thread_key_;
  return true;
}

void TimerCore::commit_changes() noexcept {
  changing_thread_key_ = no_thread_key;
  committed_sequence_ = heap_.get_next_sequence();
  if (tokens_ && tokens_->is_oversized()) tokens_.reset();
  try {
    heap_.compact();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // Compaction needs one new block to free several. The next commit retries.
  }
}

void TimerCore::schedule_slow_path(TimerNode& node, Duration deadline) {
  if (!record_change()) return;
  if (!node.is_pending() && !node.flags.is_periodic && WorkScope::is_active()) return start_with_token(node, deadline);
  update_heap(node, deadline);
  if (node.flags.has_token) update_token(node);
}

void TimerCore::cancel_slow_path(TimerNode& node) noexcept {
  record_change();
  erase_cancelled(node);
  release_token(node);
}

void TimerCore::remove_node_slow_path(TimerNode& node) noexcept {
  record_change();
  assert(node.flags.is_running == (running_node_ == &node));
  if (node.flags.is_running) running_node_ = nullptr;
  if (node.is_pending()) cancel_slow_path(node);
}

void TimerCore::relocate_node_slow_path(TimerNode& node) noexcept {
  record_change();
  if (node.flags.is_running) running_node_ = &node;
  if (node.is_pending()) heap_.relocate(node);
}

std::optional<WorkKind> TimerCore::get_work_kind(Duration deadline) const noexcept {
  if (deadline == never) return std::nullopt;
  return saturating_subtract(deadline, timeline_.now()) <= follow_up_window ? WorkKind::finite : WorkKind::long_timer;
}

void TimerCore::start_with_token(TimerNode& node, Duration deadline) {
  const std::optional<WorkKind> kind = get_work_kind(deadline);
  if (!kind) return update_heap(node, deadline);
  // Everything that can throw comes before the node changes.
  WorkToken token = WorkScope::make_token(*kind);
  if (!tokens_) tokens_ = std::make_unique<TokenTable>();
  tokens_->reserve_entry();
  update_heap(node, deadline);
  if (token) tokens_->insert(node, std::move(token), *kind);
}

/// A pending timer that is restarted keeps its origin, but its kind follows the new deadline.
void TimerCore::update_token(TimerNode& node) noexcept {
  const std::optional<WorkKind> kind = get_work_kind(node.deadline);
  if (!kind) return release_token(node);
  TokenTable::Entry& entry = tokens_->get_entry(node);
  if (std::exchange(entry.kind, *kind) != *kind) entry.token = WorkToken{*entry.token.get_counter(), *kind};
}

void TimerCore::release_token(TimerNode& node) noexcept {
  if (node.flags.has_token) static_cast<void>(tokens_->extract(node));
}

Duration TimerCore::convert_time(Clock clock, Duration reading) {
  const Duration deadline = timeline_.from_clock(clock, reading);
  if (!timeline_.is_paused() || !record_change()) return deadline;
  if (!paused_deadlines_) paused_deadlines_ = std::make_unique<PausedDeadlines>();
  return paused_deadlines_->find_or_insert(timeline_.convert_reading(clock, reading), deadline, heap_);
}

std::size_t TimerCore::cancel_all() noexcept {
  const CoreReference keep_alive{*this};
  record_change();
  const std::size_t count = heap_.size();
  if (count == 0) return 0;
  stats_.cancelled += count;

  // A capture's destructor may start timers, so none runs until the heap is empty. This must not allocate, so the
  // detached timers are linked through their sequence numbers.
  Timer* detached = nullptr;
  heap_.for_each_node([&](TimerNode& node) {
    heap_.erase(node);
    node.flags.has_token = false;
    if (!node.flags.is_detached) return;
    node.sequence = std::bit_cast<std::uint64_t>(std::exchange(detached, static_cast<Timer*>(&node)));
  });
  assert(heap_.size() == 0);
  tokens_.reset();
  while (detached != nullptr) object_pool_.destroy(std::exchange(detached, std::bit_cast<Timer*>(detached->sequence)));
  return count;
}

void TimerCore::pause() noexcept {
  record_change();
  timeline_.pause();
}

void TimerCore::resume() noexcept {
  record_change();
  timeline_.resume();
  paused_deadlines_.reset();
}

void TimerCore::close() noexcept {
  assert(!is_closed_);
  record_change();
  is_closed_ = true;
  changing_thread_key_ = no_thread_key;
  cancel_all();  // First, because a capture's destructor may call `TimerGroup::reactor`.
  on_close();
}

TimerStats TimerCore::get_stats() const noexcept {
  TimerStats stats = stats_;
  stats.pending = heap_.size();
  stats.started = heap_.get_next_sequence() - next_run_count_;
  return stats;
}

}  // namespace tactus::detail
