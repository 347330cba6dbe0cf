// The part of a core that runs due timers and schedules the later runs of repeating ones.

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <new>
#include <stdexcept>

#include <tactus/timers/detail/timer_core.hpp>
#include <tactus/timers/timer.hpp>

#include "core/core_reference.hpp"
#include "core/token_table.hpp"
#include "time_budget.hpp"

namespace tactus::detail {

Duration TimerCore::get_wake_time() noexcept {
  if (timeline_.is_paused()) return never;
  const Duration earliest = heap_.get_earliest_deadline();
  if (earliest == never) return never;
  const Duration due = timeline_.to_clock(earliest);
  if (slack_ == 0ns || due <= 0ns) return due;
  // On a grid, a new earliest deadline seldom needs a re-arm, and groups with the same slack wake together.
  return saturating_add(due, (slack_ - due % slack_) % slack_);
}

// The callback runs from the stack, where nothing that it does to its timer can destroy it. A `CallbackSlot` would do
// the same, but adds a pointer to each timer and cannot follow a move.
[[gnu::always_inline]] inline void TimerCore::fire(Timer& timer) noexcept {
  assert(running_node_ == nullptr && !timer.is_pending());
  ++stats_.fired;
  if (lateness_) lateness_->record(saturating_subtract(timeline_.now(), timer.TimerNode::deadline));

  Callback<void()> callback = std::move(timer.callback_);
  running_node_ = &timer;
  timer.flags.is_running = true;
  try {
    callback();
  } catch (...) {
    if (running_node_ != nullptr && running_node_->flags.stops_on_error) stop_running_timer();
    report(std::current_exception());
  }

  auto* current = static_cast<Timer*>(std::exchange(running_node_, nullptr));
  if (current == nullptr) return;
  current->flags.is_running = false;
  if (current->flags.is_detached && !current->is_pending()) {
    object_pool_.destroy(current);
  } else {
    current->callback_ = std::move(callback);
  }
}

/// A restart in the callback, or the next run of `repeat`, takes a new token from this scope. It reuses the table entry
/// that is freed here, so it cannot fail.
[[gnu::noinline]] void TimerCore::fire_with_token(Timer& timer) noexcept {
  const WorkToken token = tokens_->extract(timer);
  const WorkScope scope{token};
  fire(timer);
}

std::size_t TimerCore::expire(Duration now, TimeBudget& time_budget) {
  // How many timers one pass may sort or reinsert, which takes a few tenths of a millisecond.
  constexpr std::ptrdiff_t work_budget = 32768;
  constexpr std::ptrdiff_t repair_work_budget = 1024;
  // A clock read costs as much as a few expiries.
  constexpr std::uint32_t max_expiries_per_clock_read = 256;

  if (is_expiring_) throw std::logic_error{"expire was called from a callback of the same timer queue"};
  const CoreReference keep_alive{*this};
  const WorkScope empty_scope{WorkToken{}};  // A `TimerQueue` can be expired from within a scope.
  is_expiring_ = true;
  TimerHeap::ExpiryPass pass{now, committed_sequence_, work_budget};
  std::size_t fired_count = 0;
  time_budget.restart(max_expiries_per_clock_read);
  try {
    bool is_interrupted = true;
    for (; fired_count < budget_ && !timeline_.is_paused() && time_budget.try_consume(); ++fired_count) {
      TimerNode* node = heap_.pop_due(pass);
      if (node == nullptr) {
        is_interrupted = false;
        break;
      }
      if (node->flags.has_token) [[unlikely]] {
        fire_with_token(static_cast<Timer&>(*node));
      } else {
        fire(static_cast<Timer&>(*node));
      }
    }
    if (is_interrupted) {
      // A pass in which nothing can be due only corrects the earliest deadline, which avoids a spurious wake-up.
      pass = {Duration::min(), 0, std::min(pass.work_budget, repair_work_budget)};
      heap_.pop_due(pass);
    }
  } catch (const std::bad_alloc&) {
    report(std::current_exception());
  }
  heap_.end_pass();
  is_expiring_ = false;
  return fired_count;
}

void TimerCore::schedule_next_run(Duration deadline) {
  assert(running_node_ != nullptr);
  next_run_sequence_ = heap_.get_next_sequence();
  schedule(*running_node_, deadline);
  ++next_run_count_;
}

Tick TimerCore::begin_tick(Ticker& ticker) {
  const Ticker::Step step = ticker.advance(running_node_->deadline, timeline_.now());
  running_tick_time_ = step.scheduled_time;
  schedule_next_run(step.next_deadline);
  return {timeline_.to_steady(step.scheduled_time), step.index, step.missed_count};
}

Ticker* TimerCore::find_ticker(const Timer& timer) noexcept {
  if (!timer.flags.is_periodic) return nullptr;
  record_change();  // For its thread check.
  if (timer.flags.is_running) return running_ticker_;
  is_querying_ticker_ = true;
  timer.callback_();
  is_querying_ticker_ = false;
  return queried_ticker_;
}

void TimerCore::set_period(Timer& timer, Period period) {
  Ticker* ticker = find_ticker(timer);
  if (ticker == nullptr) throw std::logic_error{"set_period needs a timer that was started by every"};
  if (ticker->get_period() == period) return;
  const Duration deadline =
      ticker->change_period(period, timer.flags.is_running ? running_tick_time_ : timeline_.now());
  if (timer.is_pending()) schedule(timer, deadline);
}

void TimerCore::begin_repeat(Duration last_delay) { schedule_next_run(get_deadline_after(last_delay)); }

void TimerCore::end_repeat(std::optional<Delay> delay) {
  if (!delay) return stop_running_timer();
  TimerNode* node = running_node_;
  if (node == nullptr || !node->is_pending() || node->sequence != next_run_sequence_) return;
  // A provisional run that was never due has no token, and only a start acquires one.
  if (node->deadline == never) {
    heap_.reserve_slot();
    heap_.erase(*node);
  }
  schedule_next_run(get_deadline_after(*delay));
}

void TimerCore::stop_running_timer() noexcept {
  if (running_node_ == nullptr || !running_node_->is_pending()) return;
  heap_.erase(*running_node_);
  release_token(*running_node_);
}

}  // namespace tactus::detail
