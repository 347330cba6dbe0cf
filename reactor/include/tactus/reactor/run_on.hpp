#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <tactus/reactor/detail/remote_awaiter.hpp>
#include <tactus/reactor/task.hpp>
#include <tactus/reactor/worker_pool.hpp>

namespace tactus {
namespace detail {

template <class Work>
class WorkerAwaiter {
 public:
  WorkerAwaiter(WorkerPool& pool, Work work) : pool_{pool}, work_{std::move(work)} {}

  bool start(Waker waker) {
    job_ = pool_.submit(waker.reactor(), std::move(work_), [this, waker](Outcome<WorkResult<Work>> outcome) {
      outcome_.emplace(std::move(outcome));
      waker.resume();
    });
    return false;
  }

  WorkResult<Work> finish() { return std::move(*outcome_).value(); }

 private:
  WorkerPool& pool_;
  Work work_;
  std::optional<Outcome<WorkResult<Work>>> outcome_;
  WorkerJob job_;
};

template <class Work>
Task<WorkResult<Work>> await_worker(WorkerPool& pool, Work work) {
  // Input that the task has just read may still be in the reactor's buffer. It is copied out when the task suspends,
  // which must happen before a worker can access it.
  co_await yield();
  co_return co_await WorkerAwaiter<Work>{pool, std::move(work)};
}

template <class F>
Task<RemoteResult<F>> await_remote(Remote remote, F function) {
  co_await yield();  // As in `await_worker`.
  co_return co_await RemoteAwaiter<F>{std::move(remote), std::move(function)};
}

}  // namespace detail

/// Runs `work(args...)` on a worker, and returns its result or rethrows its exception. It also throws what
/// `WorkerPool::submit` throws. The work and its arguments are copied or moved in, as for a `std::thread`.
///
/// Cancelling does not stop or wait for work that has started, so it should own what it uses, and not refer to the
/// task's variables.
template <class Work, class... Args>
auto run_on(WorkerPool& pool, Work&& work, Args&&... args) {
  detail::require_callable(work, "run_on's work");
  return detail::await_worker(pool, [work = std::forward<Work>(work), ... args = std::forward<Args>(args)]() mutable {
    return std::invoke(std::move(work), std::move(args)...);
  });
}

/// Runs `function()` or `function(reactor)` on another reactor, and returns its result or rethrows its exception. If it
/// returns a task or another awaitable, that is awaited there. Throws `TaskCancelled` if that reactor is destroyed
/// first.
///
/// Cancelling also cancels the remote task, but does not wait for it, so `function` should own what it uses.
template <Postable F>
Task<detail::RemoteResult<F>> run_on(Remote remote, F function) {
  detail::require_callable(function, "run_on's function");
  return detail::await_remote(std::move(remote), std::move(function));
}

}  // namespace tactus
