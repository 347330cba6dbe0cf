#include <algorithm>

#include <tactus/timers/remote_timers.hpp>

#include "timer_load/timer_load.hpp"

namespace tactus::stress {
namespace {

using std::chrono::steady_clock;
using Action = LoadStep::Action;

constexpr std::size_t max_queued_posts = 4096;

/// The oracle stays on the reactor's thread and is updated by posts, because a lock around the calls would prevent the
/// races that this load tests. The posts of one thread run in order, including those that the library makes.
class RemoteTimerLoad final : public TimerLoad {
 public:
  RemoteTimerLoad(Reactor& reactor, const Settings& settings, const LoadPlan& plan)
      : TimerLoad{reactor, settings, plan}, remote_{reactor.remote()}, remote_groups_(groups_.begin(), groups_.end()) {
    timers_.reserve(plan.get_timer_count());
  }

  void execute_step(const LoadStep& step) override {
    if (step.slot == timers_.size()) timers_.emplace_back();
    RemoteTimer& timer = timers_[step.slot];
    const TimerId id{step.slot, step.round};
    const bool is_restart = step.action == Action::restart;

    // Cancel before a restart too, because only the result of `cancel` tells whether the old deadline won the race.
    const GroupSnapshot snapshot = oracle_.take_snapshot(step.slot, steady_clock::now());
    remote_.post(
        [this, id, snapshot, was_pending = timer.cancel()] { oracle_.record_cancel(id.slot, was_pending, snapshot); });

    TimePoint deadline = steady_clock::now() + step.delay;
    if (step.action == Action::at) deadline = round_up_to_millisecond(deadline);
    remote_.post([this, id, is_restart, bounds = DeadlineBounds{deadline, TimePoint::max()}] {
      if (is_restart) return oracle_.record_restart(id.slot, bounds);
      oracle_.record_start(id, bounds);
    });

    if (is_restart) {
      timer.restart(step.delay);
      deadline = steady_clock::now() + step.delay;
    } else {
      timer = remote_groups_[oracle_.get_group_index(step.slot)].at(deadline, make_callback(id));
    }
    // The timer is known to be in its group, and subject to the ordering check, only once this post runs.
    remote_.post(
        [this, id, deadline] { oracle_.set_latest_deadline(id.slot, std::max(deadline, steady_clock::now())); });
  }

  [[nodiscard]] bool is_backed_up() const noexcept override { return remote_.load().queued_posts > max_queued_posts; }

 private:
  bool cancel_timer(std::uint32_t slot) noexcept override { return slot < timers_.size() && timers_[slot].cancel(); }

  Remote remote_;
  std::vector<RemoteTimers> remote_groups_;
  std::vector<RemoteTimer> timers_;
};

}  // namespace

std::unique_ptr<TimerLoad> make_remote_load(Reactor& reactor, const Settings& settings, const LoadPlan& plan) {
  return std::make_unique<RemoteTimerLoad>(reactor, settings, plan);
}

}  // namespace tactus::stress
