#include "remote/remote_timer_state.hpp"

#include <cassert>
#include <stdexcept>

namespace tactus::detail {

/// The callback of the detached timer.
class RemoteTimerState::TimerCallback {
 public:
  TimerCallback(Ticket ticket, TimerCore& core) noexcept : ticket_{std::move(ticket)}, core_{&core} {}
  TimerCallback(TimerCallback&&) noexcept = default;
  ~TimerCallback() {
    RemoteTimerState* state = ticket_.get_state();
    if (state == nullptr) return;
    state->timer_ = nullptr;
    state->cancel_generation(ticket_.get_generation());
    if (!state->pending()) state->token_ = {};
  }

  void operator()() const { ticket_.get_state()->fire(*core_, ticket_.get_generation()); }

 private:
  Ticket ticket_;
  TimerCore* core_;
};

Duration RemoteTimerState::StartRequest::get_deadline(TimerCore& core) const {
  if (kind == Kind::time) return core.get_deadline_at(clock, value);
  return kind == Kind::delay_end ? core.get_timeline().from_clock(clock, value) : core.get_deadline_after(value);
}

void RemoteTimerState::start_after(const Pointer& self, Delay delay) {
  if (const std::optional<ClockReading> end = self->group_->get_time_after(delay)) {
    post_start(self, {end->value, end->clock, StartRequest::Kind::delay_end});
  } else {
    post_start(self, {delay.get(), Clock::monotonic, StartRequest::Kind::delay_from_post});
  }
}

void RemoteTimerState::start_at(const Pointer& self, ClockReading time) {
  post_start(self, {time.value, time.clock, StartRequest::Kind::time});
}

void RemoteTimerState::set_period(const Pointer& self, Period period) {
  if (!self->get_period()) throw std::logic_error{"set_period needs a timer that was started by every"};
  self->group_->get_remote().post([self, period] {
    Ticker& ticker = *self->repetition_->ticker;
    if (ticker.get_period() != period) ticker.change_period(period, {});
  });
  if (self->period_.exchange(period.whole()) == period.whole() || !self->pending()) return;
  start_after(self, saturating_add(period.whole(), period.fraction() > 0 ? 1ns : 0ns));
}

void RemoteTimerState::post_start(const Pointer& self, StartRequest request) {
  request.was_pending = self->pending();
  // The post's own token carries the origin to the reactor, so the scope is suspended if the timer must not take it.
  std::optional<WorkScope> empty_scope;
  if (request.was_pending || self->get_period()) empty_scope.emplace(WorkToken{});
  Ticket ticket{self, self->start_generation()};
  if (self->group_->is_closed()) return;
  self->group_->get_remote().post([ticket = std::move(ticket), request]() mutable {
    RemoteTimerState& state = *ticket.get_state();
    state.apply_start(request, std::move(ticket));
  });
}

void RemoteTimerState::post_removal(Pointer self) noexcept {
  const std::shared_ptr<const RemoteGroup> group = self->group_;
  const WorkScope empty_scope{WorkToken{}};
  // If this fails, the cancel has still taken effect. The timer leaves its group at its deadline, without running.
  try_post(group->get_remote(), [self = std::move(self)] {
    if (self->pending()) return;
    self->remove_timer();
    self->token_ = {};
  });
}

void RemoteTimerState::apply_start(StartRequest request, Ticket ticket) {
  GroupCore* core = group_->find_core();
  if (core == nullptr || !pending()) {
    token_ = {};
    return;
  }
  const Duration deadline = request.get_deadline(*core);
  // Even for a superseded start, because the restart that follows keeps this origin.
  update_token(*core, deadline, request.was_pending);
  if (!is_pending_in(ticket.get_generation())) return;
  remove_timer();
  const WorkScope empty_scope{WorkToken{}};
  timer_ = Timer{*core, deadline, TimerCallback{std::move(ticket), *core}}.transfer_to_group();
}

void RemoteTimerState::update_token(const TimerCore& core, Duration deadline, bool was_pending) {
  const WorkToken previous = std::move(token_);
  std::optional<WorkScope> previous_scope;
  if (was_pending) previous_scope.emplace(previous);
  if (!WorkScope::is_active()) return;
  if (const std::optional<WorkKind> kind = core.get_work_kind(deadline)) token_ = WorkScope::make_token(*kind);
}

void RemoteTimerState::remove_timer() noexcept {
  if (timer_ != nullptr) group_->find_core()->get_object_pool().destroy(timer_);
  assert(timer_ == nullptr);
}

void RemoteTimerState::fire(TimerCore& core, Generation generation) {
  const Run run = try_start(generation, repetition_.has_value());
  if (!run) return;
  const WorkToken token = std::move(token_);
  // A later run of `repeat` is in the scope of the timer's own token already.
  const WorkScope scope{token ? token.get_counter() : WorkScope::get_origin()};
  const auto stop_timer = [&] {
    cancel_generation(generation);
    core.stop_running_timer();
  };
  try {
    if (!function_(get_period() ? core.begin_tick(*repetition_->ticker) : Tick{})) stop_timer();
  } catch (...) {
    if (repetition_ && repetition_->stops_on_error) stop_timer();
    throw;
  }
}

}  // namespace tactus::detail
