#include <string>
#include <vector>

#include <tactus/timers/interval.hpp>
#include <tactus/timers/sleep.hpp>

#include "reactor/coroutine/sample_tasks.hpp"
#include "support/allocations.hpp"

namespace tactus::test {
namespace {

class TimedTaskTest : public TaskFixture {
 protected:
  std::string log;
};
TEST_ON_BOTH_BACKENDS(TimedTaskTest);

TEST_P(TimedTaskTest, SleepsEndAtTheirTimeAndNoEarlier) {
  TimerGroup timers{reactor};
  const TimePoint start = reactor.now();
  std::vector<Duration> wake_times;
  const TaskHandle task = start_task([&]() -> Task<> {
    co_await sleep(1.5s);
    wake_times.push_back(reactor.now() - start);
    co_await sleep_until(start + 4s);
    wake_times.push_back(reactor.now() - start);
    co_await sleep_until(timers, clock.wall_now() + 1s);
    wake_times.push_back(reactor.now() - start);
  });
  clock.advance(4500ms);
  EXPECT_EQ(timers.size(), 1U);
  clock.advance(1s);
  EXPECT_EQ(wake_times, (std::vector<Duration>{1500ms, 4s, 5s}));
}

TEST_P(TimedTaskTest, SleepsAndTimeoutsAllocateNothing) {
  int loop_count = 0;
  const TaskHandle task = start_task([&]() -> Task<> {
    for (;; ++loop_count) {
      co_await with_timeout(1ms, sleep(1s));
      co_await with_timeout(1s, sleep(1ms));
    }
  });
  clock.advance(10s);
  const AllocationCounter allocations;
  clock.advance(200ms);
  EXPECT_EQ(allocations.get_count(), 0U);
  EXPECT_EQ(loop_count, 5100);
}

TEST_P(TimedTaskTest, IntervalKeepsItsPhaseAndCountsWhatTheTaskMissed) {
  TimerGroup timers{reactor};
  const TimePoint start = reactor.now();
  const TaskHandle task = start_task([&]() -> Task<> {
    Interval interval{timers, 100ms};
    for (const Duration work : {30ms, 350ms, 0ms, 0ms}) {
      const Tick tick = co_await interval.next();
      log += std::to_string((reactor.now() - start) / 1ms) + '-' + std::to_string(tick.missed) + ' ';
      co_await sleep(work);
    }
  });
  clock.advance(1s);
  EXPECT_EQ(log, "100-0 200-0 550-2 600-0 ");
  EXPECT_EQ(timers.size(), 0U);
}

TEST_P(TimedTaskTest, ATimedOutWaitLosesNoTick) {
  TimerGroup timers{reactor};
  Interval interval{timers, 100ms};
  std::uint64_t index = 0;
  const TaskHandle task = start_task([&]() -> Task<> {
    if (!co_await with_timeout(10ms, interval.next())) index = (co_await interval.next()).index;
  });
  clock.advance(100ms);
  EXPECT_EQ(index, 1U);
}

TEST_P(TimedTaskTest, TimeoutReturnsTheResultOrCancelsTheWholeTask) {
  const auto nested = [&]() -> Task<int> {
    const DestructionLogger logger{log, 'n'};
    co_return (co_await with_timeout(1h, return_after(1h, 2, {log, 'b'}))).value_or(0);
  };
  const TaskHandle task = start_task([&]() -> Task<> {
    const auto quick = co_await with_timeout(2s, return_after(1s, 1, {log, 'a'}));
    EXPECT_EQ(quick, 1);
    const auto slow = co_await with_deadline(reactor.now() + 2s, nested());
    EXPECT_EQ(slow, std::nullopt);
    log += co_await catch_error_message(with_timeout(1s, fail_after(0s)));
  });
  clock.advance(3s - 1ns);
  EXPECT_EQ(log, "a");
  clock.advance(1ns);
  EXPECT_EQ(log, "abnfailed");
}

TEST_P(TimedTaskTest, TimeoutEndsATaskThatNeverSuspends) {
  const auto spin = []() -> Task<> {
    for (int i = 0; i < 1'000'000; ++i) co_await ReadyAwaitable{};
  };
  bool finished = true;
  const TaskHandle task = start_task([&]() -> Task<> { finished = co_await with_timeout(1s, spin()); });
  clock.stall(1s);
  ASSERT_TRUE(poll_until([&] { return !task.pending(); }));
  EXPECT_FALSE(finished);
}

}  // namespace
}  // namespace tactus::test
