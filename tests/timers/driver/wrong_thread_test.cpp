#include <functional>
#include <thread>
#include <utility>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class TimerThreadCheckDeathTest : public BackendTest {
 protected:
  struct Objects {
    TimerGroup& group;
    Timer pending;
    Timer cancelled;
  };

  /// Calls `misuse` on another thread from a callback that has already changed the group, and so enabled its fast path.
  static void run_on_wrong_thread(const std::function<void(Objects&)>& misuse) {
    Reactor reactor{{.backend = GetParam()}};
    TimerGroup group{reactor};
    const Timer trigger = group.after(0s, [&] {
      Objects objects{group, group.after(1h, [] {}), group.after(1h, [] {})};
      objects.cancelled.cancel();
      std::jthread{[&] { misuse(objects); }}.join();
    });
    reactor.poll();
  }

  static void expect_abort(const char* name, const std::function<void(Objects&)>& misuse) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_DEATH(run_on_wrong_thread(misuse), "tactus: .*thread") << name;
  }
};
TEST_ON_BOTH_BACKENDS(TimerThreadCheckDeathTest);

TEST_P(TimerThreadCheckDeathTest, EveryChangeFromAnotherThreadAborts) {
  expect_abort("start", [](Objects& objects) { objects.group.after(1s, [] {}).detach(); });
  expect_abort("cancel", [](Objects& objects) { objects.pending.cancel(); });
  expect_abort("postpone", [](Objects& objects) { objects.pending.restart(2h); });
  expect_abort("detach", [](Objects& objects) { objects.pending.detach(); });
  expect_abort("destroy", [](Objects& objects) { objects.cancelled = {}; });
  expect_abort("pause", [](Objects& objects) { objects.group.pause(); });
  expect_abort("cancel_all", [](Objects& objects) { objects.group.cancel_all(); });
  expect_abort("close", [](Objects& objects) { const TimerGroup moved{std::move(objects.group)}; });
}

class TimerHandoverTest : public GroupFixture {};
TEST_ON_BOTH_BACKENDS(TimerHandoverTest);

TEST_P(TimerHandoverTest, AnotherThreadMayUseAGroupWhileItsReactorIsNotRunning) {
  Timer timer = timers.after(1h, log_expiry());
  std::jthread{[&] { timer.restart(1s); }}.join();
  clock.advance(1s);
  EXPECT_EQ(times, Times{1s});
}

}  // namespace
}  // namespace tactus::test
