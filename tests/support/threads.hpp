#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <thread>

namespace tactus::test {

/// Waits for another thread to make `predicate` true. Returns false after `wait_timeout`.
[[nodiscard]] bool wait_until(const std::function<bool()>& predicate);

/// Returns the number of threads in this process. A joined thread can remain in the count briefly.
std::size_t count_threads();

/// Blocks threads inside a callback until the test releases them.
class ThreadLatch {
 public:
  /// Blocks until `release`. Throws after `wait_timeout`.
  void arrive_and_wait();
  void release() noexcept { released_ = true; }

  /// Waits until `count` threads have called `arrive_and_wait`.
  [[nodiscard]] bool wait_for_arrivals(int count = 1) const;

 private:
  std::atomic<int> arrival_count_{0};
  std::atomic<bool> released_{false};
};

/// Records whether a capture has been destroyed, and on which thread. It must outlive the capture.
class LifetimeTracker {
 public:
  /// Returns a move-only value to capture.
  [[nodiscard]] auto make_token() {
    const auto record_thread = [](LifetimeTracker* tracker) { tracker->thread_ = std::this_thread::get_id(); };
    return std::unique_ptr<LifetimeTracker, decltype(record_thread)>{this, record_thread};
  }

  [[nodiscard]] bool is_destroyed() const noexcept { return get_destructor_thread() != std::thread::id{}; }
  [[nodiscard]] std::thread::id get_destructor_thread() const noexcept { return thread_; }

 private:
  std::atomic<std::thread::id> thread_;
};

}  // namespace tactus::test
