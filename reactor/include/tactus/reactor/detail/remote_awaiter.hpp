#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <tactus/reactor/detail/store_outcome.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus::detail {

/// An awaitable that is complete from the start.
template <class F>
struct Invocation {
  static bool start(Waker /*waker*/) noexcept { return true; }
  auto finish() { return function(); }

  F function;
};

/// Returns an awaitable for the result of `function`, whether or not that is a coroutine.
template <class F>
auto make_remote_awaitable(F& function, Reactor& reactor) {
  const auto invoke = [&]() -> decltype(auto) {
    if constexpr (std::is_invocable_v<F&>) {
      return function();
    } else {
      return function(reactor);
    }
  };
  if constexpr (Awaitable<decltype(invoke())>) {
    return invoke();
  } else {
    return Invocation{invoke};
  }
}

template <class F>
using RemoteResult = AwaitResult<decltype(make_remote_awaitable(std::declval<F&>(), std::declval<Reactor&>()))>;

/// Gives the awaiting frame the deadline of a task on another reactor.
struct InheritDeadline {
  [[nodiscard]] bool start(Waker waker) const noexcept {
    Frame::from_waker(waker).exchange_deadline(deadline);
    return true;
  }
  static void finish() noexcept {}

  TimePoint deadline;
};

/// Runs a function as a task of another reactor.
template <class F>
class RemoteAwaiter {
 public:
  using Result = RemoteResult<F>;

  RemoteAwaiter(Remote target, F function) : target_{std::move(target)}, function_{std::move(function)} {}
  RemoteAwaiter(RemoteAwaiter&&) = default;  // NOLINT(performance-noexcept-move-constructor): it follows `F`.
  ~RemoteAwaiter() {
    if (!call_ || !std::exchange(call_->waker, std::nullopt)) return;
    try_post(target_, [call = std::move(call_)] { call->task.cancel(); });
  }

  bool start(Waker waker) {
    call_ = std::make_shared<Call>(waker.reactor().remote(), waker.get_deadline(), waker);
    target_.post([completion = Completion{call_}, function = std::move(function_)](Reactor& reactor) mutable {
      const std::shared_ptr<Call> call = completion.call;
      call->task = spawn(reactor, run_call(std::move(completion), std::move(function), reactor));
    });
    return false;
  }

  Result finish() {
    if (!call_->outcome) throw TaskCancelled{};
    return std::move(*call_->outcome).value();
  }

 private:
  struct Call {
    const Remote caller;
    const TimePoint deadline;
    std::optional<Waker> waker;  // The awaiter's thread only. Set while it waits.
    TaskHandle task{};           // The target's thread only.
    std::optional<Outcome<Result>> outcome{};
  };

  /// Resumes the awaiter when it is destroyed, so that a call which never runs or never returns ends the wait too.
  struct Completion {
    explicit Completion(std::shared_ptr<Call> owned_call) noexcept : call{std::move(owned_call)} {}
    Completion(Completion&&) noexcept = default;
    ~Completion() {
      if (!call) return;
      call->task.detach();
      try_post(call->caller, [ended_call = call] {
        if (const std::optional<Waker> waker = std::exchange(ended_call->waker, std::nullopt)) waker->resume();
      });
    }

    std::shared_ptr<Call> call;
  };

  static Task<> run_call(Completion completion, F function, Reactor& reactor) {
    Call& call = *completion.call;
    co_await InheritDeadline{call.deadline};
    co_await store_outcome([&] { return make_remote_awaitable(function, reactor); }, call.outcome);
  }

  Remote target_;
  F function_;
  std::shared_ptr<Call> call_;
};

}  // namespace tactus::detail
