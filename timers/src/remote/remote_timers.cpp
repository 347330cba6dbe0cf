#include <tactus/timers/remote_timers.hpp>

#include "remote/remote_timer_state.hpp"

namespace tactus {

using detail::RemoteTimerState;

RemoteTimer& RemoteTimer::operator=(RemoteTimer&& other) noexcept {
  RemoteTimer previous{std::move(other)};
  state_.swap(previous.state_);
  return *this;
}

RemoteTimer::~RemoteTimer() {
  if (state_) state_->cancel();
  detach();
}

bool RemoteTimer::cancel() const noexcept {
  if (!pending()) return false;
  const bool prevented_run = state_->cancel();
  RemoteTimerState::post_removal(state_);
  return prevented_run;
}

void RemoteTimer::restart(Delay delay) const {
  if (state_) RemoteTimerState::start_after(state_, delay);
}

std::optional<Duration> RemoteTimer::get_period() const noexcept {
  return state_ ? state_->get_period() : std::nullopt;
}

void RemoteTimer::set_period(Period period) const {
  if (state_) RemoteTimerState::set_period(state_, period);
}

bool RemoteTimer::pending() const noexcept { return state_ && state_->pending(); }

bool RemoteTimer::running() const noexcept { return state_ && state_->running(); }

void RemoteTimer::wait() const noexcept {
  if (state_) state_->wait();
}

void RemoteTimer::detach() noexcept {
  if (state_) RemoteTimerState::post_removal(std::move(state_));
}

RemoteTimers::RemoteTimers(TimerGroup& group) {
  group.get_group_core().get_loop().check_thread();
  group_ = std::make_shared<const detail::RemoteGroup>(group.get_group_core());
}

RemoteTimer RemoteTimers::start_after(Delay delay, TickFunction function) const {
  if (!group_) return {};
  RemoteTimer timer{std::make_shared<RemoteTimerState>(group_, std::move(function))};
  timer.restart(delay);
  return timer;
}

RemoteTimer RemoteTimers::start_at(detail::ClockReading time, TickFunction function) const {
  if (!group_) return {};
  RemoteTimer timer{std::make_shared<RemoteTimerState>(group_, std::move(function))};
  RemoteTimerState::start_at(timer.state_, time);
  return timer;
}

RemoteTimer RemoteTimers::start_every(Period period, const EveryOptions& options, TickFunction function) const {
  if (!group_) return {};
  detail::Ticker ticker{period, options};
  const Delay first_delay = ticker.start(options.first_delay);
  RemoteTimer timer{std::make_shared<RemoteTimerState>(group_, std::move(function),
                                                       RemoteTimerState::Repetition{ticker, options.stop_on_error})};
  timer.restart(first_delay);
  return timer;
}

RemoteTimer RemoteTimers::start_repeat(Delay first_delay, const RepeatOptions& options, RepeatFunction function) const {
  if (!group_) return {};
  auto run_once = [group = group_.get(), last_delay = first_delay, function = std::move(function)](
                      const Tick&) mutable { return group->find_core()->run_repeat(last_delay, function); };
  RemoteTimer timer{std::make_shared<RemoteTimerState>(
      group_, std::move(run_once), RemoteTimerState::Repetition{std::nullopt, options.stop_on_error})};
  timer.restart(first_delay);
  return timer;
}

}  // namespace tactus
