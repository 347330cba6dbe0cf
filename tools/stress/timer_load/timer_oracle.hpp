#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include <tactus/timers/lateness_histogram.hpp>
#include <tactus/timers/tick.hpp>

#include "timer_load/load_plan.hpp"

namespace tactus::stress {

/// Counts expiries: a restart cancels one and starts another, and each tick of a periodic timer is one.
/// When no timer is pending, `started` equals `fired + cancelled + lost`.
struct TimerCounters {
  std::uint64_t started = 0;
  std::uint64_t fired = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t skipped_ticks = 0;  ///< Ticks skipped after a stall. They are included in `cancelled`.

  std::uint64_t early = 0;
  std::uint64_t lost = 0;
  std::uint64_t duplicated = 0;
  std::uint64_t out_of_order = 0;
  std::uint64_t fired_after_cancel = 0;

  TimerCounters& operator+=(const TimerCounters& other) noexcept;
};

/// Identifies a timer by its slot, and by the round of the plan that started it.
struct TimerId {
  std::uint32_t slot;
  std::uint32_t round;
};

/// The range in which a deadline is known to lie.
struct DeadlineBounds {
  TimePoint earliest;
  TimePoint latest;  ///< Also an upper bound on the time at which the timer was added to its group.
};

/// The state of a timer's group just before the timer is cancelled.
struct GroupSnapshot {
  TimePoint now;
  TimePoint last_fired_deadline;
};

/// An independent model of which timers must fire, and in what order. It reads no clock, and counts a violation only
/// if no scheduling delay of the calling thread could explain the observation. Slots are assigned to groups
/// round-robin. Not thread-safe, except for `get_group_index` and `take_snapshot`.
class TimerOracle {
 public:
  TimerOracle(std::size_t slot_count, std::size_t group_count) : entries_(slot_count), last_fired_(group_count) {}

  [[nodiscard]] std::size_t get_group_index(std::uint32_t slot) const noexcept { return slot % last_fired_.size(); }

  [[nodiscard]] GroupSnapshot take_snapshot(std::uint32_t slot, TimePoint now) const noexcept {
    return {now, last_fired_[get_group_index(slot)].deadline.load(std::memory_order_acquire)};
  }

  // The slot must have no pending timer.
  void record_start(TimerId id, DeadlineBounds bounds) noexcept;
  void record_restart(std::uint32_t slot, DeadlineBounds bounds) noexcept;

  /// Supplies the upper bound for a timer that another thread started, which is known only afterwards.
  void set_latest_deadline(std::uint32_t slot, TimePoint latest) noexcept { entries_[slot].bounds.latest = latest; }

  /// `was_pending` is the result that the library returned.
  void record_cancel(std::uint32_t slot, bool was_pending, GroupSnapshot snapshot) noexcept;

  void record_fire(TimerId id, TimePoint now) noexcept;

  /// Returns whether the timer has more ticks scheduled.
  bool record_tick(TimerId id, TimePoint now, const Tick& tick, const TickSchedule& schedule) noexcept;

  // Lateness is recorded only for deadlines in [start, end), which is initially empty. All timers are still checked.
  void set_measurement_start(TimePoint start) noexcept { measurement_start_ = start; }
  void set_measurement_end(TimePoint end) noexcept { measurement_end_ = end; }

  [[nodiscard]] const TimerCounters& get_counters() const noexcept { return counters_; }
  [[nodiscard]] const LatenessHistogram& get_lateness() const noexcept { return lateness_; }

 private:
  enum class State : std::uint8_t { cancelled, pending, fired };

  struct Entry {
    DeadlineBounds bounds{};
    std::uint64_t sequence : 56 = 0;
    State state : 4 = State::cancelled;
    State previous_state : 4 = State::cancelled;  // The final state of the slot's previous timer.
    std::uint32_t round = 0;
    std::uint32_t last_tick_index = 0;
  };

  /// The greatest (deadline, start sequence) pair that a group has fired.
  struct LastFired {
    std::atomic<TimePoint> deadline{};
    std::uint64_t sequence = 0;
  };

  Entry* check_pending(TimerId id) noexcept;
  void record_expiry(std::uint32_t slot, TimePoint now, TimePoint not_before) noexcept;
  void check_order(std::uint32_t slot) noexcept;
  void record_lateness(const Entry& entry, TimePoint now) noexcept;

  std::vector<Entry> entries_;
  std::vector<LastFired> last_fired_;
  TimerCounters counters_;
  LatenessHistogram lateness_;
  TimePoint measurement_start_ = TimePoint::max();
  TimePoint measurement_end_ = TimePoint::max();
};

}  // namespace tactus::stress
