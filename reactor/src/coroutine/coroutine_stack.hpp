#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>

#include <tactus/reactor/detail/intrusive_list.hpp>
#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/reactor/task.hpp>
#include <tactus/reactor/task_context.hpp>

#include "loop_context.hpp"
#include "task_set.hpp"

namespace tactus::detail {

class BranchStack;
class SpawnedTaskBase;

/// A stack of frames, each awaiting the one above it, and the loop that runs the top one.
///
/// Frames never resume one another: each returns to that loop, which keeps the thread's stack flat without
/// tail calls. A spawned task is a root stack, and the branches of a `JoinAwaiter` make a tree of stacks under it.
///
/// Resuming a frame destroys those above it, which is how a timeout cancels. If one of them encloses a shield, the
/// stack is *unwinding* instead: what is not shielded is destroyed, the remainder no longer runs, and the end of each
/// shield makes it try again.
///
/// coroutine_stack.cpp runs stacks, and cancellation.cpp unwinds them.
class CoroutineStack : public Job, public TaskMemory {
 public:
  [[nodiscard]] static CoroutineStack& from_waker(Waker waker) noexcept { return *Frame::from_waker(waker).stack_; }

  /// The stack that is executing on this thread, or null.
  [[nodiscard]] static CoroutineStack* find_current() noexcept { return current_; }

  [[nodiscard]] RootStack& get_root() const noexcept { return root_; }

  /// Like `Waker::wake`, but the task can run in the current `Phase::ready`.
  static void hand_off(Waker waker) noexcept;

  /// Runs the task of `waker`, whose tree is executing, as soon as the current stack has suspended or ended.
  static void continue_next(Waker waker) noexcept;

 protected:
  /// Throws `std::logic_error` if the task is empty. `enclosing_frame` may be null.
  CoroutineStack(RootStack& root, Frame* enclosing_frame, Task<> task);
  ~CoroutineStack() { unwind_to(nullptr); }

  /// Destroys the frames above `frame`, after those of the branches that they await, whether shielded or not.
  void unwind_to(const Frame* frame) noexcept;

  /// Adds to the shield count of this stack, and of each that encloses it.
  void add_shields(std::ptrdiff_t count) noexcept;

  /// Throws `std::length_error` if the recursion through groups and shields could get too deep.
  void check_nesting_depth() const;

 private:
  friend class BranchStack;
  friend class Frame;
  friend class RootStack;
  friend class TaskBase;
  friend class TaskSet;
  friend class tactus::Waker;

  /// Called when the task has returned or thrown.
  virtual void on_finished() noexcept = 0;

  [[nodiscard]] static std::size_t get_depth(const Frame* frame) noexcept {
    return frame != nullptr ? frame->depth_ : 0;
  }
  [[nodiscard]] bool is_cancelled() const noexcept;

  void push(TaskBase& task);
  void set_woken_frame(Frame* frame) noexcept;
  void wake(Frame* frame) noexcept;
  void run(Phase phase) override;
  void run_frames() noexcept;
  void destroy_top_frame() noexcept;
  void unwind_branches() noexcept;
  bool try_unwind_to(Frame* frame) noexcept;
  bool try_cancel_groups(const Frame& frame) noexcept;

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local CoroutineStack* current_ = nullptr;

  RootStack& root_;
  CoroutineStack* parent_;  // The stack that awaits this branch, or in which this task's group is nested.
  Task<> task_;
  IntrusiveList<BranchStack> branches_;  // Those that the top frame awaits.
  Frame* top_ = nullptr;
  Frame* woken_frame_ = nullptr;
  Frame* unwind_target_ = nullptr;  // While unwinding. Null stands for the whole stack.
  std::uint32_t shield_count_ = 0;  // In this stack and in all that it encloses.
  std::uint32_t nesting_depth_;
  bool is_top_ready_ = false;
  bool has_top_thrown_ = false;
  bool is_unwinding_ = false;
};

/// A task that the top frame of another stack awaits.
class BranchStack : public CoroutineStack, public Link<BranchStack> {
 public:
  /// Runs it before anything else of its tree, once the parent has suspended.
  void start_next() noexcept;

  void set_shielded(bool is_shielded);

  /// The shield's limit has passed.
  void expire_shield() noexcept;

 protected:
  BranchStack(Waker parent, Task<> task);
  ~BranchStack();

  [[nodiscard]] std::exception_ptr take_error() noexcept;

 private:
  friend class CoroutineStack;

  bool is_shielded_ = false;
};

/// A spawned task. It destroys itself when it ends or is cancelled.
class RootStack final : public CoroutineStack, public Link<RootStack> {
 public:
  RootStack(TaskSet& owner, Task<> task)
      : CoroutineStack{*this, owner.enclosing_frame_, std::move(task)},
        loop_{owner.loop_},
        owner_{&owner},
        is_stop_requested_{owner.is_stop_requested_} {}

  /// Runs the task now, until it first suspends. That may destroy the stack.
  void start() noexcept { run_tree(*this); }

  void schedule_start() noexcept { wake(top_); }

  /// Destroys the tree once it is in no shield.
  void cancel() noexcept;

  /// Destroys the tree: at once, or if any of it is running, when that has suspended.
  void destroy() noexcept;

  void request_stop() noexcept;

  [[nodiscard]] LoopContext& get_loop() const noexcept { return loop_; }
  [[nodiscard]] bool is_stop_requested() const noexcept { return is_stop_requested_; }
  [[nodiscard]] bool has_returned() const noexcept { return has_returned_; }
  [[nodiscard]] bool has_nested_tasks() noexcept;

  // For its `TaskGroup`.
  SpawnedTaskBase* result = nullptr;
  bool is_started = false;

 private:
  friend class BranchStack;
  friend class CoroutineStack;
  friend class Frame;
  friend class StopWaiter;
  friend class TaskBase;
  friend class TaskExecutionScope;
  friend class TaskSet;
  friend class tactus::TaskHandle;
  friend class tactus::Waker;

  ~RootStack() = default;

  void on_finished() noexcept override { has_returned_ = true; }

  /// Runs `first`, and then the stacks of the tree that it makes runnable. That may destroy the tree.
  void run_tree(CoroutineStack& first) noexcept;
  TaskSet* leave_owner() noexcept;

  LoopContext& loop_;
  TaskSet* owner_;
  TaskHandle* handle_ = nullptr;
  WorkToken work_token_ = WorkScope::make_token(WorkKind::finite);
  IntrusiveList<Job> runnable_stacks_;
  IntrusiveList<TaskSet> nested_groups_;
  IntrusiveList<StopWaiter> stop_waiters_;
  unsigned remaining_overdraft_ = 0;  // How many tasks may start once the budget of awaits is exhausted.
  bool is_running_ = false;
  bool is_destroying_ = false;
  bool has_returned_ = false;
  bool is_stop_requested_;
};

inline bool CoroutineStack::is_cancelled() const noexcept { return root_.is_destroying_ || is_unwinding_; }

}  // namespace tactus::detail
