#include <format>
#include <stdexcept>

#include <tactus/reactor/detail/wait_queue.hpp>

#include "coroutine/coroutine_stack.hpp"
#include "errors.hpp"

namespace tactus::detail {

bool Waiter::join_queue(Waker waker) noexcept {
  WaitQueue& queue = *queue_;
  waker_ = waker;
  Frame::from_waker(waker).waiter_ = this;
  if (!queue.has_waiters() && queue.permit_count_ == 0 && queue.is_closed_) {
    state_ = WaitState::rejected;
    queue.references_.push_back(*this);
    return true;
  }
  if (queue.waiter_count_++ == 0 && queue.permit_count_ > 0) {
    unlink();
    queue.grant_permit(*this);
    return true;
  }
  state_ = WaitState::waiting;
  queue.waiting_.push_back(*this);
  return false;
}

void Waiter::cancel() noexcept {
  const WaitState state = std::exchange(state_, WaitState::idle);
  if (state == WaitState::idle) return;
  if (state == WaitState::immediate) return queue_->release();
  Frame::from_waker(waker_).waiter_ = nullptr;
  unlink();
  if (state >= WaitState::rejected) return;
  --queue_->waiter_count_;
  if (state == WaitState::granted) queue_->granted_ = nullptr;
  queue_->release(state == WaitState::granted ? 1 : 0);
}

bool Waiter::take_granted_permit() noexcept {
  if (state_ != WaitState::granted) {
    cancel();
    return false;
  }
  state_ = WaitState::idle;
  Frame::from_waker(waker_).waiter_ = nullptr;
  --queue_->waiter_count_;
  queue_->granted_ = nullptr;
  queue_->release(0);
  return true;
}

void Waiter::throw_destroyed(const char* owner_name) {
  throw std::logic_error{std::format("the {} that the task was waiting for has been destroyed", owner_name)};
}

void WaitQueue::grant_permit(Waiter& waiter) noexcept {
  --permit_count_;
  granted_ = &waiter;
  waiter.state_ = Waiter::WaitState::granted;
}

void WaitQueue::dispatch() noexcept {
  if (!waiting_.empty() && permit_count_ > 0) {
    auto& waiter = static_cast<Waiter&>(*waiting_.pop_front());
    grant_permit(waiter);
    CoroutineStack::hand_off(waiter.waker_);
  } else if (is_closed_) {
    reject_waiters();
  }
  if (reports_available_permits_ && waiting_.empty() && permit_count_ > 0) on_permits_available();
}

void WaitQueue::end_waits(Waiter::WaitState state) noexcept {
  while (auto* waiter = static_cast<Waiter*>(waiting_.pop_front())) {
    --waiter_count_;
    references_.push_back(*waiter);
    waiter->state_ = state;
    CoroutineStack::hand_off(waiter->waker_);
  }
}

void WaitQueue::detach_all() noexcept {
  if (Waiter* waiter = std::exchange(granted_, nullptr)) {
    --waiter_count_;
    waiter->state_ = Waiter::WaitState::detached;
    waiter->reset();
  }
  end_waits(Waiter::WaitState::detached);
  while (QueueReference* reference = references_.pop_front()) reference->reset();
}

void WaitQueue::bind_to_thread() noexcept {
  check_new_thread();
  thread_marker_ = Frame::get_thread_marker();
}

void WaitQueue::check_new_thread() const noexcept {
  if (thread_marker_ == nullptr) return;
  abort_with_message("an object for the tasks of one reactor, such as a Mutex, was awaited on two threads");
}

}  // namespace tactus::detail
