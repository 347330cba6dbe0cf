#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/time.hpp>

namespace tactus {

class Reactor;

namespace detail {
class RemoteQueue;
using Post = Callback<void(Reactor&), 40>;

template <class F>
decltype(auto) invoke_post(F& task, [[maybe_unused]] Reactor& reactor) {
  if constexpr (std::is_invocable_v<F&>) {
    refuse_coroutine<decltype(task())>();
    return task();
  } else {
    refuse_coroutine<decltype(task(reactor))>();
    return task(reactor);
  }
}
}  // namespace detail

/// A callable that can be posted. It takes nothing, or the reactor that runs it.
template <class F>
concept Postable = std::is_invocable_v<std::decay_t<F>&> || std::is_invocable_v<std::decay_t<F>&, Reactor&>;

enum class Priority {
  normal,
  urgent,  ///< Runs ahead of normal posts, which go first once after an iteration that ran only urgent ones.
};

/// A reactor's utilization. The difference between two readings gives a rate.
struct Load {
  std::uint64_t turns = 0;       ///< Iterations of the event loop.
  Duration busy{};               ///< Time in `run` or `poll`, less the time asleep.
  Duration awake{};              ///< Time since it last slept. Zero while it sleeps.
  std::size_t queued_posts = 0;  ///< Posted, and not yet started.
};

/// A handle to a reactor for other threads. Copyable, safe on any thread, and may outlive the reactor.
/// It is not async-signal-safe: use a `SignalWatcher`.
class Remote {
 public:
  /// Behaves like the remote of a destroyed reactor.
  Remote() noexcept = default;

  /// Runs `task` on the reactor's thread in a later iteration. Posts of one priority from one thread run in order.
  /// Returns false if the reactor has been destroyed, which also destroys the queued posts without running them.
  /// Throws `std::invalid_argument` if `task` is empty or null.
  /// The queue is unbounded: a caller that can outpace the reactor should check `load().queued_posts`.
  /// A capture of up to 40 bytes needs no allocation, and only a sleeping reactor costs a system call. A sender that is
  /// preempted during a post never blocks a reactor's thread, and other threads for at most about 50 ms.
  template <Postable F>
  bool post(F&& task, Priority priority = Priority::normal) const {  // NOLINT(modernize-use-nodiscard)
    detail::require_callable(task, "Remote::post's task");
    return enqueue([task = std::forward<F>(task)](Reactor& reactor) mutable { detail::invoke_post(task, reactor); },
                   priority);
  }

  /// Makes `run` return at the end of its current iteration, or of its first if it has not started.
  void stop() const noexcept;

  [[nodiscard]] Load load() const noexcept;

  /// False once the reactor has been destroyed. Another thread can destroy it at any time after a result of true.
  [[nodiscard]] bool is_alive() const noexcept;

  /// Whether both refer to the same reactor.
  friend bool operator==(const Remote&, const Remote&) noexcept = default;

 private:
  friend class Reactor;

  explicit Remote(std::shared_ptr<detail::RemoteQueue> queue) noexcept : queue_{std::move(queue)} {}
  [[nodiscard]] bool enqueue(detail::Post&& post, Priority priority) const;

  std::shared_ptr<detail::RemoteQueue> queue_;
};

namespace detail {

/// A post for a destructor: if memory is exhausted, it returns false and destroys `task`.
template <Postable F>
bool try_post(const Remote& remote, F&& task) noexcept {
  try {
    return remote.post(std::forward<F>(task));
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace detail

}  // namespace tactus
