#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <tactus/reactor/time.hpp>

namespace tactus {

class Reactor;

namespace detail {
class Frame;
}

/// Continues a suspended task. It is valid until that `co_await` ends. Reactor thread only.
class Waker {
 public:
  Waker() noexcept = default;

  /// Queues the task for the reactor to continue. It runs no user code, so it is safe in any callback or destructor.
  void wake() const noexcept;

  /// Continues the task within this call, which may destroy the awaitable and whatever else the task can reach.
  /// Use it as the last statement of a reactor callback.
  void resume() const noexcept;

  /// Whether `wake` has been called for this wait.
  [[nodiscard]] bool woken() const noexcept;

  [[nodiscard]] Reactor& reactor() const;

  /// The tightest deadline around this wait, or `TimePoint::max()`.
  [[nodiscard]] TimePoint get_deadline() const noexcept;

 private:
  friend class detail::Frame;

  explicit Waker(detail::Frame& frame) noexcept : frame_{&frame} {}

  detail::Frame* frame_ = nullptr;
};

/// What a task can `co_await`, put a timeout on, or race. To wrap a callback API of your own, write a class in which:
/// - `start` starts the operation, and returns true if it is complete, or else arranges one call to the `Waker`;
/// - `finish` returns the result, or throws;
/// - the destructor cancels.
///
/// It stands for one wait, and is never moved once started. `co_await` takes a temporary or the result of `std::move`.
/// It also takes a named one, and moves from it, if its class declares `static constexpr bool is_single_use = true`,
/// as tactus's own do.
template <class A>
concept Awaitable = std::move_constructible<A> && requires(A& awaitable, Waker waker) {
  { awaitable.start(waker) } -> std::same_as<bool>;
  awaitable.finish();
};

/// The result type of `co_await` on an `A`.
template <Awaitable A>
using AwaitResult = decltype(std::declval<A&>().finish());

}  // namespace tactus
