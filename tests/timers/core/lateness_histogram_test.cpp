#include <algorithm>
#include <cstddef>
#include <random>

#include <tactus/timers/lateness_histogram.hpp>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

TEST(LatenessHistogramTest, IsZeroWhenEmptyAndCountsANegativeValueAsZero) {
  LatenessHistogram histogram;
  EXPECT_EQ(histogram.count(), 0U);
  EXPECT_EQ(histogram.percentile(99), 0s);
  histogram.record(Duration::min());
  EXPECT_EQ(histogram.count_up_to(0s), 1U);
  EXPECT_EQ(histogram.max(), 0s);
}

TEST(LatenessHistogramTest, PercentilesOverestimateByAtMostOneThirtySecond) {
  std::mt19937_64 random{1};
  Times values{never};
  while (values.size() < 10'000) values.emplace_back(random() >> (1 + random() % 63));
  LatenessHistogram histogram;
  for (const Duration value : values) histogram.record(value);
  std::ranges::sort(values);
  for (std::size_t percent = 1; percent <= 100; ++percent) {
    const Duration exact = values[percent * 100 - 1];
    const Duration estimate = histogram.percentile(static_cast<double>(percent));
    EXPECT_GE(estimate, exact);
    EXPECT_LE(estimate - exact, exact / 32);
    EXPECT_GE(histogram.count_up_to(exact), percent * 100);
  }
  EXPECT_EQ(histogram.percentile(0), values.front());
}

TEST(LatenessHistogramTest, MergingAddsTheSamples) {
  LatenessHistogram sum;
  LatenessHistogram other;
  sum.record(10ns);
  other.record(20ns);
  other.record(1001ms);
  sum.merge(other);
  EXPECT_EQ(sum.count(), 3U);
  EXPECT_EQ(sum.count_up_to(19ns), 1U);
  EXPECT_EQ(sum.percentile(50), 20ns);
  EXPECT_EQ(sum.percentile(100), 1001ms);
  EXPECT_EQ(sum.max(), 1001ms);
}

}  // namespace
}  // namespace tactus::test
