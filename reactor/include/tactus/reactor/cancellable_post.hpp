#pragma once

#include <memory>
#include <utility>

#include <tactus/reactor/detail/run_state.hpp>
#include <tactus/reactor/remote.hpp>

namespace tactus {

/// A posted task that can be cancelled. Destroying this, or assigning over it, cancels. Any thread; the const member
/// functions may be called concurrently.
class [[nodiscard]] CancellablePost {
 public:
  CancellablePost() noexcept = default;

  /// Posts as `Remote::post` does, with one more allocation. Cancelled or not, the task is destroyed when it is
  /// dequeued.
  template <Postable F>
  CancellablePost(const Remote& remote, F&& task, Priority priority = Priority::normal)
      : state_{std::make_shared<detail::RunState>()} {
    detail::require_callable(task, "CancellablePost's task");
    remote.post(
        [request = detail::RunRequest{state_}, task = std::forward<F>(task)](Reactor& reactor) mutable {
          if (const auto run = request.get_state()->try_start()) detail::invoke_post(task, reactor);
        },
        priority);
  }

  CancellablePost(CancellablePost&&) noexcept = default;
  CancellablePost& operator=(CancellablePost&& other) noexcept {
    CancellablePost old{std::move(other)};
    state_.swap(old.state_);
    return *this;
  }
  ~CancellablePost() { cancel(); }

  /// Returns true if this call prevented the run, and false if the task is running, has run, was cancelled before or
  /// was destroyed with its reactor. It never blocks.
  bool cancel() const noexcept { return state_ && state_->cancel(); }  // NOLINT(modernize-use-nodiscard)

  /// Whether the task has yet to start.
  [[nodiscard]] bool pending() const noexcept { return state_ && state_->pending(); }
  [[nodiscard]] bool running() const noexcept { return state_ && state_->running(); }

  /// Blocks while the task is running. After `cancel` and `wait` the task is not running and never will.
  /// A call from the task itself would deadlock, and aborts with a message.
  void wait() const noexcept {
    if (state_) state_->wait();
  }

  /// Leaves this object empty, and the task to run.
  void detach() noexcept { state_.reset(); }

 private:
  std::shared_ptr<detail::RunState> state_;
};

}  // namespace tactus
