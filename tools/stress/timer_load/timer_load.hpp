#pragma once

#include <memory>
#include <vector>

#include <tactus/timers/timer_group.hpp>

#include "settings.hpp"
#include "timer_load/load_plan.hpp"
#include "timer_load/timer_oracle.hpp"

namespace tactus::stress {

/// One reactor's timer groups, and the oracle that checks them. A subclass calls the timer API. `execute_step` and
/// `is_backed_up` run on the pacer's thread, and all other members on the reactor's.
class TimerLoad {
 public:
  virtual ~TimerLoad() = default;

  virtual void execute_step(const LoadStep& step) = 0;

  /// Whether the pacer should wait for the reactor to catch up.
  [[nodiscard]] virtual bool is_backed_up() const noexcept { return false; }

  /// After the last step: waits until every group has fired its due timers, cancels the others, and calls `done`.
  void start_drain(Callback<void()> done);

  /// After `start_drain`: stops waiting, and counts the timers that should have fired as lost.
  void abort_drain();

  [[nodiscard]] TimerOracle& get_oracle() noexcept { return oracle_; }

  /// Sums `counter` over the groups.
  [[nodiscard]] std::uint64_t sum_group_stats(std::uint64_t TimerStats::* counter) const noexcept;

 protected:
  TimerLoad(Reactor& reactor, const Settings& settings, const LoadPlan& plan);

  /// Returns whether the timer was pending.
  virtual bool cancel_timer(std::uint32_t slot) noexcept = 0;

  static TimePoint round_up_to_millisecond(TimePoint time) {
    return std::chrono::ceil<std::chrono::milliseconds>(time);
  }

  auto make_callback(TimerId id) noexcept {
    return [this, id] { oracle_.record_fire(id, std::chrono::steady_clock::now()); };
  }

  const LoadPlan& plan_;
  TimerOracle oracle_;
  std::vector<TimerGroup> groups_;

 private:
  void finish_drain();

  std::vector<Timer> sentinels_;  // One for each group, in the slots after the plan's.
  std::size_t pending_sentinel_count_ = 0;
  TimePoint end_time_;
  Callback<void()> done_;
};

/// A load whose steps are executed on the reactor's thread.
[[nodiscard]] std::unique_ptr<TimerLoad> make_local_load(Reactor& reactor, const Settings& settings,
                                                         const LoadPlan& plan);

/// A load whose steps are executed on another thread. `plan` must have no `join_batch` or `every` steps.
[[nodiscard]] std::unique_ptr<TimerLoad> make_remote_load(Reactor& reactor, const Settings& settings,
                                                          const LoadPlan& plan);

}  // namespace tactus::stress
