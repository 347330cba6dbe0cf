#include "timer_load/timer_oracle.hpp"

#include <algorithm>
#include <utility>

namespace tactus::stress {

TimerCounters& TimerCounters::operator+=(const TimerCounters& other) noexcept {
  started += other.started;
  fired += other.fired;
  cancelled += other.cancelled;
  skipped_ticks += other.skipped_ticks;
  early += other.early;
  lost += other.lost;
  duplicated += other.duplicated;
  out_of_order += other.out_of_order;
  fired_after_cancel += other.fired_after_cancel;
  return *this;
}

void TimerOracle::record_start(TimerId id, DeadlineBounds bounds) noexcept {
  Entry& entry = entries_[id.slot];
  entry.previous_state = entry.state;
  entry.round = id.round;
  entry.last_tick_index = 0;
  record_restart(id.slot, bounds);
}

void TimerOracle::record_restart(std::uint32_t slot, DeadlineBounds bounds) noexcept {
  Entry& entry = entries_[slot];
  entry.bounds = bounds;
  entry.sequence = ++counters_.started;
  entry.state = State::pending;
}

void TimerOracle::record_cancel(std::uint32_t slot, bool was_pending, GroupSnapshot snapshot) noexcept {
  Entry& entry = entries_[slot];
  if (entry.state != State::pending) {
    // The library reports a successful cancel of a timer that is not pending.
    if (was_pending) ++counters_.fired_after_cancel;
    return;
  }
  entry.state = State::cancelled;
  if (!was_pending || entry.bounds.latest < snapshot.last_fired_deadline) {
    ++counters_.lost;
    return;
  }
  ++counters_.cancelled;
  // An overdue timer would have been at least this late, and omitting it would hide a stall.
  if (snapshot.now > entry.bounds.latest) record_lateness(entry, snapshot.now);
}

void TimerOracle::record_fire(TimerId id, TimePoint now) noexcept {
  if (const Entry* entry = check_pending(id)) record_expiry(id.slot, now, entry->bounds.earliest);
}

bool TimerOracle::record_tick(TimerId id, TimePoint now, const Tick& tick, const TickSchedule& schedule) noexcept {
  Entry* entry = check_pending(id);
  if (entry == nullptr) return false;
  if (tick.index <= entry->last_tick_index) {
    ++counters_.duplicated;
    return true;
  }
  const std::uint64_t missed_count = tick.index - entry->last_tick_index - 1;
  const Duration missed_time = schedule.period * static_cast<std::int64_t>(missed_count);
  record_expiry(id.slot, now, entry->bounds.earliest + missed_time);

  const std::uint64_t skipped_count = std::min(tick.index, schedule.tick_count) - entry->last_tick_index - 1;
  counters_.started += skipped_count;
  if (tick.missed == missed_count) {
    counters_.cancelled += skipped_count;
    counters_.skipped_ticks += skipped_count;
  } else {
    counters_.lost += skipped_count;
  }

  if (tick.index >= schedule.tick_count) return false;
  entry->last_tick_index = static_cast<std::uint32_t>(tick.index);
  const Duration shift = missed_time + schedule.period;
  record_restart(id.slot, {entry->bounds.earliest + shift, entry->bounds.latest + shift});
  return true;
}

/// Returns the entry of `id` if that timer is pending. Otherwise it counts a violation and returns null.
TimerOracle::Entry* TimerOracle::check_pending(TimerId id) noexcept {
  Entry& entry = entries_[id.slot];
  const State state = id.round == entry.round ? entry.state : entry.previous_state;
  if (state == State::pending) return &entry;
  ++(state == State::fired ? counters_.duplicated : counters_.fired_after_cancel);
  return nullptr;
}

void TimerOracle::record_expiry(std::uint32_t slot, TimePoint now, TimePoint not_before) noexcept {
  entries_[slot].state = State::fired;
  ++counters_.fired;
  if (now < not_before) {
    // Updating `last_fired_` would make the correct timers that this one overtook appear out of order.
    ++counters_.early;
    return;
  }
  check_order(slot);
  record_lateness(entries_[slot], now);
}

void TimerOracle::check_order(std::uint32_t slot) noexcept {
  const DeadlineBounds bounds = entries_[slot].bounds;
  const std::uint64_t sequence = entries_[slot].sequence;
  LastFired& last_fired = last_fired_[get_group_index(slot)];
  const std::pair last_fired_key{last_fired.deadline.load(std::memory_order_relaxed), last_fired.sequence};
  if (std::pair{bounds.latest, sequence} < last_fired_key) ++counters_.out_of_order;
  if (std::pair{bounds.earliest, sequence} > last_fired_key) {
    last_fired.deadline.store(bounds.earliest, std::memory_order_release);
    last_fired.sequence = sequence;
  }
}

void TimerOracle::record_lateness(const Entry& entry, TimePoint now) noexcept {
  const TimePoint deadline = entry.bounds.earliest;
  if (measurement_start_ <= deadline && deadline < measurement_end_) lateness_.record(now - deadline);
}

}  // namespace tactus::stress
