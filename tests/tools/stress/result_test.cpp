#include "report/result.hpp"

#include <gtest/gtest.h>

namespace tactus::stress {
namespace {

TEST(TrendTest, CatchesALeakButNotAWarmUpOrABurst) {
  std::vector<std::uint64_t> leaking;
  std::vector<std::uint64_t> steady;
  for (std::uint64_t i = 0; i < 40; ++i) {
    leaking.push_back(1000 + 3 * i);
    steady.push_back(i < 10 ? 100 * i : i == 39 ? 5000 : 1000 + i % 3);
  }
  EXPECT_FALSE(compute_trend(leaking, 10).value().flat);
  EXPECT_TRUE(compute_trend(steady, 10).value().flat);
  EXPECT_FALSE(compute_trend({1, 2, 3, 4}, 0));
}

TEST(VerdictTest, NamesEachReasonToFailAndItsBackEnd) {
  std::vector<Result> results(2);
  results[0].backend = Backend::io_uring;
  results[1].backend = Backend::epoll;
  results[0].counters.lateness.record(1ms);
  results[1].counters.lateness.record(1us);
  EXPECT_TRUE(list_failures({.max_p99 = 1ms}, results).empty());

  results[1].counters.timers.lost = 1200;
  results[1].memory = results[1].descriptors = Trend{.initial_peak = 1, .final_median = 9, .flat = false};
  EXPECT_EQ(list_failures({.max_p99 = 500us}, results),
            (std::vector<std::string>{"p99 lateness of 1 ms is over --max-p99 500 us on io_uring",
                                      "1,200 lost on epoll", "memory grew on epoll", "descriptors grew on epoll"}));
}

}  // namespace
}  // namespace tactus::stress
