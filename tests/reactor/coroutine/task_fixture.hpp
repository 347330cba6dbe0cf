#pragma once

#include <string>
#include <utility>

#include <tactus/reactor/task.hpp>

#include "support/reactor_test.hpp"

namespace tactus::test {

class TaskFixture : public ManualClockTest {
 protected:
  /// Spawns a lambda, and polls until it has ended.
  template <class F>
  void run_task(F coroutine) {
    const TaskHandle task = spawn(reactor, std::move(coroutine));
    EXPECT_TRUE(poll_until([&] { return !task.pending(); }));
  }

  /// Spawns a lambda or a task, and runs it until it first suspends.
  template <class F>
  TaskHandle start_task(F coroutine) {
    TaskHandle task = spawn(reactor, std::move(coroutine));
    reactor.poll();
    return task;
  }
};

/// Appends `name` to `log` when it is destroyed.
class DestructionLogger {
 public:
  DestructionLogger(std::string& log, char name) : log_{&log}, name_{name} {}
  DestructionLogger(DestructionLogger&& other) noexcept
      : log_{std::exchange(other.log_, nullptr)}, name_{other.name_} {}
  ~DestructionLogger() {
    if (log_ != nullptr) *log_ += name_;
  }

 private:
  std::string* log_;
  char name_;
};

/// Stores the waker of the task that awaits it.
struct ExposeWaker {
  bool start(Waker waker) const { return *output = waker, false; }
  static void finish() {}

  Waker* output;
};

/// Returns the message of the exception that `awaitable` throws.
template <Awaitable A>
Task<std::string> catch_error_message(A awaitable) {
  try {
    co_await std::move(awaitable);
  } catch (const std::exception& error) {
    co_return error.what();
  }
  co_return "nothing was thrown";
}

}  // namespace tactus::test
