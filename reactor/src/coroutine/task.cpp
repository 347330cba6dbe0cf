// Spawning, and the handle to a spawned task.

#include <tactus/reactor/task.hpp>

#include "coroutine/coroutine_stack.hpp"
#include "task_set.hpp"

namespace tactus {
namespace {

struct SpawnedTasks final : detail::Service {
  explicit SpawnedTasks(Reactor& reactor) : tasks{*detail::get_loop(reactor)} {}

  detail::TaskSet tasks;
};

}  // namespace

TaskHandle spawn(Reactor& reactor, Task<> task) {
  detail::LoopContext& loop = *detail::get_loop(reactor);
  detail::RootStack& stack = loop.get_service<SpawnedTasks>().tasks.add_task(std::move(task));
  stack.schedule_start();
  TaskHandle handle;
  handle.attach(&stack);
  return handle;
}

TaskHandle& TaskHandle::operator=(TaskHandle&& other) noexcept {
  detail::RootStack* stack = other.release();
  const TaskHandle old{std::move(*this)};  // Cancelled last, because its frames may own either handle.
  attach(stack);
  return *this;
}

TaskHandle::~TaskHandle() {
  if (pending()) stack_->destroy();
}

void TaskHandle::request_stop() noexcept {
  if (pending()) stack_->request_stop();
}

bool TaskHandle::cancel() noexcept {
  if (!pending()) return false;
  stack_->cancel();
  return true;
}

void TaskHandle::attach(detail::RootStack* stack) noexcept {
  stack_ = stack;
  if (stack != nullptr) stack->handle_ = this;
}

detail::RootStack* TaskHandle::release() noexcept {
  if (stack_ != nullptr) stack_->handle_ = nullptr;
  return std::exchange(stack_, nullptr);
}

}  // namespace tactus
