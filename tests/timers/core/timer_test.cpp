// One-shot timers: when they fire, and in what order.

#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include <tactus/timers/remote_timers.hpp>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

static_assert(!std::is_copy_constructible_v<Timer> && std::is_nothrow_move_constructible_v<Timer>);
static_assert(std::is_nothrow_move_assignable_v<Timer> && sizeof(Timer) + sizeof(void*) <= 64);

class TimerTest : public GroupFixture {};
TEST_ON_BOTH_BACKENDS(TimerTest);

TEST_P(TimerTest, FiresOnceAtItsDeadlineAndNotANanosecondBefore) {
  const Timer timer = timers.after(5s, log_expiry());
  clock.advance(5s - 1ns);
  EXPECT_TRUE(timer.pending());
  EXPECT_EQ(timers.size(), 1U);
  clock.advance(1h);
  EXPECT_EQ(times, Times{5s});
  EXPECT_FALSE(timer.pending());
  EXPECT_EQ(timers.size(), 0U);
}

TEST_P(TimerTest, CountsFromTheCallHoweverLongTheIterationHasRun) {
  Timer started;
  Timer restarted = timers.after(1h, log_expiry());
  const Timer slow = timers.after(0s, [&] {
    clock.stall(200ms);
    started = timers.after(100ms, log_expiry());
    restarted.restart(100ms);
  });
  clock.advance(1s);
  EXPECT_EQ(times, (Times{300ms, 300ms}));
}

TEST_P(TimerTest, RoundsFractionsOfANanosecondUp) {
  using Picoseconds = std::chrono::duration<long, std::pico>;
  timers.after(Picoseconds{1}, log_expiry()).detach();
  timers.at(std::chrono::time_point<std::chrono::steady_clock, Picoseconds>{start} + Picoseconds{1001}, log_expiry())
      .detach();
  timers.after(Seconds{2.5e-9}, log_expiry()).detach();
  clock.advance(1s);
  EXPECT_EQ(times, (Times{1ns, 2ns, 3ns}));
}

TEST_P(TimerTest, HugeDelaysSaturateOnEveryClock) {
  for (const Clock kind : {Clock::monotonic, Clock::boot, Clock::wall}) {
    TimerGroup group{reactor, {.clock = kind, .slack = 7ms}};
    const std::array far{group.after(never, log_expiry()), group.after(std::chrono::hours::max(), log_expiry()),
                         group.after(Seconds{INFINITY}, log_expiry()), group.at(TimePoint::max(), log_expiry()),
                         group.at(WallTime::max(), log_expiry())};
    clock.advance(24h * 365);
    for (const Timer& timer : far) {
      EXPECT_TRUE(timer.pending());
      EXPECT_EQ(timer.deadline(), TimePoint::max());
    }
  }
  EXPECT_EQ(fired, "");
}

TEST_P(TimerTest, ADeadlineInThePastFiresInTheNextIteration) {
  timers.after(0s, log_expiry('e')).detach();
  timers.after(-1s, log_expiry('d')).detach();
  timers.at(TimePoint{}, log_expiry('c')).detach();
  timers.after(Seconds{-INFINITY}, log_expiry('b')).detach();
  timers.at(TimePoint::min(), log_expiry('a')).detach();
  EXPECT_EQ(fired, "");
  reactor.poll();
  EXPECT_EQ(fired, "abcde");
}

TEST_P(TimerTest, ADeadlineInThePastKeepsItsOrderAfterRunHasReturned) {
  const Timer stopper = timers.after(0s, [&] {
    timers.after(0s, log_expiry('b')).detach();
    reactor.stop();
  });
  reactor.run();
  timers.after(-1s, log_expiry('a')).detach();
  reactor.poll();
  EXPECT_EQ(fired, "ab");
}

TEST_P(TimerTest, NanThrowsAndChangesNothing) {
  Timer timer = timers.after(1s, log_expiry());
  EXPECT_THROW(timers.after(Seconds{NAN}, log_expiry()).detach(), std::invalid_argument);
  EXPECT_THROW(timer.restart(Seconds{NAN}), std::invalid_argument);
  EXPECT_THROW(timer.restart_at(start + Seconds{NAN}), std::invalid_argument);
  clock.advance(1h);
  EXPECT_EQ(times, Times{1s});
}

TEST_P(TimerTest, AnEmptyOrNullCallbackIsRefused) {
  using Function = std::optional<Duration>();
  const RemoteTimers remote{timers};
  const auto expect_refused = [&](auto make_callback) {
    const auto expect_refused_by = [&](auto& scheduler) {
      EXPECT_THROW(scheduler.after(1s, make_callback()).detach(), std::invalid_argument);
      EXPECT_THROW(scheduler.at(start, make_callback()).detach(), std::invalid_argument);
      EXPECT_THROW(scheduler.at(clock.wall_now(), make_callback()).detach(), std::invalid_argument);
      EXPECT_THROW(scheduler.every(1s, make_callback()).detach(), std::invalid_argument);
    };
    expect_refused_by(timers);
    expect_refused_by(remote);
    EXPECT_THROW(timers.repeat(1s, make_callback()).detach(), std::invalid_argument);
  };
  expect_refused([] { return static_cast<Function*>(nullptr); });
  expect_refused([] { return std::function<Function>{}; });
  expect_refused([] { return Callback<Function>{}; });
  reactor.poll();
  EXPECT_EQ(timers.stats().started, 0U);
}

TEST_P(TimerTest, EqualDeadlinesFireInTheOrderOfTheirLastStart) {
  Timer same = timers.after(2s, log_expiry('c'));
  Timer postponed = timers.after(1s, log_expiry('d'));
  Timer advanced = timers.after(3s, log_expiry('e'));
  const Timer untouched = timers.after(2s, log_expiry('b'));
  same.restart(2s);
  postponed.restart_at(start + 2s);
  advanced.restart_at(clock.wall_now() + 2s);
  const Timer last = timers.at(clock.wall_now() + 2s, log_expiry('f'));
  const Timer first = timers.at(start + 2s - 1ns, log_expiry('a'));
  clock.stall(1h);
  reactor.poll();
  EXPECT_EQ(fired, "abcdef");
}

TEST_P(TimerTest, RestartWorksWhetherPendingFiredOrCancelled) {
  Timer timer = timers.after(1s, log_expiry());
  timer.restart(2s);
  clock.advance(3s);
  timer.restart(1s);
  clock.advance(2s);
  timer.restart(1s);
  timer.cancel();
  timer.restart(2s);
  clock.advance(1h);
  EXPECT_EQ(times, (Times{2s, 4s, 7s}));
}

TEST_P(TimerTest, CancelReturnsWhetherItWasPending) {
  Timer cancelled = timers.after(1s, log_expiry());
  Timer done = timers.after(1s, [&] { EXPECT_FALSE(done.cancel()); });
  EXPECT_TRUE(cancelled.cancel());
  EXPECT_FALSE(cancelled.cancel());
  clock.advance(1h);
  EXPECT_FALSE(done.cancel());
  EXPECT_EQ(fired, "");
}

TEST_P(TimerTest, ReportsItsDeadlineAndRemainingTime) {
  Timer timer = timers.after(5s, log_expiry());
  clock.advance(2s);
  EXPECT_EQ(timer.deadline(), start + 5s);
  EXPECT_EQ(timer.remaining(), 3s);
  clock.stall(4s);
  EXPECT_EQ(timer.remaining(), 0s);
  timer.restart(1s);
  timer.cancel();
  EXPECT_EQ(timer.deadline(), start + 7s);
  EXPECT_EQ(timer.remaining(), 0s);
}

TEST_P(TimerTest, OfTwoThatCancelEachOtherOnlyOneRuns) {
  TimerGroup other{reactor};
  for (TimerGroup* second_group : {&timers, &other}) {
    std::vector<bool> cancels;
    Timer a;
    Timer b;
    a = timers.after(1s, [&] { cancels.push_back(b.cancel()); });
    b = second_group->after(1s, [&] { cancels.push_back(a.cancel()); });
    clock.advance(1h);
    EXPECT_EQ(cancels, std::vector{true});
  }
}

TEST_P(TimerTest, RestartDestructionAndAssignmentStopAnExpiryDueInTheSameIteration) {
  std::optional<Timer> destroyed;
  Timer restarted;
  Timer replaced;
  const Timer first = timers.after(1s, [&] {
    destroyed.reset();
    restarted.restart(1s);
    replaced = timers.after(2s, log_expiry('n'));
  });
  destroyed = timers.after(1s, log_expiry('d'));
  restarted = timers.after(1s, log_expiry('r'));
  replaced = timers.after(1s, log_expiry('o'));
  clock.advance(1h);
  EXPECT_EQ(fired, "rn");
  EXPECT_EQ(times, (Times{2s, 3s}));
}

TEST_P(TimerTest, WhatACallbackStartsWaitsForTheNextIterationInAnyGroup) {
  TimerGroup other{reactor};
  const Timer first = timers.after(0s, [&] {
    timers.at(TimePoint{}, log_expiry('c')).detach();
    other.at(TimePoint{}, log_expiry('d')).detach();
  });
  timers.after(0s, log_expiry('a')).detach();
  other.after(0s, log_expiry('b')).detach();
  reactor.poll();
  EXPECT_EQ(fired, "ab");
  reactor.poll();
  EXPECT_EQ(fired, "abcd");
}

}  // namespace
}  // namespace tactus::test
