#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include <tactus/timers/duration.hpp>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

using Picoseconds = std::chrono::duration<long, std::pico>;

static_assert(Delay{2h}.get() == 7200s);

TEST(DelayTest, RoundsUpToWholeNanoseconds) {
  EXPECT_EQ(Delay{Picoseconds{1}}.get(), 1ns);
  EXPECT_EQ(Delay{Picoseconds{2000}}.get(), 2ns);
  EXPECT_EQ(Delay{Picoseconds{-1999}}.get(), -1ns);
  EXPECT_EQ(Delay{Seconds{1.0 / 3}}.get(), 333'333'334ns);
  EXPECT_EQ(Delay{Seconds{0.1}}.get(), 100ms);
  EXPECT_EQ(Delay{1.5ms}.get(), 1500us);
  EXPECT_EQ(Delay{std::chrono::duration<float>{0.25F}}.get(), 250ms);
}

TEST(DelayTest, SaturatesInBothDirections) {
  EXPECT_EQ(Delay{std::chrono::seconds::max()}.get(), never);
  EXPECT_EQ(Delay{std::chrono::years{293}}.get(), never);
  EXPECT_EQ((Delay{std::chrono::duration<std::uint64_t, std::nano>::max()}.get()), never);
  EXPECT_EQ(Delay{Seconds{1e300}}.get(), never);
  EXPECT_EQ(Delay{std::chrono::hours::min()}.get(), Duration::min());
  EXPECT_EQ(Delay{Seconds{-INFINITY}}.get(), Duration::min());
}

TEST(DelayTest, RefusesNan) { EXPECT_THROW(Delay{Seconds{NAN}}, std::invalid_argument); }

TEST(PeriodTest, KeepsFractionsOfANanosecond) {
  const Period frame{Seconds{1.0 / 60}};
  EXPECT_EQ(frame.whole(), 16'666'666ns);
  EXPECT_NEAR(frame.fraction() / 0x1p32, 2.0 / 3, 1e-6);
  const Period exact{Seconds{0.1}};
  EXPECT_EQ(exact.whole(), 100ms);
  EXPECT_EQ(exact.fraction(), 0U);
}

TEST(PeriodTest, LiesBetweenANanosecondAndNever) {
  EXPECT_EQ(Period{Picoseconds{1}}.whole(), 1ns);
  EXPECT_EQ(Period{std::chrono::hours::max()}.whole(), never);
  EXPECT_EQ(Period{Seconds{INFINITY}}.whole(), never);
  EXPECT_THROW(Period{0s}, std::invalid_argument);
  EXPECT_THROW(Period{-1ns}, std::invalid_argument);
  EXPECT_THROW(Period{Seconds{NAN}}, std::invalid_argument);
}

TEST(ParseDurationTest, ParsesCommonNotations) {
  const std::pair<const char*, Duration> cases[] = {
      {"30s", 30s},          {"1.5s", 1500ms}, {"500ms", 500ms},       {"250us", 250us},
      {"250\u00b5s", 250us}, {"7ns", 7ns},     {"0.1s", 100ms},        {".5s", 500ms},
      {"1.1h", 66min},       {"0.1ns", 1ns},   {"2 Minutes", 2min},    {"1h30m", 90min},
      {"1h 30 m", 90min},    {"2d", 48h},      {" 5S\r\n", 5s},        {"0", 0s},
      {"0ms", 0s},           {"Never", never}, {"100000d", 2'400'000h}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(parse_duration(text), expected) << text;
}

TEST(ParseDurationTest, IsExactForEveryWholeNumberOfMilliseconds) {
  for (int count = 1000; count < 4000; ++count) {
    const std::string text = std::to_string(count).insert(1, ".") + "s";
    ASSERT_EQ(parse_duration(text), count * 1ms) << text;
  }
}

TEST(ParseDurationTest, NamesTheCauseOfAnError) {
  const std::pair<std::string, std::string> cases[] = {{"", "number is missing"},
                                                       {"s", "number is missing"},
                                                       {"1.2.3s", "malformed"},
                                                       {"nan", "malformed"},
                                                       {"30", "unit is missing"},
                                                       {"1m30", "unit is missing"},
                                                       {"-5s", "negative"},
                                                       {"1,5s", "comma"},
                                                       {"5 weeks", "unit is not one of"},
                                                       {"1e3s", "unit is not one of"},
                                                       {"200000d", "over 292 years"},
                                                       {std::string(101, '1'), "over 100 characters"}};
  for (const auto& [text, cause] : cases) {
    try {
      ADD_FAILURE() << text << " gave " << parse_duration(text).count();
    } catch (const std::invalid_argument& error) {
      const std::string message = error.what();
      EXPECT_TRUE(message.starts_with('"' + text.substr(0, 100) + '"')) << message;
      EXPECT_NE(message.find(cause), std::string::npos) << message;
    }
  }
}

}  // namespace
}  // namespace tactus::test
