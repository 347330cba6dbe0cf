// When timers fire on the kernel's clocks.

#include <cstdint>
#include <thread>

#include "timers/driver/real_time_fixture.hpp"

namespace tactus::test {
namespace {

class RealTimeTest : public RealTimeFixture {};
TEST_ON_BOTH_BACKENDS(RealTimeTest);

TEST_P(RealTimeTest, NeverFiresEarlyInABusyLoop) {
  const Watcher busy = call_every_iteration([] {});
  EXPECT_EQ(count_early_expiries(timers, 300, 200us), 0);
}

TEST_P(RealTimeTest, NeverFiresEarlyAfterALongCallback) {
  TimePoint started;
  const Timer slow = timers.after(0s, [&] {
    std::this_thread::sleep_for(20ms);
    started = read_steady_clock();
    timers.after(10ms, make_stop_callback()).detach();
  });
  run_until_stopped();
  EXPECT_GE(read_steady_clock() - started, 10ms);
}

TEST_P(RealTimeTest, ASingleDeadlineInThePastWakesTheReactor) {
  for (const TimePoint deadline : {read_steady_clock(), read_steady_clock() - 1s, TimePoint{}, TimePoint::min()}) {
    const Timer timer = timers.at(deadline, make_stop_callback());
    run_until_stopped();
  }
  EXPECT_EQ(timers.stats().fired, 4U);
}

TEST_P(RealTimeTest, AFollowUpRunsWithNoOutsideEvent) {
  TimerGroup other{reactor};
  for (TimerGroup* group : {&timers, &other}) {
    for (const Duration delay : Times{0us, 1us, 1ms}) {
      const Timer first = timers.after(100us, [&] { group->after(delay, make_stop_callback()).detach(); });
      run_until_stopped();
    }
  }
  EXPECT_EQ(timers.stats().fired, 9U);
  EXPECT_EQ(other.stats().fired, 3U);
}

TEST_P(RealTimeTest, NoRearmIsLostWhenADistantTimerIsMovedNear) {
  TimerGroup other{reactor};
  int remaining = 300;
  Timer restarter;
  Timer distant = timers.after(1h, [&] {
    distant.restart(1h);
    if (--remaining == 0) return reactor.stop();
    restarter.restart(20us);
  });
  restarter = other.after(20us, [&] { distant.restart(20us); });
  run_until_stopped();
  EXPECT_EQ(timers.stats().fired, 300U);
}

TEST_P(RealTimeTest, APostponedTimerDoesNotFireAtItsOldDeadline) {
  TimePoint fired_at;
  Timer timer = timers.after(1h, [&] {
    fired_at = read_steady_clock();
    reactor.stop();
  });
  timer.restart(1ms);
  timer.restart(10ms);
  run_until_stopped();
  EXPECT_GE(fired_at, timer.deadline());
}

TEST_P(RealTimeTest, ATimerThatNeverWaitsRunsOncePerIterationAndStarvesNothing) {
  std::uint64_t iteration_count = 0;
  const Timer zero_delay = timers.repeat(0s, [] { return 0s; });
  const Watcher reader = call_every_iteration([&] {
    EXPECT_EQ(timers.stats().fired, iteration_count);
    if (++iteration_count == 100) reactor.stop();
  });
  run_until_stopped();
  EXPECT_EQ(iteration_count, 100U);
}

TEST_P(RealTimeTest, ABacklogOverTheBudgetNeedsNoFurtherEvent) {
  TimerGroup group{reactor, {.budget = 3}};
  const TimePoint due = read_steady_clock() + 1ms;
  for (int i = 0; i < 100; ++i) group.at(due, [] {}).detach();
  group.at(due, make_stop_callback()).detach();
  run_until_stopped();
  EXPECT_EQ(group.stats().fired, 101U);
}

TEST_P(RealTimeTest, APreciseGroupIsNeverEarly) {
  TimerGroup precise{reactor, {.precise = true}};
  EXPECT_EQ(count_early_expiries(precise, 200, 200us), 0);
  EXPECT_EQ(count_early_expiries(precise, 200, 3us), 0);
}

TEST_P(RealTimeTest, APreciseGroupServesIoWhileItPolls) {
  TimerGroup precise{reactor, {.precise = true}};
  Timer timer = precise.after(1h, [] {});
  int read_count = 0;
  const Watcher reader = call_every_iteration([&] {
    timer.restart(60us);  // Always within the lead, so the group never stops polling.
    if (++read_count == 1000) reactor.stop();
  });
  run_until_stopped();
  EXPECT_EQ(read_count, 1000);
}

}  // namespace
}  // namespace tactus::test
