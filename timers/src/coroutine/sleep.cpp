#include <memory>
#include <utility>

#include <tactus/timers/sleep.hpp>

#include "loop_context.hpp"

namespace tactus {
namespace {

struct TaskTimers final : detail::Service {
  explicit TaskTimers(Reactor& reactor) : group{reactor} {}

  TimerGroup group;
};

}  // namespace

TimerGroup& detail::get_task_timers(Reactor& reactor) {
  return detail::get_loop(reactor)->get_service<TaskTimers>().group;
}

bool Sleep::defer_for_backlog(Reactor& reactor, BacklogWait& wait) noexcept {
  const std::shared_ptr<detail::LoopContext> loop = detail::get_loop(reactor);
  // Only a manual clock fires a timer exactly at its deadline, and then nothing has stalled.
  if (wait.mark == 0 && loop->get_time_source() != nullptr && reactor.now() <= timer_.deadline()) return false;
  for (; wait.backlog_index <= std::to_underlying(detail::Backlog::ready_jobs); ++wait.backlog_index) {
    const detail::Backlog backlog{wait.backlog_index};
    if (wait.mark == 0) wait.mark = loop->mark_backlog(backlog);
    if (wait.mark != 0 && loop->has_backlog_before(backlog, wait.mark)) {
      timer_.restart(0ns);  // The slot that the expiry reserved is still free, so this does not allocate.
      return timer_.pending();
    }
    wait.mark = 0;
  }
  return false;
}

}  // namespace tactus
