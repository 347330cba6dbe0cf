#pragma once

#include <concepts>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <tactus/reactor/awaitable.hpp>
#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/detail/frame.hpp>

namespace tactus {

/// A coroutine's return type. It starts when it is awaited or spawned, which can be done once, and it stays on that
/// reactor's thread. `co_await` returns its result, or rethrows its exception.
///
/// A call allocates one frame, from a cache of the thread. Stack usage is bounded, however many awaits follow one
/// another or nest. A task yields to the reactor after 256 awaits that complete without suspending, and in a loop that
/// only calls tasks after 512.
///
/// Cancelling destroys the frames, innermost first, so destructors run and the awaited operation is cancelled too.
/// Nothing is thrown. A task that cancels itself continues until its next `co_await` or `co_return`. A `shield` delays
/// that, and a stop request (task_context.hpp) leaves it to the task when to end.
template <class T = void>
class [[nodiscard]] Task : public detail::TaskBase {
 public:
  using promise_type = detail::Promise<T>;

  /// Awaiting or spawning an empty task throws `std::logic_error`.
  Task() noexcept = default;

  T finish() {
    rethrow_error();
    if constexpr (!std::is_void_v<T>) return std::move(*value_);
  }

 private:
  friend promise_type;

  explicit Task(detail::Frame& frame) noexcept : TaskBase{frame} {}

  std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value_;
};

inline Task<> detail::Promise<void>::get_return_object() noexcept {
  set_handle(*this);
  return Task<>{*this};
}

/// Thrown to the awaiter of a result whose task was cancelled.
class TaskCancelled : public std::runtime_error {
 public:
  TaskCancelled() : std::runtime_error{"the task was cancelled before it produced its result"} {}
};

/// A spawned task. Destroying this, or assigning over it, cancels at once, even in a `shield`; the task itself may do
/// either. One that is empty, or has outlived its reactor, is inert. Reactor thread only.
class [[nodiscard]] TaskHandle {
 public:
  TaskHandle() noexcept = default;
  TaskHandle(TaskHandle&& other) noexcept { attach(other.release()); }
  TaskHandle& operator=(TaskHandle&& other) noexcept;
  ~TaskHandle();

  /// Whether it has neither ended nor been cancelled. A cancelled task stays pending while it is in a `shield`.
  [[nodiscard]] bool pending() const noexcept { return stack_ != nullptr; }

  /// Returns whether it was pending.
  bool cancel() noexcept;

  /// Asks the task to end, which it learns from `wait_for_stop` or `is_stop_requested`.
  void request_stop() noexcept;

  /// Leaves this object empty, and the task to run until it ends or the reactor is destroyed.
  void detach() noexcept { release(); }

 private:
  friend class detail::RootStack;
  friend TaskHandle spawn(Reactor& reactor, Task<> task);

  void attach(detail::RootStack* stack) noexcept;
  detail::RootStack* release() noexcept;

  detail::RootStack* stack_ = nullptr;
};

/// Queues `task` for `reactor` to start. An exception that escapes it goes to the error handler.
TaskHandle spawn(Reactor& reactor, Task<> task);

namespace detail {

/// Whether `F` takes no argument and returns an awaitable.
template <class F>
concept AsyncFunction = std::invocable<F&> && Awaitable<std::invoke_result_t<F&>>;

template <class F>
using AsyncResult = AwaitResult<std::invoke_result_t<F&>>;

/// Keeps `coroutine` and its captures alive for as long as it runs.
template <class Result, class F>
Task<Result> invoke_owned(F coroutine) {
  if constexpr (std::is_void_v<Result>) {
    co_await coroutine();
  } else {
    co_return co_await coroutine();
  }
}

class Yield {
 public:
  static constexpr bool is_single_use = true;

  static bool start(Waker waker) noexcept {
    waker.wake();
    return false;
  }
  static void finish() noexcept {}
};

}  // namespace detail

/// The same for a lambda, whose captures then live as long as the task. Pass the lambda, and do not call it.
template <std::invocable F>
TaskHandle spawn(Reactor& reactor, F coroutine) {
  if constexpr (detail::AsyncFunction<F>) {
    detail::require_callable(coroutine, "spawn's coroutine");
    return spawn(reactor, detail::invoke_owned<void>(std::move(coroutine)));
  } else {
    static_assert(false, "spawn needs a coroutine: declare the lambda with -> tactus::Task<>");
    return {};
  }
}

template <class T>
TaskHandle spawn(Reactor& /*reactor*/, Task<T> /*task*/) {
  static_assert(false, "spawn takes a Task<>: use TaskGroup::spawn_task for a task that has a result");
  return {};
}

/// Awaiting this lets the reactor do other work first. It has no result.
[[nodiscard]] inline detail::Yield yield() noexcept { return {}; }

}  // namespace tactus
