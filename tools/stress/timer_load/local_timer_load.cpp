#include <algorithm>

#include "timer_load/timer_load.hpp"

namespace tactus::stress {
namespace {

using std::chrono::steady_clock;
using Action = LoadStep::Action;

class LocalTimerLoad final : public TimerLoad {
 public:
  LocalTimerLoad(Reactor& reactor, const Settings& settings, const LoadPlan& plan)
      : TimerLoad{reactor, settings, plan} {
    // The pages become resident only as the slots are filled, so they count towards the bytes per timer.
    timers_.reserve(plan.get_timer_count());
  }

  void execute_step(const LoadStep& step) override {
    if (step.slot == timers_.size()) timers_.emplace_back();
    Timer& timer = timers_[step.slot];
    const bool is_restart = step.action == Action::restart || step.action == Action::join_batch;

    const TimePoint before = steady_clock::now();
    oracle_.record_cancel(step.slot, is_restart ? timer.pending() : timer.cancel(),
                          oracle_.take_snapshot(step.slot, before));
    const std::optional<TimePoint> explicit_deadline = call_timer_api(step, timer, before);
    const TimePoint after = steady_clock::now();

    DeadlineBounds bounds = explicit_deadline ? DeadlineBounds{*explicit_deadline, *explicit_deadline}
                                              : DeadlineBounds{before + step.delay, after + step.delay};
    // If the reported deadline is consistent with both clock readings, check the timer against it exactly.
    const TimePoint reported_deadline = timer.deadline();
    if (bounds.earliest <= reported_deadline && reported_deadline <= bounds.latest)
      bounds = {reported_deadline, reported_deadline};
    bounds.latest = std::max(bounds.latest, after);

    if (is_restart) return oracle_.record_restart(step.slot, bounds);
    oracle_.record_start({step.slot, step.round}, bounds);
  }

 private:
  /// Returns the deadline if the call took a deadline, and nothing if it took a delay.
  std::optional<TimePoint> call_timer_api(const LoadStep& step, Timer& timer, TimePoint now) {
    TimerGroup& group = groups_[oracle_.get_group_index(step.slot)];
    const TimerId id{step.slot, step.round};
    switch (step.action) {
      case Action::at: {
        const TimePoint deadline = round_up_to_millisecond(now + step.delay);
        timer = group.at(deadline, make_callback(id));
        return deadline;
      }
      case Action::join_batch:
        if (batch_deadline_ <= now) batch_deadline_ = now + step.delay;
        timer.restart_at(batch_deadline_);
        return batch_deadline_;
      case Action::restart:
        timer.restart(step.delay);
        return std::nullopt;
      case Action::every:
        timer = group.every(plan_.get_tick_schedule(step.slot).period, {.first_delay = step.delay},
                            [this, id](const Tick& tick) { return handle_tick(id, tick); });
        return std::nullopt;
      default:
        timer = group.after(step.delay, make_callback(id));
        return std::nullopt;
    }
  }

  bool handle_tick(TimerId id, const Tick& tick) noexcept {
    const TimePoint now = steady_clock::now();
    return oracle_.record_tick(id, now, tick, plan_.get_tick_schedule(id.slot));
  }

  bool cancel_timer(std::uint32_t slot) noexcept override { return slot < timers_.size() && timers_[slot].cancel(); }

  std::vector<Timer> timers_;
  TimePoint batch_deadline_;
};

}  // namespace

std::unique_ptr<TimerLoad> make_local_load(Reactor& reactor, const Settings& settings, const LoadPlan& plan) {
  return std::make_unique<LocalTimerLoad>(reactor, settings, plan);
}

}  // namespace tactus::stress
