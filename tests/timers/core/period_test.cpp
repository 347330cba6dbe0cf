#include <optional>
#include <stdexcept>
#include <thread>

#include <tactus/timers/remote_timers.hpp>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class SetPeriodTest : public GroupFixture {};
TEST_ON_BOTH_BACKENDS(SetPeriodTest);

TEST_P(SetPeriodTest, ANewPeriodCountsFromNowAndAnEqualOneChangesNothing) {
  Timer timer = timers.every(1h, log_expiry());
  clock.advance(1s);
  EXPECT_EQ(timer.get_period(), 1h);
  timer.set_period(2s);
  clock.advance(1s);
  timer.set_period(2s);
  clock.advance(3s);
  EXPECT_EQ(times, (Times{3s, 5s}));
  EXPECT_EQ(timer.get_period(), 2s);
}

TEST_P(SetPeriodTest, InItsOwnCallbackItCountsFromTheScheduledTime) {
  Timer timer;
  timer = timers.every(1s, [&](const Tick& tick) {
    times.push_back(tick.scheduled - start);
    timer.set_period(*timer.get_period() * 2);
  });
  clock.stall(1500ms);
  clock.advance(6s);
  EXPECT_EQ(times, (Times{1s, 3s, 7s}));
}

TEST_P(SetPeriodTest, ACancelledTimerStaysCancelledAndOtherTimersHaveNoPeriod) {
  Timer timer = timers.every(1s, log_expiry());
  timer.cancel();
  timer.set_period(2s);
  EXPECT_FALSE(timer.pending());
  timer.restart(0s);
  clock.advance(2s);
  EXPECT_EQ(times, (Times{0s, 2s}));
  timer = timers.after(1s, log_expiry());
  EXPECT_EQ(timer.get_period(), std::nullopt);
  EXPECT_THROW(timer.set_period(1s), std::logic_error);
}

TEST_P(SetPeriodTest, AnotherThreadChangesARemoteTimersPeriod) {
  const RemoteTimer timer = RemoteTimers{timers}.every(1h, log_expiry());
  std::jthread{[&] { timer.set_period(2s); }}.join();
  EXPECT_EQ(timer.get_period(), 2s);
  clock.advance(4s);
  EXPECT_EQ(times, (Times{2s, 4s}));
}

TEST_P(SetPeriodTest, ARemoteRepeatFollowsItsDelaysAndSurvivesAnException) {
  const RemoteTimer timer = RemoteTimers{timers}.repeat(1s, [&]() -> std::optional<Duration> {
    log_expiry()();
    if (times.size() == 2) throw std::runtime_error{"failed"};
    return times.size() < 3 ? std::optional<Duration>{2s} : std::nullopt;
  });
  clock.advance(1min);
  EXPECT_EQ(times, (Times{1s, 3s, 5s}));
  EXPECT_EQ(take_errors(), Messages{"failed"});
  EXPECT_FALSE(timer.pending());
  EXPECT_THROW(timer.set_period(1s), std::logic_error);
}

}  // namespace
}  // namespace tactus::test
