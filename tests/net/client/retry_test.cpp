#include <string>
#include <vector>

#include <tactus/net/retry.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class RetryTest : public TaskFixture {
 protected:
  /// Retries under `timeout`, and returns the result or the error's message.
  template <class F>
  std::string run_retry(RetryOptions options, F make_attempt, Duration timeout = never) {
    options.backoff = {.first = 2s};
    options.on_retry = [this](const std::exception& /*error*/, Duration delay) { delays.push_back(delay); };
    std::string result;
    const TaskHandle task = start_task([&]() -> Task<> {
      result = std::to_string((co_await with_timeout(timeout, retry(options, make_attempt))).value());
    });
    clock.advance(1h);
    for (const std::string& error : take_errors()) result += error;
    return result;
  }

  std::vector<Duration> delays;
};
TEST_ON_BOTH_BACKENDS(RetryTest);

TEST_P(RetryTest, ItReturnsTheFirstSuccessAfterGrowingDelays) {
  EXPECT_EQ(run_retry({}, [&] { return delays.size() < 3 ? fail_after(0s) : return_value(7); }), "7");
  ASSERT_EQ(delays.size(), 3U);
  EXPECT_TRUE(delays[0] <= 2s && delays[2] >= 4s);
}

TEST_P(RetryTest, ItRethrowsAfterTheLastAttempt) {
  EXPECT_EQ(run_retry({.max_attempts = 3}, [] { return fail_after(0s); }), "failed");
  EXPECT_EQ(delays.size(), 2U);
}

TEST_P(RetryTest, ItRethrowsRatherThanSleepPastTheDeadline) {
  EXPECT_EQ(run_retry({.max_attempts = SIZE_MAX}, [] { return fail_after(0s); }, 1min), "failed");
}

TEST_P(RetryTest, ASlowAttemptTimesOut) {
  const std::string message = run_retry({.max_attempts = 2, .attempt_timeout = 1s}, [] { return fail_after(2s); });
  EXPECT_EQ(message, "attempt 2: Connection timed out");
}

TEST_P(RetryTest, LogicErrorsAndRejectedErrorsAreNotRetried) {
  EXPECT_EQ(run_retry({}, []() -> Task<int> { throw std::invalid_argument{"invalid"}; }), "invalid");
  EXPECT_EQ(run_retry({.is_retryable = [](const auto&) { return false; }}, [] { return fail_after(0s); }), "failed");
  EXPECT_TRUE(delays.empty());
}

}  // namespace
}  // namespace tactus::test
