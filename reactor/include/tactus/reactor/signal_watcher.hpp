#pragma once

#include <csignal>
#include <memory>
#include <vector>

#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/detail/wait_queue.hpp>
#include <tactus/reactor/reactor.hpp>

namespace tactus {

/// Delivers signals as ordinary events, whichever thread the kernel chose for them. Reactor thread only.
///
/// Every watcher of a signal receives it, on any reactor. Repeats within one iteration are coalesced. No signal mask
/// changes, so a signal that every thread blocks is not delivered. The previous disposition is restored when the
/// signal's last watcher is destroyed, and also applies in a forked child.
class [[nodiscard]] SignalWatcher {
 public:
  class Wait;

  SignalWatcher() noexcept;

  /// Throws `std::invalid_argument` for an empty `callback`, an invalid signal number, SIGKILL, SIGSTOP and the
  /// synchronous faults (SIGSEGV, SIGBUS, SIGFPE, SIGILL). Throws `std::system_error` if a system call fails.
  SignalWatcher(Reactor& reactor, const std::vector<int>& signals, Callback<void(int signal)> callback);

  /// The same for tasks, which await `wait_for_signal`.
  SignalWatcher(Reactor& reactor, const std::vector<int>& signals);

  SignalWatcher(SignalWatcher&& other) noexcept;
  SignalWatcher& operator=(SignalWatcher&& other) noexcept;
  /// Stops the callbacks. The callback itself may destroy its watcher.
  ~SignalWatcher();

  /// Awaiting this gives the number of the next signal. One that arrives while no task waits is kept, and its repeats
  /// are coalesced. It throws `std::logic_error` if the watcher is empty, has a callback or is destroyed meanwhile.
  Wait wait_for_signal();

 private:
  class State;
  std::unique_ptr<State> state_;
};

class [[nodiscard]] SignalWatcher::Wait : public detail::Waiter {
 public:
  using Waiter::Waiter;

  int finish();
};

}  // namespace tactus
