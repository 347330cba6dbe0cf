#pragma once

#include <thread>

#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/remote.hpp>

namespace tactus {

namespace detail {
class Environment;
}

/// A reactor on a thread of its own. Code reaches it by posting a task that takes `Reactor&`.
///
/// A stop ends the thread, which destroys the reactor; later posts are rejected. An exception from the reactor's error
/// handler terminates the program, as it would in `main`.
class ReactorThread {
 public:
  /// Throws what `Reactor` throws, `std::system_error` if the thread cannot start, and `std::invalid_argument` for a
  /// manual clock, which cannot be shared between threads.
  explicit ReactorThread(const ReactorOptions& options = {});
  ReactorThread(const ReactorThread&) = delete;
  ReactorThread& operator=(const ReactorThread&) = delete;

  /// Runs the posts that are already queued, then stops and joins. From one of the reactor's own callbacks it detaches
  /// the thread instead of joining it.
  ~ReactorThread();

  /// Any thread.
  [[nodiscard]] const Remote& remote() const noexcept { return remote_; }

 private:
  Remote remote_;
  detail::Environment* environment_;  // If it is set, there is no `thread_`.
  std::thread thread_;
};

}  // namespace tactus
