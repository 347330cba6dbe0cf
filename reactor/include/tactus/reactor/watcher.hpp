#pragma once

#include <memory>

#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/detail/wait_queue.hpp>
#include <tactus/reactor/reactor.hpp>

namespace tactus {

enum class Readiness { readable, writable };

/// Invokes a callback once per iteration for as long as a descriptor is ready, has hung up or has failed. The
/// descriptor should be non-blocking, since another reader may consume the data first. Reactor thread only.
class [[nodiscard]] Watcher {
 public:
  class Wait;

  Watcher() noexcept;

  /// Watches a duplicate of `fd`, so the file stays open until the watcher is destroyed too.
  /// Throws `std::system_error` if it cannot be duplicated, and `std::invalid_argument` if `callback` is empty.
  Watcher(Reactor& reactor, int fd, Readiness readiness, Callback<void()> callback);

  /// The same for tasks, which await `wait_until_ready`.
  Watcher(Reactor& reactor, int fd, Readiness readiness);

  Watcher(Watcher&& other) noexcept;
  Watcher& operator=(Watcher&& other) noexcept;
  /// Stops the callbacks. The callback itself may destroy its watcher.
  ~Watcher();

  void pause();
  void resume();

  /// Awaiting this waits until the descriptor is ready, has hung up or has failed. It throws `std::logic_error` if the
  /// watcher is empty, has a callback or is destroyed meanwhile, and `std::system_error` if watching fails.
  Wait wait_until_ready();

 private:
  class State;
  std::unique_ptr<State> state_;
};

class [[nodiscard]] Watcher::Wait : public detail::Waiter {
 public:
  using Waiter::Waiter;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): awaitables are dispatched statically.
  bool start(Waker waker);
  void finish();
};

}  // namespace tactus
