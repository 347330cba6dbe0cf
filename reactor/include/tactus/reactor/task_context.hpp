#pragma once

#include <functional>

#include <tactus/reactor/detail/intrusive_list.hpp>
#include <tactus/reactor/task.hpp>

// What a task can ask about itself. The answers also cover the tasks that it awaits, and those of a `TaskGroup` that is
// one of their local variables.

namespace tactus {
namespace detail {

[[nodiscard]] bool is_stop_requested(Waker waker) noexcept;

/// Completes at once, with what `Query` returns for the awaiting task.
template <auto Query>
class [[nodiscard]] ContextQuery {
 public:
  static constexpr bool is_single_use = true;

  bool start(Waker waker) noexcept {
    waker_ = waker;
    return true;
  }
  [[nodiscard]] decltype(auto) finish() const { return std::invoke(Query, waker_); }

 private:
  Waker waker_;
};

class [[nodiscard]] StopWaiter : public Link<StopWaiter> {
 public:
  static constexpr bool is_single_use = true;

  StopWaiter() noexcept = default;
  StopWaiter(StopWaiter&& /*unstarted*/) noexcept {}

  bool start(Waker waker) noexcept;
  static void finish() noexcept {}

 private:
  friend class RootStack;

  Waker waker_;
};

}  // namespace detail

/// Awaiting this gives the task's `Reactor&`.
inline auto get_reactor() noexcept { return detail::ContextQuery<&Waker::reactor>{}; }

/// Awaiting this gives the tightest deadline of any `with_timeout` or `with_deadline` around the task, or
/// `TimePoint::max()`. In a `shield` it is no earlier than the end of that.
inline auto get_deadline() noexcept { return detail::ContextQuery<&Waker::get_deadline>{}; }

/// Awaiting this gives whether `TaskHandle::request_stop`, `TaskGroup::request_stop` or `TcpServer::shutdown` has asked
/// the task to end. A request cannot be withdrawn, and interrupts no other wait.
inline auto is_stop_requested() noexcept { return detail::ContextQuery<&detail::is_stop_requested>{}; }

/// Awaiting this waits for that request. Race it against other work with `when_any`.
inline detail::StopWaiter wait_for_stop() noexcept { return {}; }

}  // namespace tactus
