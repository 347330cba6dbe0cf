#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <tactus/reactor/detail/wait_queue.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus {
namespace detail {

class GroupState;
struct TaskFailure;

/// The part of a `SpawnedTask` that does not depend on its result. The task points back to it until either ends.
class SpawnedTaskBase {
 public:
  static constexpr bool is_single_use = true;
  static constexpr bool is_always_moved = true;  // It often lives outside the frame that awaits it.

  SpawnedTaskBase(SpawnedTaskBase&& other) noexcept { *this = std::move(other); }
  SpawnedTaskBase& operator=(SpawnedTaskBase&& other) noexcept;
  ~SpawnedTaskBase();

  /// Whether the task is queued or running.
  [[nodiscard]] bool is_pending() const noexcept { return stack_ != nullptr; }

  /// Cancels this task alone, which is no failure of the group.
  void cancel() noexcept;

  bool start(Waker waker) noexcept;

  /// The handle of the task that is executing, or null if that has been discarded.
  [[nodiscard]] static SpawnedTaskBase* find_current() noexcept;

 protected:
  SpawnedTaskBase() noexcept = default;

  void rethrow_failure() const;

 private:
  friend class GroupState;

  /// Returns false if the failure must wait for the group's shielded tasks.
  bool try_deliver_failure(Waker waker) noexcept;

  RootStack* stack_ = nullptr;
  std::shared_ptr<TaskFailure> failure_;
  std::optional<Waker> waker_;
  std::optional<Waiter> failure_waiter_;
  bool has_succeeded_ = false;
};

}  // namespace detail

/// The result of a task in a `TaskGroup`. Awaiting it moves from it, and discarding it leaves the task running.
/// If the task threw, or another's exception cancelled it, awaiting rethrows that, once the group's shielded tasks have
/// ended. If it was cancelled otherwise, awaiting throws `TaskCancelled`.
template <class T = void>
class SpawnedTask : public detail::SpawnedTaskBase {
 public:
  SpawnedTask() noexcept = default;

  T finish() {
    rethrow_failure();
    if constexpr (!std::is_void_v<T>) return std::move(*value_);
  }

 private:
  friend class TaskGroup;

  static Task<> store_result(Task<T> task) {
    T value = co_await task;
    if (auto* handle = static_cast<SpawnedTask*>(find_current())) handle->value_.emplace(std::move(value));
  }

  std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value_;
};

struct TaskGroupOptions {
  /// How many tasks run at once. The others are queued, and start in the order in which they were spawned.
  std::size_t max_concurrency = SIZE_MAX;
  /// If false, the tasks are independent: an exception goes to the task's awaiter if its `SpawnedTask` is being
  /// awaited, and otherwise to the reactor's error handler.
  bool cancel_on_error = true;
};

/// Owns any number of tasks. The first exception cancels the others, and `join_tasks` rethrows it; one that is never
/// rethrown goes to the reactor's error handler when the group is destroyed. Reactor thread only.
///
/// A group that is a local variable of a task, or a member of one, is nested in that task: its tasks inherit the
/// deadline and any stop request, and their shields delay its cancellation. Declare it after what its tasks refer to.
class TaskGroup {
 public:
  class [[nodiscard]] Wait : public detail::Waiter {
   public:
    using Waiter::Waiter;

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): awaitables are dispatched statically.
    bool start(Waker waker);
    void finish();

   private:
    std::uint64_t rethrown_count_ = 0;  // The group's, at the start.
  };

  /// Throws `std::invalid_argument` if `max_concurrency` is zero, and `std::length_error` if the group is nested in
  /// more than 1,000 groups, shields and `when_` calls.
  explicit TaskGroup(Reactor& reactor, const TaskGroupOptions& options = {});
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  /// Cancels the remaining tasks at once, even in a `shield`. To let them finish, await `join_tasks` first.
  ~TaskGroup();

  /// Queues `task` to start. It may be called at any time, also by the group's own tasks. After a failure it cancels
  /// `task`, and once no task is left it rethrows the exception as `join_tasks` does.
  template <class T>
  SpawnedTask<T> spawn_task(Task<T> task) {
    SpawnedTask<T> handle;
    if constexpr (std::is_void_v<T>) {
      add_task(std::move(task), handle);
    } else {
      add_task(SpawnedTask<T>::store_result(std::move(task)), handle);
    }
    return handle;
  }

  /// The same for a lambda, whose captures then live as long as the task. Pass the lambda, and do not call it.
  template <std::invocable F>
  auto spawn_task(F coroutine) {
    if constexpr (detail::AsyncFunction<F>) {
      detail::require_callable(coroutine, "spawn_task's coroutine");
      return spawn_task(detail::invoke_owned<detail::AsyncResult<F>>(std::move(coroutine)));
    } else {
      static_assert(false, "spawn_task needs a coroutine: declare the lambda with -> tactus::Task<>");
    }
  }

  /// Awaiting this waits until no task is left, and rethrows the first exception. The group can then be used again.
  /// Cancelling the wait leaves the tasks running. It throws `std::logic_error` in a task of this group.
  Wait join_tasks() noexcept;

  /// Awaiting this waits until a spawned task would not be queued, which bounds the memory of a fast producer.
  /// Producers continue one at a time, in order. After a failure it is `join_tasks`.
  Wait wait_for_capacity() noexcept;

  /// Cancels the current tasks: at once, or when they leave their `shield`.
  void cancel_tasks() noexcept;

  /// Asks the current tasks, and all later ones, to end. See `wait_for_stop`.
  void request_stop() noexcept;

  /// How many tasks are queued or running.
  [[nodiscard]] std::size_t get_task_count() const noexcept;

 private:
  void add_task(Task<> task, detail::SpawnedTaskBase& handle);

  std::shared_ptr<detail::GroupState> state_;
};

}  // namespace tactus
