#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class RepeatingTimerTest : public GroupFixture {
 protected:
  /// Logs each tick as "index@scheduled milliseconds-missed ".
  auto log_tick() {
    return [this](const Tick& tick) {
      fired += std::to_string(tick.index) + '@' + std::to_string((tick.scheduled - start) / 1ms) + '-' +
               std::to_string(tick.missed) + ' ';
    };
  }

  /// The ticks of a 100 ms timer whose loop stalls for 1,050 ms just after the first.
  std::string get_ticks_around_stall(const EveryOptions& options) {
    const Timer timer = timers.every(100ms, options, log_tick());
    clock.advance(100ms);
    clock.stall(1050ms);
    clock.advance(100ms);
    return fired;
  }

  void check_one_hour_of_frames(Period period) {
    Tick last;
    std::uint64_t off_schedule = 0;
    const Timer timer = timers.every(period, [&](const Tick& tick) {
      last = tick;
      const Duration rounded_up = (tick.index * 1'000'000'000ns + 59ns) / 60;
      if (get_elapsed() != rounded_up || tick.missed != 0) ++off_schedule;
    });
    clock.advance(1h);
    EXPECT_EQ(timers.stats().fired, 216'000U);
    EXPECT_EQ(last.scheduled, start + 1h);
    EXPECT_EQ(off_schedule, 0U);
  }
};
TEST_ON_BOTH_BACKENDS(RepeatingTimerTest);

TEST_P(RepeatingTimerTest, TicksDoNotDriftWithTheWorkTheyDo) {
  const Timer timer = timers.every(10ms, [&] {
    log_expiry()();
    clock.stall(3ms);
  });
  clock.advance(10s);
  Times expected;
  for (int n = 1; n <= 1000; ++n) expected.push_back(n * 10ms);
  EXPECT_EQ(times, expected);
}

TEST_P(RepeatingTimerTest, AnHourHas216000SixtiethsOfASecond) {
  check_one_hour_of_frames(std::chrono::duration<int, std::ratio<1, 60>>{1});
}

TEST_P(RepeatingTimerTest, AFloatingPointPeriodKeepsItsPhaseThroughAStall) {
  const Timer timer = timers.every(Seconds{1.0 / 60}, log_tick());
  clock.stall(1h);
  reactor.poll();
  EXPECT_EQ(fired, "216000@3600000-215999 ");
  clock.advance(1s);
  EXPECT_EQ(timers.stats().fired, 61U);
}

TEST_P(RepeatingTimerTest, APeriodThatIsNotPositiveThrows) {
  for (const double seconds : {0.0, -1.0, double{NAN}}) {
    EXPECT_THROW(timers.every(Seconds{seconds}, log_expiry()).detach(), std::invalid_argument);
  }
  EXPECT_EQ(timers.size(), 0U);
}

TEST_P(RepeatingTimerTest, ExtremePeriodsAndFirstDelaysSaturate) {
  const Timer once = timers.every(never, {.first_delay = 0s}, log_expiry('a'));
  const Timer overdue = timers.every(1h, {.first_delay = Duration::min()}, log_expiry('b'));
  clock.advance(0s);
  EXPECT_EQ(fired, "ba");
  EXPECT_EQ(once.deadline(), TimePoint::max());
  EXPECT_LE(overdue.remaining(), 1h);
}

TEST_P(RepeatingTimerTest, PeriodsCountFromTheFirstDelayAndFromARestart) {
  Timer timer = timers.every(100ms, {.first_delay = 5ms}, log_tick());
  clock.advance(150ms);
  timer.restart(10ms);
  clock.advance(150ms);
  EXPECT_EQ(fired, "1@5-0 2@105-0 3@160-0 4@260-0 ");
}

TEST_P(RepeatingTimerTest, MissedTicksAreSkippedAndCountedByDefault) {
  EXPECT_EQ(get_ticks_around_stall({}), "1@100-0 11@1100-9 12@1200-0 ");
}

TEST_P(RepeatingTimerTest, CatchingUpStopsAtItsCap) {
  EXPECT_EQ(get_ticks_around_stall({.missed = MissedTicks::catch_up, .max_catch_up = 2}),
            "1@100-0 9@900-7 10@1000-0 11@1100-0 12@1200-0 ");
}

TEST_P(RepeatingTimerTest, DelayingCountsTheNextPeriodFromTheLateRun) {
  EXPECT_EQ(get_ticks_around_stall({.missed = MissedTicks::delay}), "1@100-0 2@200-9 3@1250-0 ");
}

TEST_P(RepeatingTimerTest, CatchingUpRunsOneMissedTickPerIteration) {
  const Timer timer = timers.every(100ms, {.missed = MissedTicks::catch_up}, log_expiry());
  clock.stall(1050ms);
  for (std::size_t iteration = 1; iteration <= 12; ++iteration) {
    reactor.poll();
    EXPECT_EQ(fired.size(), std::min<std::size_t>(iteration, 10));
  }
  EXPECT_EQ(timer.deadline(), start + 1100ms);
}

TEST_P(RepeatingTimerTest, ReturningFalseEndsIt) {
  const CaptureCounter captures;
  Timer timer = timers.every(1s, [&] {
    log_expiry()();
    return times.size() % 2 != 0;
  });
  timers.every(1s, [capture = captures.make_capture()](const Tick& tick) { return tick.index < 3; }).detach();
  clock.advance(10s);
  EXPECT_EQ(timers.size(), 0U);
  EXPECT_EQ(captures.get_count(), 0);
  timer.restart(1s);
  clock.advance(10s);
  EXPECT_EQ(times, (Times{1s, 2s, 11s, 12s}));
}

TEST_P(RepeatingTimerTest, ItsCallbackMayCancelOrDestroyIt) {
  Timer cancelled = timers.every(1s, [&] { fired += cancelled.cancel() ? 'c' : '?'; });
  std::unique_ptr<Timer> destroyed;
  destroyed = std::make_unique<Timer>(timers.every(1s, [&, name = std::string(100, 'd')] {
    destroyed.reset();
    fired += name.back();
    return false;
  }));
  Timer repeating = timers.repeat(1s, [&] {
    fired += repeating.cancel() ? 'r' : '?';
    return 1s;
  });
  clock.advance(1h);
  EXPECT_EQ(fired, "cdr");
  EXPECT_EQ(timers.size(), 0U);
}

TEST_P(RepeatingTimerTest, RepeatWaitsEachDelayFromTheEndOfTheCallback) {
  const Times delays{20ms, 5ms, 0ms};
  const Timer timer = timers.repeat(10ms, [&]() -> std::optional<Duration> {
    log_expiry()();
    clock.stall(1ms);
    if (times.size() > delays.size()) return std::nullopt;
    return delays[times.size() - 1];
  });
  clock.advance(1h);
  EXPECT_EQ(times, (Times{10ms, 31ms, 37ms, 38ms}));
  EXPECT_FALSE(timer.pending());
}

TEST_P(RepeatingTimerTest, ARestartInTheCallbackOverridesTheDelayItReturns) {
  Timer timer = timers.repeat(1s, [&] {
    log_expiry()();
    if (times.size() == 1) timer.restart(5s);
    return 2s;
  });
  clock.advance(9s);
  EXPECT_EQ(times, (Times{1s, 6s, 8s}));
}

TEST_P(RepeatingTimerTest, EveryRepeatsAfterAnExceptionUnlessToldToStop) {
  const Timer stops = timers.every(1s, {.stop_on_error = true}, [] { throw std::runtime_error{"stops"}; });
  const Timer repeats = timers.every(1s, [] { throw std::runtime_error{"repeats"}; });
  clock.advance(2s);
  EXPECT_EQ(take_errors(), (Messages{"stops", "repeats", "repeats"}));
  EXPECT_FALSE(stops.pending());
  EXPECT_TRUE(repeats.pending());
}

TEST_P(RepeatingTimerTest, RepeatUsesItsLastDelayAfterAnExceptionUnlessToldToStop) {
  const CaptureCounter captures;
  const auto fail = [capture = captures.make_capture()]() -> Duration { throw std::runtime_error{"stops"}; };
  timers.repeat(1s, {.stop_on_error = true}, fail).detach();
  const Timer repeats = timers.repeat(1s, [&] {
    log_expiry()();
    return Seconds{times.size() == 1 ? 3 : NAN};
  });
  clock.advance(7s);
  EXPECT_EQ(times, (Times{1s, 4s, 7s}));
  EXPECT_EQ(take_errors(), (Messages{"stops", "a duration is NaN", "a duration is NaN"}));
  EXPECT_EQ(captures.get_count(), 1);
}

TEST_P(RepeatingTimerTest, WakesOnceARun) {
  const Timer backoff = timers.repeat(1s, [&] { return 2 * get_elapsed(); });
  const Timer ending = timers.every(10s, [] { return false; });
  clock.advance(100s);
  EXPECT_EQ(timers.stats().fired, 6U);
  EXPECT_EQ(timers.stats().wake_ups, 6U);
}

}  // namespace
}  // namespace tactus::test
