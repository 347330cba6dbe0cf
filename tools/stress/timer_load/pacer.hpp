#pragma once

#include <cstdint>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/watcher.hpp>

#include "random_generator.hpp"
#include "timer_load/load_plan.hpp"
#include "timer_load/timer_load.hpp"

namespace tactus::stress {

/// Executes the steps of a plan when they are due, in small batches so that it does not delay the timers. It has its
/// own timerfd, so that a fault in the timers under test cannot stop the test. Reactor thread only.
class Pacer {
 public:
  Pacer(Reactor& reactor, const LoadPlan& plan, TimerLoad& load);

  /// Starts one timer in each slot, without a rate limit.
  void start_initial_timers(Callback<void()> done);

  /// Executes the remaining steps, with their times relative to `start_time`.
  void start_updates(TimePoint start_time, Callback<void()> done);

  /// Skips the remaining steps, and calls `done` if it has not been called.
  void stop();

  [[nodiscard]] std::uint64_t count_executed_steps() const noexcept { return next_index_; }

  /// A hash of the executed steps, which is equal for equal loads.
  [[nodiscard]] std::uint64_t get_digest() const noexcept { return RandomGenerator{digest_}.generate_word(); }

 private:
  void start_steps(std::uint64_t end_index, Callback<void()> done);
  void execute_due_steps();
  [[nodiscard]] TimePoint get_next_step_time() const noexcept;
  void arm_timerfd(TimePoint time);

  const LoadPlan& plan_;
  TimerLoad& load_;
  Descriptor timerfd_;
  Watcher watcher_;
  TimePoint start_time_;
  std::uint64_t next_index_ = 0;
  std::uint64_t end_index_ = 0;
  RandomGenerator digest_{0};
  Callback<void()> done_;
};

}  // namespace tactus::stress
