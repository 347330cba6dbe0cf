#include <optional>

#include <tactus/timers/timer_thread.hpp>

#include "loop_context.hpp"

namespace tactus {
namespace {

/// Owned by the reactor, so that the group and its callbacks are destroyed on their own thread.
struct ThreadTimers final : detail::Service {
  explicit ThreadTimers(Reactor& /*reactor*/) {}

  std::optional<TimerGroup> group;
};

}  // namespace

TimerThread::TimerThread(const TimerOptions& options, const ReactorOptions& reactor_options)
    : thread_{reactor_options} {
  detail::run_and_wait(detail::Environment::find_current(), remote(), [&](Reactor& reactor) {
    RemoteTimers::operator=(
        RemoteTimers{detail::get_loop(reactor)->get_service<ThreadTimers>().group.emplace(reactor, options)});
  });
}

}  // namespace tactus
