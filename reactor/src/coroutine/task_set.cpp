#include "task_set.hpp"

#include "coroutine/coroutine_stack.hpp"

namespace tactus::detail {

void TaskSet::start_task(Task<> task) { add_task(std::move(task)).start(); }

RootStack& TaskSet::add_task(Task<> task) {
  loop_.check_thread();
  auto* stack = new RootStack{*this, std::move(task)};
  tasks_.push_back(*stack);
  ++task_count_;
  return *stack;
}

void TaskSet::request_stop() noexcept {
  if (std::exchange(is_stop_requested_, true)) return;
  for (IntrusiveList<RootStack>* tasks : {&tasks_, &cancelled_tasks_}) {
    tasks->for_each([](RootStack& task) { task.request_stop(); });
  }
}

void TaskSet::cancel_tasks() noexcept {
  while (RootStack* task = tasks_.pop_front()) {
    cancelled_tasks_.push_back(*task);
    task->cancel();
  }
}

void TaskSet::destroy_tasks() noexcept {
  while (task_count_ > 0) {
    RootStack& task = *(cancelled_tasks_.empty() ? tasks_ : cancelled_tasks_).pop_front();
    task.leave_owner();
    on_task_abandoned(task);
    task.destroy();
  }
}

bool TaskSet::contains(Waker waker) const noexcept {
  for (const RootStack* task = &get_root_task(waker);; task = &task->parent_->root_) {
    if (task->owner_ == this) return true;
    if (task->parent_ == nullptr) return false;
  }
}

void TaskSet::nest_in_current_task(const void* owner) {
  const CoroutineStack* stack = CoroutineStack::find_current();
  if (stack == nullptr || stack->top_ == nullptr || !stack->top_->contains(owner)) return;
  if (&stack->root_.loop_ != &loop_) return;
  stack->check_nesting_depth();
  enclosing_frame_ = stack->top_;
  is_stop_requested_ = stack->root_.is_stop_requested_;
  stack->root_.nested_groups_.push_back(*this);
}

void TaskSet::on_task_ended(RootStack& /*task*/, std::exception_ptr error) noexcept {
  if (error) loop_.report(std::move(error));
}

RootStack& get_root_task(Waker waker) noexcept { return CoroutineStack::from_waker(waker).get_root(); }

bool is_only_wait(Waker waker) noexcept {
  RootStack& root = get_root_task(waker);
  return &CoroutineStack::from_waker(waker) == &root && !root.has_nested_tasks();
}

TaskExecutionScope::TaskExecutionScope(Waker waker) noexcept
    : task_{get_root_task(waker)}, was_running_{std::exchange(task_.is_running_, true)} {}

TaskExecutionScope::~TaskExecutionScope() {
  task_.is_running_ = was_running_;
  if (task_.is_destroying_ && !was_running_) task_.destroy();
}

RootStack* find_current_task() noexcept {
  const CoroutineStack* stack = CoroutineStack::find_current();
  return stack != nullptr ? &stack->get_root() : nullptr;
}

void cancel_task(RootStack& task) noexcept { task.cancel(); }

}  // namespace tactus::detail
