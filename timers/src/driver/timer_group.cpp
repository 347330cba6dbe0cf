#include <memory>
#include <utility>

#include <tactus/timers/timer_group.hpp>

#include "driver/group_core.hpp"

namespace tactus {
namespace {

detail::GroupCore* create_group_core(Reactor& reactor, const TimerOptions& options) {
  std::shared_ptr<detail::LoopContext> loop = detail::get_loop(reactor);
  loop->check_thread();
  return new detail::GroupCore{std::move(loop), options};
}

}  // namespace

TimerGroup::TimerGroup(Reactor& reactor, const TimerOptions& options)
    : Scheduler{create_group_core(reactor, options)} {}

Reactor& TimerGroup::reactor() const { return get_group_core().get_loop().reactor(); }

int TimerGroup::native_handle() const noexcept { return get_group_core().get_timerfd(); }

detail::GroupCore& TimerGroup::get_group_core() const noexcept { return static_cast<detail::GroupCore&>(get_core()); }

}  // namespace tactus
