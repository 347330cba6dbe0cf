#include "timer_load/timer_load.hpp"

#include <utility>

namespace tactus::stress {

TimerLoad::TimerLoad(Reactor& reactor, const Settings& settings, const LoadPlan& plan)
    : plan_{plan}, oracle_{plan.get_timer_count() + settings.groups, settings.groups} {
  while (groups_.size() < settings.groups) {
    groups_.emplace_back(reactor, TimerOptions{.slack = settings.slack, .precise = settings.precise});
  }
}

// A group fires in deadline order, so a timer that is due before the group's sentinel and still pending after it is
// lost. This needs no timeout, and so no assumption about the speed of the machine.
void TimerLoad::start_drain(Callback<void()> done) {
  end_time_ = std::chrono::steady_clock::now() + 1ms;
  done_ = std::move(done);
  // The sentinels are not part of the load, so their lateness is recorded only if there are no other samples.
  if (oracle_.get_lateness().count() > 0) oracle_.set_measurement_end(end_time_);
  for (std::uint32_t slot = plan_.get_timer_count(); sentinels_.size() < groups_.size();
       ++slot, ++pending_sentinel_count_) {
    sentinels_.push_back(
        groups_[oracle_.get_group_index(slot)].at(end_time_, [this, record_fire = make_callback({slot, 0})] {
          record_fire();
          if (--pending_sentinel_count_ == 0) finish_drain();
        }));
    oracle_.record_start({slot, 0}, {end_time_, end_time_});
  }
}

void TimerLoad::abort_drain() {
  for (std::uint32_t slot = plan_.get_timer_count(); slot < plan_.get_timer_count() + sentinels_.size(); ++slot) {
    oracle_.record_cancel(slot, false, {end_time_, end_time_});
  }
  sentinels_.clear();
  finish_drain();
}

void TimerLoad::finish_drain() {
  if (!done_) return;
  for (std::uint32_t slot = 0; slot < plan_.get_timer_count(); ++slot)
    oracle_.record_cancel(slot, cancel_timer(slot), {end_time_, end_time_});
  std::exchange(done_, {})();
}

std::uint64_t TimerLoad::sum_group_stats(std::uint64_t TimerStats::* counter) const noexcept {
  std::uint64_t sum = 0;
  for (const TimerGroup& group : groups_) sum += group.stats().*counter;
  return sum;
}

}  // namespace tactus::stress
