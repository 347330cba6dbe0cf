#pragma once

#include <stdexcept>

#include <tactus/timers/sleep.hpp>

#include "reactor/coroutine/task_fixture.hpp"

namespace tactus::test {

inline Task<int> return_value(int value) { co_return value; }

inline Task<int> return_after(Duration delay, int value, DestructionLogger /*logger*/) {
  co_await sleep(delay);
  co_return value;
}

inline Task<int> fail_after(Duration delay) {
  co_await sleep(delay);
  throw std::runtime_error{"failed"};
}

struct ReadyAwaitable {
  static bool start(Waker /*waker*/) { return true; }
  static bool finish() { return true; }
};

}  // namespace tactus::test
