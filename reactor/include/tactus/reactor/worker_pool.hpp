#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/outcome.hpp>
#include <tactus/reactor/reactor.hpp>

namespace tactus {

namespace detail {
class WorkItem;
class WorkQueue;
}  // namespace detail

/// A job on a `WorkerPool`. Destroying this, or assigning over it, cancels; its own callback may do either.
/// One that is empty, or has outlived its reactor, is inert. Reactor thread only.
class [[nodiscard]] WorkerJob {
 public:
  WorkerJob() noexcept = default;
  WorkerJob(WorkerJob&&) noexcept = default;
  WorkerJob& operator=(WorkerJob&& other) noexcept;
  ~WorkerJob() { cancel(); }

  /// Whether the callback has yet to run.
  [[nodiscard]] bool pending() const noexcept;

  /// Destroys the callback without running it, and returns whether it prevented the work too. Work that has started
  /// runs to completion, so it should own what it uses. It never waits for a worker.
  bool cancel() noexcept;

  /// Leaves this object empty, and the job and its callback to run.
  void detach() noexcept { item_.reset(); }

 private:
  friend class WorkerPool;

  explicit WorkerJob(std::shared_ptr<detail::WorkItem> item) noexcept : item_{std::move(item)} {}

  std::shared_ptr<detail::WorkItem> item_;
};

struct WorkerOptions {
  std::size_t threads = 4;
  /// How many jobs may wait while every thread is busy.
  std::size_t max_queued = 1024;
};

/// The result type of `Work`, which its callback receives in an `Outcome`.
template <class Work>
using WorkResult = std::remove_cvref_t<std::invoke_result_t<std::decay_t<Work>&>>;

/// Threads for work that would block a reactor. Jobs start in submission order. Any number of reactors may share it.
class WorkerPool {
 public:
  /// Starts the threads. Throws `std::system_error` if that fails, and `std::invalid_argument` if `threads` is 0.
  explicit WorkerPool(const WorkerOptions& options = {});
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  /// Fails the jobs that have not started with a `std::system_error` of `operation_canceled`, and waits for the rest.
  /// Aborts if called from a job's work.
  ~WorkerPool();

  /// Runs `work()` on a worker, and then `done(outcome)` on `reactor`, whose thread this must be. `done` runs exactly
  /// once, in a later iteration, unless the job is cancelled or the reactor destroyed. It is destroyed on this thread.
  /// If the queue is full, it throws a `std::system_error` of `resource_unavailable_try_again`, and runs neither.
  /// Throws `std::invalid_argument` if `work` or `done` is empty or null.
  template <class Work, std::invocable<Outcome<WorkResult<Work>>> Done>
  WorkerJob submit(Reactor& reactor, Work&& work, Done&& done) {
    using Result = WorkResult<Work>;
    detail::refuse_coroutine<std::invoke_result_t<Done, Outcome<Result>>>();
    detail::require_callable(work, "WorkerPool::submit's work");
    detail::require_callable(done, "WorkerPool::submit's done");
    if constexpr (std::is_void_v<Result>) {
      return enqueue(reactor, std::forward<Work>(work),
                     [done = std::forward<Done>(done)](std::exception_ptr error) mutable {
                       done(Outcome<void>{std::move(error)});
                     });
    } else {
      auto result = std::make_shared<std::optional<Result>>();
      return enqueue(
          reactor, [result, work = std::forward<Work>(work)]() mutable { result->emplace(work()); },
          [result, done = std::forward<Done>(done)](std::exception_ptr error) mutable {
            done(error ? Outcome<Result>{std::move(error)} : Outcome<Result>{std::in_place, std::move(**result)});
          });
    }
  }

 private:
  WorkerJob enqueue(Reactor& reactor, Callback<void()> work, Callback<void(std::exception_ptr)> done);
  void shut_down() noexcept;

  std::shared_ptr<detail::WorkQueue> queue_;
  std::vector<std::thread> threads_;
};

}  // namespace tactus
