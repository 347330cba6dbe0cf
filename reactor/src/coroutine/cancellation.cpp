// Ends tasks early: by destroying their frames, after any shields, or by a stop request.

#include <cassert>
#include <format>
#include <stdexcept>

#include <tactus/reactor/detail/wait_queue.hpp>

#include "coroutine/coroutine_stack.hpp"

namespace tactus::detail {
namespace {

constexpr std::uint32_t max_nesting_depth = 1000;

thread_local bool is_cancelling = false;

}  // namespace

bool is_cancelling_task() noexcept { return is_cancelling; }

void CoroutineStack::destroy_top_frame() noexcept {
  assert(top_ != nullptr);
  const bool was_cancelling = std::exchange(is_cancelling, true);
  std::exchange(top_, top_->caller_)->handle_.destroy();
  is_cancelling = was_cancelling;
}

void CoroutineStack::unwind_to(const Frame* frame) noexcept {
  if (top_ == frame) return;
  unwind_branches();
  while (top_ != frame) destroy_top_frame();
  // A destructor may have woken a frame that has been destroyed since.
  Job::unlink();
}

/// A post-order traversal in a loop. Left to the frames' destructors, each level of nesting would recurse.
void CoroutineStack::unwind_branches() noexcept {
  for (CoroutineStack* stack = this; stack != this || !branches_.empty();) {
    if (BranchStack* branch = stack->branches_.pop_front()) {
      stack = branch;
    } else {
      stack->unwind_to(nullptr);
      stack = stack->parent_;
    }
  }
}

/// Returns false, and leaves the stack unwinding, if a shield keeps some of the frames above `frame` alive.
bool CoroutineStack::try_unwind_to(Frame* frame) noexcept {
  is_unwinding_ = false;  // The end of a shield during this call needs no further attempt.
  bool is_blocked = false;
  if (shield_count_ > 0) {
    branches_.for_each(
        [&](BranchStack& branch) { is_blocked |= branch.is_shielded_ || !branch.try_unwind_to(nullptr); });
  }
  while (shield_count_ > 0 && top_ != frame && !is_blocked) {
    is_blocked = !try_cancel_groups(*top_);
    if (!is_blocked) destroy_top_frame();
  }
  if (!is_blocked) unwind_to(frame);
  // A frame that will not resume must not hold up a queue, in which a shielded section may be next.
  if (is_blocked && top_->waiter_ != nullptr) top_->waiter_->cancel();
  Job::unlink();
  // A destructor has cancelled the whole task.
  if (is_unwinding_) return try_unwind_to(nullptr) && frame == nullptr;
  is_unwinding_ = is_blocked;
  unwind_target_ = frame;
  return !is_blocked;
}

bool CoroutineStack::try_cancel_groups(const Frame& frame) noexcept {
  bool has_shield = false;
  root_.nested_groups_.for_each([&](TaskSet& group) {
    if (group.enclosing_frame_ != &frame) return;
    group.cancel_tasks();
    has_shield |= group.shield_count_ > 0;
  });
  return !has_shield;
}

void CoroutineStack::add_shields(std::ptrdiff_t count) noexcept {
  for (CoroutineStack* stack = this; stack != nullptr; stack = stack->parent_) {
    stack->shield_count_ += count;
    if (TaskSet* owner = stack->root_.owner_; stack == &stack->root_ && owner != nullptr) owner->shield_count_ += count;
    if (count < 0 && stack->is_unwinding_ && stack->top_ != nullptr) stack->wake(stack->top_);
  }
}

void CoroutineStack::check_nesting_depth() const {
  if (nesting_depth_ <= max_nesting_depth) return;
  throw std::length_error{std::format("a TaskGroup or shield is nested in more than {} groups, shields and when_ calls",
                                      max_nesting_depth)};
}

void BranchStack::set_shielded(bool is_shielded) {
  if (is_shielded) parent_->check_nesting_depth();
  if (std::exchange(is_shielded_, is_shielded) != is_shielded) parent_->add_shields(is_shielded ? 1 : -1);
}

void BranchStack::expire_shield() noexcept {
  if (!is_shielded_) return;
  set_shielded(false);
  const CoroutineStack* stack = parent_;
  while (stack != nullptr && !stack->is_unwinding_) stack = stack->parent_;
  if (stack == nullptr) return;
  root_.loop_.invoke_and_report([] { throw std::runtime_error{"a shielded section was cancelled at its limit"}; });
}

BranchStack::~BranchStack() {
  if (!is_shielded_) return;
  set_shielded(false);
  root_.loop_.invoke_and_report([] {
    throw std::runtime_error{"a shielded section was cancelled, because the owner of its task was destroyed"};
  });
}

void RootStack::cancel() noexcept {
  if (shield_count_ == 0) return destroy();
  set_woken_frame(nullptr);
  is_unwinding_ = true;
  unwind_target_ = nullptr;
  if (!is_running_) return run_tree(*this);
  Frame::await_budget_ = 0;
  wake(nullptr);
}

void RootStack::destroy() noexcept {
  loop_.check_thread();
  is_destroying_ = true;
  if (handle_ != nullptr) handle_->detach();
  if (is_running_) {
    Frame::await_budget_ = 0;
    return;
  }
  // It counts as running, so that no destructor in a frame can resume it.
  is_running_ = true;
  if (top_ != nullptr) WorkScope::run_in(work_token_, [this] { unwind_to(nullptr); });
  std::exception_ptr error = task_.take_error();
  if (TaskSet* owner = leave_owner()) {
    owner->on_task_ended(*this, std::move(error));
  } else if (error) {
    loop_.report(std::move(error));
  }
  delete this;
}

TaskSet* RootStack::leave_owner() noexcept {
  if (owner_ == nullptr) return nullptr;
  if (shield_count_ > 0 && parent_ != nullptr) parent_->add_shields(-std::ptrdiff_t{shield_count_});
  parent_ = nullptr;
  owner_->shield_count_ -= shield_count_;
  --owner_->task_count_;
  Link<RootStack>::unlink();
  return std::exchange(owner_, nullptr);
}

void RootStack::request_stop() noexcept {
  loop_.check_thread();
  if (std::exchange(is_stop_requested_, true)) return;
  while (const StopWaiter* waiter = stop_waiters_.pop_front()) waiter->waker_.wake();
  nested_groups_.for_each([](TaskSet& group) { group.request_stop(); });
}

bool RootStack::has_nested_tasks() noexcept {
  bool has_tasks = false;
  nested_groups_.for_each([&](const TaskSet& group) { has_tasks |= group.get_task_count() > 0; });
  return has_tasks;
}

bool is_stop_requested(Waker waker) noexcept { return get_root_task(waker).is_stop_requested(); }

bool StopWaiter::start(Waker waker) noexcept {
  RootStack& root = get_root_task(waker);
  if (root.is_stop_requested()) return true;
  waker_ = waker;
  root.stop_waiters_.push_back(*this);
  return false;
}

}  // namespace tactus::detail
