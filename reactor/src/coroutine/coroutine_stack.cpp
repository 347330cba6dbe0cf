// Runs tasks: their frames, the stacks of frames, and wake-ups.

#include "coroutine/coroutine_stack.hpp"

#include <cstdint>
#include <stdexcept>

namespace tactus {
namespace detail {
namespace {

// How many awaits may complete without suspending before a task yields.
constexpr unsigned awaits_per_run = 256;

}  // namespace

Frame::FinalAwaiter Frame::final_suspend() noexcept {
  stack_->is_top_ready_ = caller_ != nullptr;
  if (stack_->has_top_thrown_) return {.has_returned = false};
  stack_->top_ = caller_;
  return {.has_returned = true};
}

void Frame::unhandled_exception() noexcept {
  stack_->has_top_thrown_ = true;
  // The awaiter of a cancelled task never resumes, so it cannot receive the exception.
  if (caller_ != nullptr && stack_->is_cancelled()) return stack_->root_.loop_.report(std::current_exception());
  task_->error_ = std::current_exception();
}

bool Frame::contains(const void* object) const noexcept {
  return reinterpret_cast<std::uintptr_t>(object) - reinterpret_cast<std::uintptr_t>(handle_.address()) < size_;
}

bool Frame::is_cancelled() const noexcept { return stack_->is_cancelled(); }

CoroutineStack::CoroutineStack(RootStack& root, Frame* enclosing_frame, Task<> task)
    : root_{root},
      parent_{enclosing_frame != nullptr ? enclosing_frame->stack_ : nullptr},
      task_{std::move(task)},
      nesting_depth_{parent_ != nullptr ? parent_->nesting_depth_ + 1 : 0} {
  push(task_);
  woken_frame_ = top_;
  if (enclosing_frame != nullptr) top_->deadline_ = enclosing_frame->deadline_;
}

void CoroutineStack::push(TaskBase& task) {
  Frame* frame = task.release();
  if (frame == nullptr) throw std::logic_error{"the task is empty: it has been moved from, or has run already"};
  frame->task_ = &task;
  frame->stack_ = this;
  frame->depth_ = get_depth(top_) + 1;
  if (top_ != nullptr) frame->deadline_ = top_->deadline_;
  frame->caller_ = std::exchange(top_, frame);
}

/// Of two frames that are to resume, the lower wins, since that cancels the other.
void CoroutineStack::set_woken_frame(Frame* frame) noexcept {
  root_.loop_.check_thread();
  if (!Job::is_linked() || get_depth(frame) < get_depth(woken_frame_)) woken_frame_ = frame;
}

void CoroutineStack::wake(Frame* frame) noexcept {
  set_woken_frame(frame);
  root_.loop_.schedule(*this, Phase::ready);
}

void CoroutineStack::hand_off(Waker waker) noexcept {
  CoroutineStack& stack = from_waker(waker);
  stack.set_woken_frame(&Frame::from_waker(waker));
  stack.root_.loop_.schedule_handoff(stack);
}

void CoroutineStack::continue_next(Waker waker) noexcept {
  CoroutineStack& stack = from_waker(waker);
  stack.set_woken_frame(&Frame::from_waker(waker));
  stack.root_.runnable_stacks_.push_front(stack);
}

void CoroutineStack::run(Phase /*phase*/) { root_.run_tree(*this); }

[[gnu::always_inline]] inline void CoroutineStack::run_frames() noexcept {
  current_ = this;
  Job::unlink();
  Frame* frame = woken_frame_;
  if (shield_count_ > 0 || is_unwinding_) [[unlikely]] {
    if (is_unwinding_ && get_depth(unwind_target_) < get_depth(frame)) frame = unwind_target_;
    if (!try_unwind_to(frame) || frame == nullptr) return;
  } else if (top_ != frame) {
    unwind_to(frame);
  }
  is_top_ready_ = true;
  while (std::exchange(is_top_ready_, false) && !is_cancelled()) {
    top_->handle_.resume();
    if (has_top_thrown_) [[unlikely]] {
      has_top_thrown_ = false;
      destroy_top_frame();
    }
  }
  if (top_ == nullptr) on_finished();
}

/// Branches start, and continue their parents, from this loop, because a nested call would recurse.
void RootStack::run_tree(CoroutineStack& first) noexcept {
  is_running_ = true;
  remaining_overdraft_ = awaits_per_run;
  const unsigned outer_budget = std::exchange(Frame::await_budget_, awaits_per_run);
  CoroutineStack* const outer_stack = current_;
  // Even with an empty token, so that the task does not inherit the scope of whatever resumed it.
  WorkScope::run_in(work_token_, [&] {
    for (Job* next = &first; next != nullptr && !is_destroying_; next = runnable_stacks_.pop_front()) {
      static_cast<CoroutineStack*>(next)->run_frames();
    }
  });
  current_ = outer_stack;
  Frame::await_budget_ = outer_stack != nullptr && outer_stack->is_cancelled() ? 0 : outer_budget;
  is_running_ = false;
  if (is_destroying_ || top_ == nullptr) destroy();
}

BranchStack::BranchStack(Waker parent, Task<> task)
    : CoroutineStack{from_waker(parent).root_, &Frame::from_waker(parent), std::move(task)} {
  parent_->branches_.push_back(*this);
}

void BranchStack::start_next() noexcept { root_.runnable_stacks_.push_front(*this); }

std::exception_ptr BranchStack::take_error() noexcept { return task_.take_error(); }

TaskBase& TaskBase::operator=(TaskBase&& other) noexcept {
  Frame* frame = other.release();
  const TaskBase old{std::move(*this)};
  adopt(frame);
  return *this;
}

TaskBase::~TaskBase() {
  if (Frame* frame = release()) frame->handle_.destroy();
}

void TaskBase::adopt(Frame* frame) noexcept {
  frame_ = frame;
  if (frame != nullptr) frame->task_ = this;
}

Frame* TaskBase::release() noexcept { return std::exchange(frame_, nullptr); }

bool TaskBase::start(Waker waker) {
  CoroutineStack& stack = CoroutineStack::from_waker(waker);
  stack.push(*this);
  // A yield here would let a cancellation come between a call and its first statement, such as a shield. So the yield
  // is left to the next await of anything else, for as long as there may be one.
  RootStack& root = stack.root_;
  const bool is_overdraft = !Frame::has_await_budget() && root.remaining_overdraft_ > 0;
  if (is_overdraft) --root.remaining_overdraft_;
  stack.is_top_ready_ = is_overdraft || stack.top_->try_continue();
  return false;
}

}  // namespace detail

void Waker::wake() const noexcept { frame_->stack_->wake(frame_); }

void Waker::resume() const noexcept {
  detail::CoroutineStack& stack = *frame_->stack_;
  stack.set_woken_frame(frame_);
  // Two branches of one tree must not run nested, since the inner one could destroy the outer.
  stack.root_.is_running_ ? wake() : stack.root_.run_tree(stack);
}

bool Waker::woken() const noexcept { return frame_->stack_->is_linked() && frame_->stack_->woken_frame_ == frame_; }

Reactor& Waker::reactor() const { return frame_->stack_->root_.loop_.reactor(); }

}  // namespace tactus
