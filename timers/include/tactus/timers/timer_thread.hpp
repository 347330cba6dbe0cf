#pragma once

#include <tactus/reactor/reactor_thread.hpp>
#include <tactus/timers/remote_timers.hpp>

namespace tactus {

/// Timers for a program with no loop: a background thread that owns a reactor and one group, and runs the callbacks.
/// `RemoteTimers` has the calls that start them, from any thread.
/// Destroying it cancels the timers, and joins the thread as `ReactorThread` does.
class TimerThread : public RemoteTimers {
 public:
  /// Throws what `ReactorThread` and `TimerGroup` throw.
  explicit TimerThread(const TimerOptions& options = {}, const ReactorOptions& reactor_options = {});

  /// For work on the callbacks' thread, such as setting the reactor's error handler.
  [[nodiscard]] const Remote& remote() const noexcept { return thread_.remote(); }

 private:
  ReactorThread thread_;
};

}  // namespace tactus
