#include <algorithm>

#include <tactus/timers/timer.hpp>

namespace tactus {

static_assert(sizeof(void*) != 8 || sizeof(Timer) == detail::TimerNode::timer_size);

Timer& Timer::replace_with(Timer& other) noexcept {
  const Timer previous{std::move(*this)};  // Destroyed last, because its captures may own `other`.
  move_from(other);
  return *this;
}

void Timer::destroy() noexcept {
  detail::TimerCore* core = detach_from_core();
  callback_ = {};  // Before the release, because a large capture is stored in the core's pool.
  core->release();
}

TimePoint Timer::deadline() const noexcept {
  return core_ != nullptr ? core_->get_timeline().to_steady(TimerNode::deadline) : TimePoint{};
}

Duration Timer::remaining() const noexcept {
  if (!pending()) return Duration::zero();
  return std::max(detail::saturating_subtract(TimerNode::deadline, core_->get_timeline().now()), Duration::zero());
}

std::optional<Duration> Timer::get_period() const noexcept {
  const detail::Ticker* ticker = core_ != nullptr ? core_->find_ticker(*this) : nullptr;
  return ticker != nullptr ? std::optional{ticker->get_period().whole()} : std::nullopt;
}

void Timer::set_period(Period period) {
  if (core_ != nullptr) core_->set_period(*this, period);
}

void Timer::detach() {
  if (pending()) {
    transfer_to_group();
  } else {
    *this = Timer{};
  }
}

Timer* Timer::transfer_to_group() {
  auto* pooled = core_->get_object_pool().create<Timer>(std::move(*this));
  pooled->flags.is_detached = true;
  return pooled;
}

}  // namespace tactus
