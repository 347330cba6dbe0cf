#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <tactus/reactor/when.hpp>
#include <tactus/timers/sleep.hpp>

namespace tactus {
namespace detail {

class ShieldAwaiter {
 public:
  ShieldAwaiter(Delay limit, Task<> section);

  bool start(Waker waker);
  void finish() {
    limit_.timer_.cancel();
    join_.finish();
  }

 private:
  JoinAwaiter join_{JoinAwaiter::Until::all};
  Sleep limit_;
};

}  // namespace detail

/// Awaits `awaitable`, and delays any cancellation of the awaiting task until it has ended, or until `limit` has passed
/// since the `co_await`. It is for a commit or a clean-up that must not stop halfway. The result is that of
/// `awaitable`.
///
/// It delays `cancel`, timeouts, the end of a `when_any`, another task's failure in a `TaskGroup`, and the deadline of
/// `TcpServer::shutdown`. The frames around it stay alive meanwhile, with their locks and groups, but do not resume, so
/// the result is then discarded. It cannot delay the destruction of the task's owner: its handle, group, server or
/// reactor. If that or `limit` cancels the section, the error handler is told.
///
/// It throws `std::length_error` if it is nested in more than 1,000 groups, shields and `when_` calls.
template <Awaitable A>
Task<AwaitResult<A>> shield(Delay limit, A awaitable) {
  std::optional<BranchResult<A>> result;
  co_await detail::ShieldAwaiter{limit, detail::run_branch(std::move(awaitable), result)};
  if constexpr (!std::is_void_v<AwaitResult<A>>) co_return std::move(*result);
}

}  // namespace tactus
