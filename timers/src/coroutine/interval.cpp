#include <stdexcept>

#include <tactus/timers/interval.hpp>

namespace tactus {

Interval::Interval(TimerGroup& timers, Period period, const EveryOptions& options)
    : timer_{timers.every(period, options, [this](const Tick& tick) { on_tick(tick); })} {}

Interval::~Interval() {
  if (waiter_ != nullptr) waiter_->is_waiting_ = false;
}

void Interval::on_tick(Tick tick) noexcept {
  if (Next* waiter = std::exchange(waiter_, nullptr)) {
    waiter->is_waiting_ = false;
    waiter->tick_ = tick;
    return waiter->waker_.resume();
  }
  if (unconsumed_tick_) tick.missed += unconsumed_tick_->missed + 1;
  unconsumed_tick_ = tick;
}

Interval::Next::~Next() {
  if (is_waiting_) interval_->waiter_ = nullptr;
}

bool Interval::Next::start(Waker waker) {
  if (interval_->waiter_ != nullptr) throw std::logic_error{"Interval::next is already awaited by another task"};
  if (interval_->unconsumed_tick_) {
    tick_ = *std::exchange(interval_->unconsumed_tick_, std::nullopt);
    return true;
  }
  waker_ = waker;
  is_waiting_ = true;
  interval_->waiter_ = this;
  return false;
}

}  // namespace tactus
