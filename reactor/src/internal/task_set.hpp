#pragma once

#include <cstddef>
#include <exception>

#include <tactus/reactor/detail/intrusive_list.hpp>
#include <tactus/reactor/task.hpp>

#include "loop_context.hpp"

namespace tactus::detail {

class RootStack;

/// Owns spawned tasks, and stops or cancels them together.
class TaskSet : public Link<TaskSet> {
 public:
  explicit TaskSet(LoopContext& loop) noexcept : loop_{loop} {}

  /// A subclass must call `destroy_tasks` itself, before its members are destroyed.
  virtual ~TaskSet() { destroy_tasks(); }

  /// Adds `task` and runs it until it first suspends, which may destroy this set.
  void start_task(Task<> task);

  /// Adds `task` without running it.
  RootStack& add_task(Task<> task);

  /// It also applies to later tasks.
  void request_stop() noexcept;

  /// A task that is in a shield stays in the set until it has left that.
  void cancel_tasks() noexcept;

  /// Cancels every task at once, without calling `on_task_ended`.
  void destroy_tasks() noexcept;

  [[nodiscard]] std::size_t get_task_count() const noexcept { return task_count_; }

  /// Whether the task of `waker` is in this set, or in a group that is nested in such a task.
  [[nodiscard]] bool contains(Waker waker) const noexcept;

 protected:
  /// Nests the set in the executing task, if `owner` is among the local variables of its current frame.
  void nest_in_current_task(const void* owner);

  /// A task has returned, thrown or been cancelled, and its frames have been destroyed.
  virtual void on_task_ended(RootStack& task, std::exception_ptr error) noexcept;

  /// A task has left the set, and is about to be destroyed with it.
  virtual void on_task_abandoned(RootStack& /*task*/) noexcept {}

  LoopContext& loop_;

 private:
  friend class CoroutineStack;
  friend class RootStack;

  IntrusiveList<RootStack> tasks_;
  IntrusiveList<RootStack> cancelled_tasks_;
  std::size_t task_count_ = 0;
  std::size_t shield_count_ = 0;
  Frame* enclosing_frame_ = nullptr;
  bool is_stop_requested_ = false;
};

/// The spawned task that `waker` continues a part of.
[[nodiscard]] RootStack& get_root_task(Waker waker) noexcept;

/// Whether nothing else of that task can run during this wait: it is in no `when_` call, and has no nested tasks.
[[nodiscard]] bool is_only_wait(Waker waker) noexcept;

/// Makes a suspended task count as executing, while a callback that is stored in one of its frames runs. Cancelling the
/// task then takes effect when the scope ends.
class TaskExecutionScope {
 public:
  explicit TaskExecutionScope(Waker waker) noexcept;
  TaskExecutionScope(const TaskExecutionScope&) = delete;
  TaskExecutionScope& operator=(const TaskExecutionScope&) = delete;
  ~TaskExecutionScope();

 private:
  RootStack& task_;
  bool was_running_;
};

/// The spawned task that is executing on this thread, or null.
[[nodiscard]] RootStack* find_current_task() noexcept;

/// Cancels at once, or when the task leaves its shield.
void cancel_task(RootStack& task) noexcept;

/// Whether this thread is destroying the frames of a task that was cancelled or has thrown.
[[nodiscard]] bool is_cancelling_task() noexcept;

/// For a destructor: whether its scope is left by a cancellation or an exception, as opposed to normally.
/// `uncaught_exception_count` is the value of `std::uncaught_exceptions` at construction.
[[nodiscard]] inline bool is_scope_interrupted(int uncaught_exception_count) noexcept {
  return is_cancelling_task() || std::uncaught_exceptions() > uncaught_exception_count;
}

}  // namespace tactus::detail
