#include "driver/group_core.hpp"

#include <cassert>
#include <utility>

#include "clock/clock_id.hpp"
#include "errors.hpp"

namespace tactus::detail {

GroupCore::GroupCore(std::shared_ptr<LoopContext> loop, const TimerOptions& options)
    : TimerCore{options, loop->get_time_source(), loop->get_system_api()},
      loop_{std::move(loop)},
      time_source_{loop_->get_time_source()},
      timerfd_{*loop_, check_syscall(loop_->get_system_api().open_timer(to_clock_id(options.clock)), "timerfd_create"),
               *this, HandleKind::timer} {
  timerfd_.start(Operation::readable);
  if (time_source_ != nullptr) {
    time_source_->add_observer(*this);
  } else if (options.precise) {
    wake_lead_.emplace();
  }
}

std::shared_ptr<const GroupCore::RemoteLink> GroupCore::get_remote_link() {
  if (!remote_link_) remote_link_ = std::make_shared<RemoteLink>(this);
  return remote_link_;
}

void GroupCore::on_change() noexcept {
  loop_->check_thread();
  if (!is_linked()) loop_->schedule(*this, Phase::arming);
}

void GroupCore::on_close() noexcept {
  unlink();
  expiry_job_.unlink();
  if (remote_link_) remote_link_->store(nullptr);
  static_cast<void>(timerfd_.release());
  if (time_source_ != nullptr) time_source_->remove_observer(*this);
  loop_.reset();  // Timers that outlive the group keep this object, but must not keep the reactor's descriptors open.
}

void GroupCore::on_event(const Event& event) {
  if (event.result < 0) throw make_system_error(-event.result, "polling a timerfd");
  // The event is only a hint: io_uring still reports an expiry after the timerfd has been set again.
  if (armed_time_ <= get_clock_time()) record_wake_up();
  armed_time_ = never;
  is_timerfd_readable_ = true;
  loop_->schedule(expiry_job_, Phase::expiry);
  timerfd_.start(Operation::readable);
}

void GroupCore::expire_due_timers() {
  loop_->schedule(*this, Phase::arming);
  Timeline& timeline = get_timeline();
  if (timeline.is_paused()) return;
  if (timeline.get_clock() != Clock::monotonic) {
    expire(timeline.now(), loop_->get_time_budget());
  } else {
    // The start of the iteration, so that `Reactor::now` in a callback is never before the deadline.
    expire(get_deadline_at(loop_->now()), loop_->get_time_budget());
  }
}

void GroupCore::arm() {
  commit_changes();
  const Duration due_time = get_wake_time();
  const Duration wake_time =
      wake_lead_ && due_time != never ? saturating_subtract(due_time, wake_lead_->get()) : due_time;
  const Duration now = get_clock_time();
  if (wake_time <= now) {
    if (time_source_ != nullptr && armed_time_ <= now) record_wake_up();
    loop_->schedule(expiry_job_, Phase::expiry);
    // A precise group now polls until its deadline, which is fastest if the timerfd is not readable.
    if (is_timerfd_readable_ && due_time > now) set_timerfd(never);
  } else if (wake_time < armed_time_ || armed_time_ <= now || is_timerfd_readable_) {
    set_timerfd(wake_time);
  }
}

void GroupCore::record_wake_up() noexcept {
  assert(armed_time_ != never);
  count_wake_up();
  if (wake_lead_) wake_lead_->observe(get_clock_time() - armed_time_);
  armed_time_ = never;
}

void GroupCore::set_timerfd(Duration time) {
  if (time_source_ == nullptr) {
    const auto expiry = time != never ? std::optional{time} : std::nullopt;
    check_syscall(loop_->get_system_api().set_timer(get_timerfd(), expiry), "timerfd_settime");
  }
  armed_time_ = time;
  is_timerfd_readable_ = false;
  count_rearm();
}

/// The group's clock, from the reactor's cached reading if that is the same clock.
Duration GroupCore::get_clock_time() noexcept {
  return get_timeline().is_kernel_monotonic() ? loop_->now().time_since_epoch() : get_timeline().read_clock();
}

Duration GroupCore::get_time_until_wake() noexcept {
  const Duration wake_time = loop_->is_alive() ? get_wake_time() : never;
  return wake_time == never ? never : saturating_subtract(wake_time, get_clock_time());
}

}  // namespace tactus::detail
