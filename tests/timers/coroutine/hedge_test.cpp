#include <string>
#include <vector>

#include <tactus/timers/hedge.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class HedgeTest : public TaskFixture {
 protected:
  /// Hedges at 10 s. An attempt takes its duration and returns its index, or fails if the duration is negative.
  void run_attempts(const std::vector<Duration>& durations) {
    const TimePoint origin = clock.now();
    const auto make_attempt = [&] {
      const Duration duration = durations[start_times.size()];
      start_times.push_back(clock.now() - origin);
      return duration < 0s ? fail_after(-duration) : return_after(duration, start_times.size() - 1, {log, '~'});
    };
    const TaskHandle task = start_task([&]() -> Task<> {
      const int index = co_await hedge({.delay = 10s, .max_attempts = durations.size()}, make_attempt);
      log += std::to_string(index);
    });
    clock.advance(1min);
  }

  std::string log;
  std::vector<Duration> start_times;
};
TEST_ON_BOTH_BACKENDS(HedgeTest);

TEST_P(HedgeTest, AFastAttemptIsTheOnlyOne) {
  run_attempts({9s, 1s});
  EXPECT_EQ(log, "~0");
}

TEST_P(HedgeTest, TheNextStartsAfterTheDelayOrAFailureAndTheLosersAreCancelled) {
  run_attempts({1h, -1s, 1h, 1s, 1s});
  EXPECT_EQ(start_times, (std::vector<Duration>{0s, 10s, 11s, 21s}));
  EXPECT_EQ(log, "~~~3");
}

TEST_P(HedgeTest, ItFailsOnlyWhenEveryAttemptHas) {
  run_attempts({-1s, -1s});
  EXPECT_EQ(start_times.size(), 2U);
  EXPECT_EQ(take_errors(), std::vector<std::string>{"failed"});
}

}  // namespace
}  // namespace tactus::test
