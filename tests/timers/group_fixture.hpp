#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include <tactus/timers/timer_group.hpp>

#include "support/reactor_test.hpp"

namespace tactus::test {

using Seconds = std::chrono::duration<double>;
using Times = std::vector<Duration>;
using Messages = std::vector<std::string>;

/// Makes copyable captures, and counts those that exist.
class CaptureCounter {
 public:
  std::shared_ptr<int> make_capture() const { return value_; }
  [[nodiscard]] long get_count() const { return value_.use_count() - 1; }

 private:
  std::shared_ptr<int> value_ = std::make_shared<int>(7);
};

/// A capture that calls `action` as it is destroyed.
template <class Action>
std::shared_ptr<void> call_on_destruction(Action action) {
  return {nullptr, [action](void*) { action(); }};
}

/// A group on a manual clock, and a log of what fired when.
class GroupFixture : public ManualClockTest {
 protected:
  [[nodiscard]] Duration get_elapsed() const { return clock.now() - start; }

  /// Returns a callback that appends `name` to `fired`, and the elapsed time to `times`.
  auto log_expiry(char name = '.') {
    return [this, name] {
      fired += name;
      times.push_back(get_elapsed());
    };
  }

  const TimePoint start = clock.now();
  std::string fired;
  Times times;
  TimerGroup timers{reactor};
};

}  // namespace tactus::test
