#pragma once

#include <sys/eventfd.h>

#include <random>
#include <utility>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/watcher.hpp>

#include "timers/group_fixture.hpp"

namespace tactus::test {

inline TimePoint read_steady_clock() { return std::chrono::steady_clock::now(); }

/// A group on the kernel's monotonic clock.
class RealTimeFixture : public ReactorTest {
 protected:
  auto make_stop_callback() {
    return [this] { reactor.stop(); };
  }

  /// Runs the reactor until a callback stops it.
  void run_until_stopped() {
    TimerGroup watchdog{reactor};
    const Timer timeout = watchdog.after(wait_timeout, [&] {
      ADD_FAILURE() << "no callback stopped the reactor within wait_timeout";
      reactor.stop();
    });
    reactor.run();
  }

  /// Runs `count` timers one after another, each started with `delay` at a random time. Returns how many were early.
  int count_early_expiries(TimerGroup& group, int count, Duration delay) {
    std::mt19937 random{1};
    int early_count = 0;
    TimePoint due = read_steady_clock();
    Timer timer = group.after(0s, [&] {
      if (read_steady_clock() < due) ++early_count;
      if (--count == 0) return reactor.stop();
      for (const TimePoint until = read_steady_clock() + random() % 100'000 * 1ns; read_steady_clock() < until;)
        continue;
      due = read_steady_clock() + delay;
      timer.restart(delay);
    });
    run_until_stopped();
    return early_count;
  }

  /// Calls back in every iteration, which keeps the reactor from sleeping.
  Watcher call_every_iteration(Callback<void()> callback) {
    const Descriptor always_ready{::eventfd(1, EFD_CLOEXEC)};
    return {reactor, always_ready.get(), Readiness::readable, std::move(callback)};
  }

  TimerGroup timers{reactor};
};

}  // namespace tactus::test
