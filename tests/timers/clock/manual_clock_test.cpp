#include <functional>
#include <stdexcept>

#include <tactus/timers/sleep.hpp>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class ManualTimeTest : public GroupFixture {};
TEST_ON_BOTH_BACKENDS(ManualTimeTest);

TEST_P(ManualTimeTest, AdvancingRunsEveryGroupOfEveryReactorInOrderAtItsDeadline) {
  Reactor second{{.backend = GetParam(), .clock = &clock}};
  TimerGroup sibling{reactor};
  TimerGroup foreign{second};
  const Timer c = timers.after(30min, log_expiry('c'));
  const Timer b = sibling.after(20min, [&] { fired += reactor.now() == start + 20min ? 'b' : '?'; });
  const Timer a = foreign.after(10min, [&] { timers.after(0s, log_expiry('a')).detach(); });
  clock.advance(1h);
  EXPECT_EQ(fired, "abc");
  EXPECT_EQ(times, (Times{10min, 30min}));
  EXPECT_EQ(get_elapsed(), 1h);
}

TEST_P(ManualTimeTest, WhatACallbackPostsRunsBeforeTimeMovesOn) {
  const Timer timer =
      timers.after(1s, [&] { reactor.remote().post([&] { timers.after(1s, log_expiry()).detach(); }); });
  clock.advance(1h);
  EXPECT_EQ(times, Times{2s});
}

TEST_P(ManualTimeTest, ATaskThatPostsItselfDoesNotStopTime) {
  std::function<void()> repost = [&] { reactor.remote().post([&] { repost(); }); };
  repost();
  const Timer timer = timers.after(1s, log_expiry());
  clock.advance(1h);
  EXPECT_EQ(times, Times{1s});
}

TEST_P(ManualTimeTest, ARunnableTaskRunsBeforeTimeMoves) {
  const TaskHandle task = spawn(reactor, [&]() -> Task<> {
    for (int sleep_count = 0; sleep_count < 2; ++sleep_count) {
      for (int i = 0; i < 1000; ++i) co_await yield();
      co_await sleep(1s);
      log_expiry()();
    }
  });
  clock.advance(10s);
  EXPECT_EQ(times, (Times{1s, 2s}));
}

TEST_P(ManualTimeTest, ATaskThatAlwaysYieldsDoesNotStopTimeOrAffectLaterTasks) {
  int yield_count = 0;
  TaskHandle task = spawn(reactor, [&]() -> Task<> {
    for (;; ++yield_count) co_await yield();
  });
  const Timer ticks = timers.every(1s, [] {});
  for (int i = 0; i < 10; ++i) clock.advance(10s);
  EXPECT_EQ(timers.stats().fired, 100U);
  EXPECT_LT(yield_count, 120'000);

  task.cancel();
  clock.advance(0s);
  task = spawn(reactor, [&]() -> Task<> {
    for (int i = 0; i < 1000; ++i) co_await yield();
    log_expiry()();
  });
  clock.advance(10s);
  EXPECT_EQ(times, Times{100s});
}

TEST_P(ManualTimeTest, ACallbackCannotAdvanceIt) {
  const Timer timer = timers.after(1s, [&] {
    EXPECT_THROW(clock.advance(1s), std::logic_error);
    log_expiry()();
  });
  clock.advance(1h);
  EXPECT_EQ(times, Times{1s});
}

TEST(StandaloneManualClockTest, EachCallMovesTheDocumentedClocks) {
  ManualClock clock{WallTime{100s}};
  clock.advance(1s);
  clock.stall(2s);
  clock.suspend(4s);
  clock.step_wall(-8s);
  EXPECT_EQ(clock.now(), TimePoint{1000h + 3s});
  EXPECT_EQ(clock.read(Clock::monotonic), 1000h + 3s);
  EXPECT_EQ(clock.read(Clock::boot), 1000h + 7s);
  EXPECT_EQ(clock.wall_now(), WallTime{99s});
}

TEST(StandaloneManualClockTest, NeverGoesBackAndNeverReachesNever) {
  ManualClock clock;
  EXPECT_THROW(clock.advance(-1ns), std::invalid_argument);
  EXPECT_THROW(clock.stall(-1ns), std::invalid_argument);
  EXPECT_THROW(clock.suspend(-1ns), std::invalid_argument);
  clock.advance(never);
  EXPECT_EQ(clock.read(Clock::monotonic), never - 1ns);
  EXPECT_EQ(clock.read(Clock::wall), never - 1ns);
}

TEST(StandaloneManualClockTest, ThrowsRatherThanHangsOnATimerThatNeverWaits) {
  ManualClock clock;
  Reactor reactor{{.clock = &clock}};
  TimerGroup timers{reactor};
  const Timer timer = timers.repeat(0s, [] { return 0s; });
  EXPECT_THROW(clock.advance(1s), std::logic_error);
}

}  // namespace
}  // namespace tactus::test
