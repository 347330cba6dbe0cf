// How groups set their timerfds, as the kernel reports it.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <ctime>
#include <sstream>
#include <string>
#include <utility>

#include "support/process_state.hpp"
#include "timers/driver/real_time_fixture.hpp"

namespace tactus::test {
namespace {

/// Zero if the timerfd is not armed.
Duration get_time_to_expiry(const TimerGroup& group) {
  long seconds = -1;
  long nanoseconds = -1;
  char punctuation = 0;
  std::istringstream field{read_fdinfo_field(group.native_handle(), "it_value")};
  EXPECT_TRUE(field >> punctuation >> seconds >> punctuation >> nanoseconds);
  return seconds * 1s + nanoseconds * 1ns;
}

testing::AssertionResult is_armed_to(const TimerGroup& group, TimePoint deadline, Duration tolerance = 0s) {
  const TimePoint before = read_steady_clock();
  const Duration remaining = get_time_to_expiry(group);
  if (before + remaining - tolerance <= deadline && deadline <= read_steady_clock() + remaining + tolerance)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "armed " << (before + remaining - deadline).count() << " ns after that";
}

class TimerfdTest : public RealTimeFixture {};
TEST_ON_BOTH_BACKENDS(TimerfdTest);

TEST_P(TimerfdTest, EachGroupsOwnIsArmedToItsEarliestDeadline) {
  TimerGroup other{reactor};
  EXPECT_NE(timers.native_handle(), other.native_handle());
  const TimePoint start = read_steady_clock();
  for (const auto delay : {3h, 1h, 2h}) timers.at(start + delay, [] {}).detach();
  other.at(start + 5h, [] {}).detach();
  reactor.poll();
  EXPECT_TRUE(is_armed_to(timers, start + 1h));
  EXPECT_TRUE(is_armed_to(other, start + 5h));

  other.at(start + 4h, [] {}).detach();
  reactor.poll();
  EXPECT_TRUE(is_armed_to(timers, start + 1h));
  EXPECT_TRUE(is_armed_to(other, start + 4h));
}

TEST_P(TimerfdTest, MovesToTheNextLiveDeadlineAfterAnExpiry) {
  Timer cancelled = timers.after(1h, [] {});
  Timer postponed = timers.after(2h, [] {});
  const Timer next = timers.after(3h, [] {});
  const Timer first = timers.after(1ms, make_stop_callback());
  cancelled.cancel();
  postponed.restart(4h);
  run_until_stopped();
  EXPECT_TRUE(is_armed_to(timers, next.deadline()));
}

TEST_P(TimerfdTest, IsArmedToTheDelayThatARepeatingTimerReturns) {
  TimerGroup single_budget{reactor, {.budget = 1}};
  for (TimerGroup* group : {&timers, &single_budget}) {
    const Timer timer = group->repeat(5ms, [&] {
      reactor.stop();
      return 1h;
    });
    run_until_stopped();
    EXPECT_TRUE(is_armed_to(*group, timer.deadline()));
  }
}

TEST_P(TimerfdTest, UsesTheGroupsClock) {
  for (const auto& [clock, id] : {std::pair{Clock::monotonic, CLOCK_MONOTONIC}, std::pair{Clock::boot, CLOCK_BOOTTIME},
                                  std::pair{Clock::wall, CLOCK_REALTIME}}) {
    TimerGroup group{reactor, {.clock = clock}};
    const Timer steady = group.at(read_steady_clock() + 2h, [] {});
    reactor.poll();
    EXPECT_EQ(read_fdinfo_field(group.native_handle(), "clockid"), std::to_string(id));
    // Only an absolute setting follows a step of the clock.
    EXPECT_EQ(read_fdinfo_field(group.native_handle(), "settime flags"), "01");
    EXPECT_TRUE(is_armed_to(group, read_steady_clock() + 2h, 1min));
    const Timer by_time_of_day = group.at(std::chrono::system_clock::now() + 1h, [] {});
    reactor.poll();
    EXPECT_TRUE(is_armed_to(group, read_steady_clock() + 1h, 1min));
    EXPECT_EQ(count_early_expiries(group, 10, 200us), 0);
  }
}

TEST_P(TimerfdTest, IsSetOncePerIterationHoweverManyTimersStart) {
  const TimePoint start = read_steady_clock();
  int started = 0;
  for (std::uint64_t iteration = 1; iteration <= 3; ++iteration) {
    for (int i = 0; i < 500; ++i) timers.at(start + 1h - ++started * 1s, [] {}).detach();
    reactor.poll();
    EXPECT_EQ(timers.stats().rearms, iteration);
    EXPECT_TRUE(is_armed_to(timers, start + 1h - started * 1s));
  }
}

TEST_P(TimerfdTest, IsSetAtMostOncePerIterationWhileTimersFire) {
  const Timer fast = timers.every(50us, [] {});
  const Timer repeating = timers.repeat(0s, [] { return 70us; });
  std::uint64_t rearms = 0;
  ASSERT_TRUE(poll_until([&] {
    EXPECT_LE(timers.stats().rearms, rearms + 1);
    rearms = timers.stats().rearms;
    return timers.stats().fired >= 100;
  }));
}

TEST_P(TimerfdTest, IsNotSetForACancelAPostponementOrALaterTimer) {
  Timer timer = timers.after(1h, [] {});
  const TimePoint first = timer.deadline();
  reactor.poll();
  timer.restart(2h);
  reactor.poll();
  Timer later = timers.after(3h, [] {});
  reactor.poll();
  timer.cancel();
  later.cancel();
  reactor.poll();
  EXPECT_EQ(timers.stats().rearms, 1U);
  EXPECT_TRUE(is_armed_to(timers, first));
}

TEST_P(TimerfdTest, IsDisarmedWhileTheGroupIsEmptyOrPaused) {
  TimerGroup paused{reactor};
  const Timer paused_timer = paused.after(1ms, make_stop_callback());
  paused.pause();
  const Timer only = timers.after(1ms, make_stop_callback());
  run_until_stopped();
  poll_until_idle();
  const TimerStats before = timers.stats();
  poll_until_idle();
  EXPECT_EQ(timers.stats().rearms, before.rearms);
  EXPECT_EQ(read_fdinfo_field(timers.native_handle(), "ticks"), "0");
  EXPECT_EQ(get_time_to_expiry(timers), 0s);
  EXPECT_EQ(paused.stats().rearms, 0U);

  const TimePoint due = read_steady_clock() + paused_timer.remaining();
  paused.resume();
  run_until_stopped();
  EXPECT_GE(read_steady_clock(), due);
}

TEST_P(TimerfdTest, IsArmedToTheEndOfTheSlackInterval) {
  TimerGroup group{reactor, {.slack = 1min}};
  const Timer timer = group.after(1h, [] {});
  reactor.poll();
  EXPECT_TRUE(is_armed_to(group, std::chrono::ceil<std::chrono::minutes>(timer.deadline())));
}

TEST_P(TimerfdTest, AcceptsTheLatestFiniteDeadline) {
  const Timer timer = timers.at(TimePoint::max() - 1ns, [] { ADD_FAILURE(); });
  poll_until_idle();
  EXPECT_GT(get_time_to_expiry(timers), 200 * 365 * 24h);
}

TEST_P(TimerfdTest, IsClosedOnExecAndWithItsGroupEvenIfTimersOutliveIt) {
  EXPECT_NE(::fcntl(timers.native_handle(), F_GETFD) & FD_CLOEXEC, 0);
  const std::size_t before = count_open_descriptors();
  Timer timer;
  {
    Reactor inner{{.backend = GetParam()}};
    TimerGroup group{inner};
    timer = group.after(1h, [] {});
    inner.poll();
  }
  EXPECT_EQ(count_open_descriptors(), before);
}

TEST_P(TimerfdTest, FailingToOpenNamesTheCallAndTheRemedy) {
  rlimit limit{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlimit zero_limit{.rlim_cur = 0, .rlim_max = limit.rlim_max};
  std::exception_ptr failure;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &zero_limit), 0);
  try {
    const TimerGroup group{reactor};
  } catch (...) {
    failure = std::current_exception();
  }
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
  ASSERT_TRUE(failure);
  reactor.report(failure);
  EXPECT_EQ(take_errors(), Messages{"timerfd_create (raise the descriptor limit with ulimit -n): Too many open files"});
}

TEST_P(TimerfdTest, APreciseGroupArmsALittleAhead) {
  TimerGroup precise{reactor, {.precise = true}};
  const Timer timer = precise.after(1h, [] {});
  reactor.poll();
  // Reading /proc can take longer than the lead. Any one measurement is an upper bound, so one that is early proves it.
  EXPECT_TRUE(poll_until([&] {
    itimerspec setting{};
    EXPECT_EQ(::timerfd_gettime(precise.native_handle(), &setting), 0);
    return read_steady_clock() + setting.it_value.tv_sec * 1s + setting.it_value.tv_nsec * 1ns < timer.deadline();
  }));
  EXPECT_TRUE(is_armed_to(precise, timer.deadline(), 100us));
}

}  // namespace
}  // namespace tactus::test
