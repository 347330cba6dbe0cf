// A group's options, and the calls that apply to all its timers.

#include <memory>
#include <optional>
#include <random>
#include <stdexcept>

#include <tactus/timers/remote_timers.hpp>

#include "support/allocations.hpp"
#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class GroupPolicyTest : public GroupFixture {};
TEST_ON_BOTH_BACKENDS(GroupPolicyTest);

TEST_P(GroupPolicyTest, RefusesOptionsOutOfRange) {
  EXPECT_THROW(TimerGroup(reactor, {.budget = 0}), std::invalid_argument);
  EXPECT_THROW(TimerGroup(reactor, {.slack = -1ns}), std::invalid_argument);
  EXPECT_THROW(TimerGroup(reactor, {.slack = 1ms, .precise = true}), std::invalid_argument);
}

TEST_P(GroupPolicyTest, SlackLetsTimersShareAWakeUp) {
  TimerGroup group{reactor, {.slack = 100ms}};
  std::mt19937_64 random{1};
  Duration min_lateness = never;
  Duration max_lateness{};
  for (int i = 0; i < 100'000; ++i) {
    const TimePoint due = start + 1ns + Duration{random() % (10s / 1ns)};
    const auto measure = [&, due] {
      min_lateness = std::min(min_lateness, clock.now() - due);
      max_lateness = std::max(max_lateness, clock.now() - due);
    };
    group.at(due, measure).detach();
  }
  clock.advance(1h);
  EXPECT_EQ(group.stats().fired, 100'000U);
  EXPECT_EQ(group.stats().wake_ups, 100U);
  EXPECT_EQ(group.stats().rearms, 100U);
  EXPECT_GE(min_lateness, 0ms);
  EXPECT_LT(max_lateness, 100ms);
}

TEST_P(GroupPolicyTest, SlackDoesNotTickWhileNothingIsDue) {
  TimerGroup group{reactor, {.slack = 100ms}};
  const Timer timer = group.after(1h + 1ms, log_expiry());
  clock.advance(2h);
  EXPECT_EQ(times, Times{1h + 100ms});
  EXPECT_EQ(group.stats().wake_ups, 1U);
}

TEST_P(GroupPolicyTest, APreciseGroupFollowsTheManualClockExactly) {
  TimerGroup group{reactor, {.precise = true}};
  const Timer timer = group.every(10us, log_expiry());
  clock.advance(25us);
  EXPECT_EQ(times, (Times{10us, 20us}));
}

TEST_P(GroupPolicyTest, TheBudgetLetsOtherGroupsAndPostsRun) {
  TimerGroup group{reactor, {.budget = 2}};
  for (const char name : std::string{"abcde"}) group.after(0s, log_expiry(name)).detach();
  timers.after(0s, log_expiry('T')).detach();
  reactor.remote().post(log_expiry('P'));
  for (int iteration = 0; iteration < 3; ++iteration) {
    reactor.poll();
    fired += '|';
  }
  EXPECT_EQ(fired, "abTP|cd|e|");
}

TEST_P(GroupPolicyTest, PausingKeepsRemainingTimes) {
  const Timer before = timers.after(5s, log_expiry('b'));
  const Timer periodic =
      timers.every(4s, [&](const Tick& tick) { fired += tick.scheduled == clock.now() ? 'p' : '?'; });
  clock.advance(2s);
  timers.pause();
  clock.advance(50s);
  timers.pause();
  const Timer advance_and_take_log = timers.after(1s, log_expiry('d'));
  const Timer absolute = timers.at(clock.now() + 4s, log_expiry('a'));
  clock.advance(50s);
  EXPECT_TRUE(timers.paused());
  EXPECT_EQ(before.remaining(), 3s);
  EXPECT_EQ(before.deadline(), clock.now() + 3s);

  timers.resume();
  timers.resume();
  EXPECT_FALSE(timers.paused());
  const Timer after = timers.at(clock.now() + 5s, log_expiry('z'));
  clock.advance(6s);
  EXPECT_EQ(fired, "dpbazp");
  EXPECT_EQ(times, (Times{103s, 105s, 106s, 107s}));
}

TEST_P(GroupPolicyTest, EqualTimesGivenDuringAPauseFireInStartOrder) {
  const RemoteTimers remote{timers};
  const WallTime wall_start = clock.wall_now();
  Timer restarted = timers.after(1h, log_expiry('c'));
  timers.pause();
  timers.at(start + 10s, log_expiry('a')).detach();
  clock.advance(1s);
  timers.at(wall_start + 10s, log_expiry('b')).detach();
  clock.advance(1s);
  restarted.restart_at(start + 10s);
  remote.at(start + 10s, log_expiry('d')).detach();
  remote.after(8s, log_expiry('r')).detach();  // A delay is not a tie, though it ends at the same time.
  clock.advance(0s);
  timers.resume();
  clock.advance(10s);
  EXPECT_EQ(fired, "rabcd");
  EXPECT_EQ(times, (Times{10s, 12s, 12s, 12s, 12s}));
}

TEST_P(GroupPolicyTest, RestartsDuringAPauseUseBoundedMemoryAndKeepTies) {
  timers.pause();
  timers.at(start + 1h, log_expiry('a')).detach();
  Timer timer = timers.after(0s, log_expiry('b'));
  const AllocationCounter counter;
  for (int i = 0; i < 20'000; ++i) {
    clock.stall(1ms);
    timer.restart_at(clock.now() + 1s);
  }
  EXPECT_LT(counter.get_live_bytes(), 100'000);
  timer.restart_at(start + 1h);
  timers.resume();
  clock.advance(1h);
  EXPECT_EQ(fired, "ab");
}

TEST_P(GroupPolicyTest, PausingFromACallbackDefersTimersDueInThatIteration) {
  const Timer pauser = timers.after(1s, [&] { timers.pause(); });
  const Timer held = timers.after(1s, log_expiry());
  clock.advance(10s);
  timers.resume();
  reactor.poll();
  EXPECT_EQ(times, Times{10s});
}

TEST_P(GroupPolicyTest, CancelAllEmptiesTheGroupAndLeavesItUsable) {
  const CaptureCounter captures;
  std::size_t count = 0;
  const auto cancel_all = [&, capture = captures.make_capture()] { count += timers.cancel_all(); };
  timers.every(1s, cancel_all).detach();
  Timer kept = timers.after(1s, log_expiry());
  for (int i = 0; i < 1000; ++i)
    timers.after(i * 1s + 1s, [capture = captures.make_capture()] { ADD_FAILURE(); }).detach();
  clock.advance(10s);
  EXPECT_EQ(count, 1002U);
  EXPECT_EQ(captures.get_count(), 1);
  EXPECT_EQ(timers.cancel_all(), 0U);
  kept.restart(1s);
  clock.advance(1h);
  EXPECT_EQ(times, Times{11s});
}

TEST_P(GroupPolicyTest, CancelAllKeepsTimersThatACapturesDestructorStarts) {
  auto restarter = call_on_destruction([&] { timers.after(1s, log_expiry()).detach(); });
  timers.after(1s, [capture = std::move(restarter)] {}).detach();
  EXPECT_EQ(timers.cancel_all(), 1U);
  clock.advance(1h);
  EXPECT_EQ(times, Times{1s});
}

TEST_P(GroupPolicyTest, StatsCountEachEvent) {
  Timer restarted = timers.after(1s, log_expiry());
  Timer cancelled = timers.after(1s, log_expiry());
  const Timer periodic = timers.every(1s, log_expiry());
  const Timer repeating = timers.repeat(1s, [] { return 1s; });
  static_cast<void>(timers.after(1s, log_expiry()));
  restarted.restart(2s);
  cancelled.cancel();
  clock.advance(3s);

  const TimerStats stats = timers.stats();
  EXPECT_EQ(stats.pending, 2U);
  EXPECT_EQ(stats.started, 6U);
  EXPECT_EQ(stats.fired, 7U);
  EXPECT_EQ(stats.cancelled, 2U);
  EXPECT_EQ(stats.wake_ups, 3U);
  EXPECT_EQ(stats.rearms, 4U);
  timers.cancel_all();
  EXPECT_EQ(timers.stats().cancelled, 4U);
}

TEST_P(GroupPolicyTest, MeasuresLatenessOnlyIfAsked) {
  EXPECT_EQ(timers.lateness(), nullptr);
  TimerGroup group{reactor, {.measure_lateness = true}};
  const Timer slow = group.after(1s, [&] { clock.stall(3ms); });
  const Timer late = group.after(1s, log_expiry());
  clock.advance(1h);
  ASSERT_NE(group.lateness(), nullptr);
  EXPECT_EQ(group.lateness()->count(), 2U);
  EXPECT_EQ(group.lateness()->percentile(50), 0ms);
  EXPECT_EQ(group.lateness()->max(), 3ms);
}

TEST_P(GroupPolicyTest, WallClockStepsDoNotAffectOtherClocks) {
  TimerGroup boot{reactor, {.clock = Clock::boot}};
  const Timer a = timers.every(100ms, log_expiry());
  const Timer b = boot.every(100ms, log_expiry());
  const Timer by_time_of_day = timers.at(clock.wall_now() + 2s, log_expiry());
  clock.advance(550ms);
  clock.step_wall(-1h);
  clock.advance(700ms);
  clock.step_wall(2h);
  clock.advance(750ms);
  Times expected;
  for (int n = 1; n <= 20; ++n) expected.insert(expected.end(), n == 20 ? 3 : 2, n * 100ms);
  EXPECT_EQ(times, expected);
}

TEST_P(GroupPolicyTest, WallDeadlinesFollowAStepForward) {
  TimerGroup wall{reactor, {.clock = Clock::wall}};
  const Timer passed = wall.at(clock.wall_now() + 30min, log_expiry());
  const Timer nearer = wall.at(clock.wall_now() + 1h + 5s, log_expiry());
  clock.advance(1s);
  clock.step_wall(1h);
  reactor.poll();
  EXPECT_EQ(times, Times{1s});
  EXPECT_EQ(nearer.deadline(), start + 5s);
  clock.advance(1h);
  EXPECT_EQ(times, (Times{1s, 5s}));
}

TEST_P(GroupPolicyTest, WallDeadlinesFollowAStepBack) {
  TimerGroup wall{reactor, {.clock = Clock::wall}};
  const Timer timer = wall.at(start + 10s, log_expiry());
  clock.advance(1s);
  clock.step_wall(-1h);
  EXPECT_EQ(timer.remaining(), 1h + 9s);
  clock.advance(2h);
  EXPECT_EQ(times, Times{1h + 10s});
}

TEST_P(GroupPolicyTest, OnlyTheMonotonicClockIgnoresASuspend) {
  TimerGroup boot{reactor, {.clock = Clock::boot}};
  TimerGroup wall{reactor, {.clock = Clock::wall}};
  timers.after(60s, log_expiry('m')).detach();
  boot.after(60s, log_expiry('b')).detach();
  wall.after(61s, log_expiry('w')).detach();
  reactor.poll();
  clock.suspend(45s);
  clock.advance(1h);
  EXPECT_EQ(fired, "bwm");
  EXPECT_EQ(times, (Times{15s, 16s, 60s}));
}

TEST_P(GroupPolicyTest, AGroupThatOutlivesItsReactorIsInert) {
  EXPECT_EQ(&timers.reactor(), &reactor);
  auto temporary = std::make_unique<Reactor>(ReactorOptions{.backend = GetParam(), .clock = &clock});
  TimerGroup group{*temporary};
  const Timer before = group.after(1s, log_expiry());
  temporary->poll();
  temporary.reset();
  const Timer after = group.after(0s, log_expiry());
  clock.advance(1h);
  EXPECT_EQ(fired, "");
  EXPECT_THROW(static_cast<void>(group.reactor()), std::logic_error);
}

}  // namespace
}  // namespace tactus::test
