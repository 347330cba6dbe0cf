#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tactus/timers/remote_timers.hpp>

#include "support/allocations.hpp"
#include "support/reactor_test.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class RemoteTimersTest : public ManualClockTest {
 protected:
  auto log_expiry(char letter) {
    return [this, letter] { log += letter; };
  }

  /// Advances the clock by `span`, and returns what fired.
  std::string advance_and_take_log(Duration span) {
    clock.advance(span);
    return std::exchange(log, {});
  }

  std::string log;
  LifetimeTracker tracker;
  std::optional<TimerGroup> group{std::in_place, reactor};
  RemoteTimers timers{*group};
};
TEST_ON_BOTH_BACKENDS(RemoteTimersTest);

TEST_P(RemoteTimersTest, FireByDeadlineCountedFromTheCallOnEveryClock) {
  for (const Clock kind : {Clock::monotonic, Clock::boot, Clock::wall}) {
    clock.suspend(1h);
    TimerGroup own{reactor, {.clock = kind}};
    const RemoteTimers remote{own};
    const std::array started{remote.after(5s, log_expiry('b')), remote.at(clock.now() + 5s, log_expiry('c')),
                             remote.at(clock.wall_now() + 5s, log_expiry('d')), remote.after(4s, log_expiry('a')),
                             remote.after(never, log_expiry('x'))};
    clock.stall(3s);
    EXPECT_EQ(advance_and_take_log(2s - 1ns), "a");
    EXPECT_EQ(advance_and_take_log(1ns), "bcd");
  }
}

TEST_P(RemoteTimersTest, FollowTheGroupsClockThroughASuspendAndAPause) {
  TimerGroup boot{reactor, {.clock = Clock::boot}};
  const std::array started{timers.after(60s, log_expiry('m')), RemoteTimers{boot}.after(60s, log_expiry('b'))};
  clock.suspend(45s);
  EXPECT_EQ(advance_and_take_log(15s), "b");
  group->pause();
  EXPECT_EQ(advance_and_take_log(1h), "");
  group->resume();
  timers.after(46s, log_expiry('n')).detach();
  EXPECT_EQ(advance_and_take_log(45s), "m");
  EXPECT_EQ(advance_and_take_log(1s), "n");
}

TEST_P(RemoteTimersTest, AnotherThreadMayStartOneOnAManualClock) {
  std::jthread{[this] { timers.after(5s, log_expiry('a')).detach(); }}.join();
  EXPECT_EQ(advance_and_take_log(5s - 1ns), "");
  EXPECT_EQ(advance_and_take_log(1ns), "a");
}

TEST_P(RemoteTimersTest, CancelTakesEffectBeforeItsPostEvenInTheIterationOfTheDeadline) {
  const RemoteTimer unposted = timers.after(1s, log_expiry('a'));
  EXPECT_TRUE(unposted.cancel());
  EXPECT_FALSE(unposted.cancel());
  RemoteTimer target;
  const RemoteTimer canceller = timers.after(1s, [&] { log += target.cancel() ? 'k' : '!'; });
  target = timers.after(1s, log_expiry('v'));
  EXPECT_EQ(advance_and_take_log(1h), "k");
  EXPECT_FALSE(canceller.cancel());
}

TEST_P(RemoteTimersTest, CancelAndDestructionTakeEffectWhenAllocationFails) {
  // The post queue allocates only as it grows, so this queues enough posts to make it grow.
  std::vector<RemoteTimer> handles(20'000);
  for (RemoteTimer& timer : handles) {
    timer = timers.after(1s, log_expiry('x'));
    reactor.poll();
  }
  int failure_count = 0;
  for (RemoteTimer& timer : handles) {
    bool was_pending = false;
    {
      const FailingAllocation failing{1};
      was_pending = timer.cancel();
      failure_count += failing.has_failed() ? 1 : 0;
    }
    ASSERT_TRUE(was_pending);
    const FailingAllocation failing{1};
    timer = {};
  }
  EXPECT_GT(failure_count, 0);
  EXPECT_EQ(advance_and_take_log(1s), "");
  EXPECT_EQ(group->size(), 0U);
}

TEST_P(RemoteTimersTest, RestartReplacesTheDeadlineWhetherPendingFiredOrCancelled) {
  const RemoteTimer mover = timers.after(1h, log_expiry('a'));
  const RemoteTimer postponer = timers.after(1s, [&] { mover.restart(2s); });
  reactor.poll();
  mover.restart(1s);
  EXPECT_EQ(advance_and_take_log(3s - 1ns), "");
  EXPECT_EQ(advance_and_take_log(1ns), "a");
  mover.restart(1s);
  EXPECT_TRUE(mover.pending());
  EXPECT_EQ(advance_and_take_log(1s), "a");
  mover.restart(1s);
  mover.cancel();
  mover.restart(2s);
  EXPECT_EQ(advance_and_take_log(1s), "");
  EXPECT_EQ(advance_and_take_log(2h), "a");
}

TEST_P(RemoteTimersTest, MemoryIsFreedInTheNextIterationNotAtTheDeadline) {
  const RemoteTimer cancelled = timers.after(1h, log_expiry('a'));
  RemoteTimer dropped = timers.every(1h, [token = tracker.make_token()] {});
  reactor.poll();
  EXPECT_EQ(group->size(), 2U);
  cancelled.cancel();
  std::jthread{[&] { dropped = {}; }}.join();
  reactor.poll();
  EXPECT_EQ(group->size(), 0U);
  EXPECT_EQ(tracker.get_destructor_thread(), std::this_thread::get_id());
}

TEST_P(RemoteTimersTest, APeriodicTimerKeepsItsOptionsAndEndsWhenItReturnsFalse) {
  std::vector<Duration> times;
  const TimePoint start = clock.now();
  const RemoteTimer timer = timers.every(10s, {.first_delay = 1s}, [&](const Tick& tick) {
    times.push_back(tick.scheduled - start);
    return tick.index < 4;
  });
  clock.advance(12s);
  timer.restart(3s);
  clock.advance(1h);
  EXPECT_EQ(times, (std::vector<Duration>{1s, 11s, 15s, 25s}));
  EXPECT_FALSE(timer.pending());
  EXPECT_THROW(static_cast<void>(timers.every(0s, [] {})), std::invalid_argument);
}

TEST_P(RemoteTimersTest, AnExceptionEndsAPeriodicTimerOnlyIfAsked) {
  const auto fail = [] { throw std::runtime_error{"oops"}; };
  const RemoteTimer continuing = timers.every(1s, fail);
  const RemoteTimer stopping = timers.every(1s, {.stop_on_error = true}, fail);
  clock.advance(3s);
  EXPECT_EQ(take_errors().size(), 4U);
  EXPECT_FALSE(stopping.pending() || stopping.running());
  EXPECT_TRUE(continuing.cancel());
}

TEST_P(RemoteTimersTest, ACallbackMayRestartOrDestroyItsTimerOrItsGroup) {
  RemoteTimer timer;
  timer = timers.after(1s, [&, run_count = 0, token = tracker.make_token()]() mutable {
    if (++run_count == 1) return timer.restart(1s);
    timer = {};
    group.reset();
    log += token->is_destroyed() ? '!' : 'a';
  });
  EXPECT_EQ(advance_and_take_log(1h), "a");
  reactor.poll();
  EXPECT_TRUE(tracker.is_destroyed());
}

TEST_P(RemoteTimersTest, CancelAllCancelsThem) {
  const RemoteTimer timer = timers.after(1s, log_expiry('a'));
  timers.every(1s, [token = tracker.make_token()] {}).detach();
  reactor.poll();
  EXPECT_EQ(group->cancel_all(), 2U);
  EXPECT_FALSE(timer.pending());
  EXPECT_TRUE(tracker.is_destroyed());
  timer.restart(2s);
  EXPECT_EQ(advance_and_take_log(1h), "a");
}

TEST_P(RemoteTimersTest, FollowAMovedGroupAndAreInertAfterItIsDestroyed) {
  std::optional<TimerGroup> moved = std::move(group);
  group.reset();
  timers.after(1s, log_expiry('a')).detach();
  const RemoteTimer armed = timers.after(1h, log_expiry('x'));
  EXPECT_EQ(advance_and_take_log(1s), "a");
  const RemoteTimer in_flight = timers.after(1s, log_expiry('y'));
  moved.reset();
  armed.restart(1s);
  EXPECT_FALSE(armed.pending());
  EXPECT_FALSE(timers.after(1s, log_expiry('z')).pending());
  EXPECT_FALSE(RemoteTimers{}.every(1s, log_expiry('z')).pending());
  EXPECT_EQ(advance_and_take_log(2h), "");
  EXPECT_FALSE(in_flight.cancel());
}

}  // namespace
}  // namespace tactus::test
