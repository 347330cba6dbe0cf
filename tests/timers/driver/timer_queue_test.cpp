#include <sys/epoll.h>

#include <cerrno>
#include <climits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/timers/timer_queue.hpp>

#include "support/process_state.hpp"
#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class TimerQueueTest : public testing::Test {
 protected:
  auto log_expiry(char name) {
    return [this, name] { fired += name; };
  }

  ManualClock clock;
  std::string fired;
  TimerQueue queue{{}, &clock};
};

TEST_F(TimerQueueTest, ReportsTheWaitTimeRoundedUp) {
  EXPECT_EQ(queue.wait_time(), std::nullopt);
  EXPECT_EQ(queue.timeout_ms(), -1);
  Timer timer = queue.after(never, log_expiry('a'));
  EXPECT_EQ(queue.timeout_ms(), -1);
  timer.restart(24h * 365);
  EXPECT_EQ(queue.timeout_ms(), INT_MAX);
  timer.restart(2ms + 1ns);
  EXPECT_EQ(queue.wait_time(), 2ms + 1ns);
  EXPECT_EQ(queue.timeout_ms(), 3);
  clock.advance(1ns);
  EXPECT_EQ(queue.timeout_ms(), 2);
  clock.advance(1s);
  EXPECT_EQ(queue.wait_time(), 0s);
  EXPECT_EQ(queue.timeout_ms(), 0);
  EXPECT_EQ(fired, "");
}

TEST_F(TimerQueueTest, ExpiresWhatIsDueInOrderWithinItsBudget) {
  queue = TimerQueue{{.budget = 2}, &clock};
  for (const char name : std::string{"dcba"}) queue.after((name - 'a' + 1) * 1s, log_expiry(name)).detach();
  EXPECT_EQ(queue.expire(), 0U);
  clock.advance(3s);
  EXPECT_EQ(queue.expire(), 2U);
  EXPECT_EQ(queue.timeout_ms(), 0);
  EXPECT_EQ(queue.expire(), 1U);
  EXPECT_EQ(queue.timeout_ms(), 1000);
  EXPECT_EQ(fired, "abc");
}

TEST_F(TimerQueueTest, WhatACallbackStartsWaitsForTheNextCall) {
  const Timer zero_delay = queue.repeat(0s, [] { return 0s; });
  EXPECT_EQ(queue.expire(), 1U);
  EXPECT_EQ(queue.timeout_ms(), 0);
  EXPECT_EQ(queue.expire(), 1U);
}

TEST_F(TimerQueueTest, FollowsSlackPausesAndItsClock) {
  queue = TimerQueue{{.clock = Clock::boot, .slack = 1s}, &clock};
  const Timer timer = queue.after(2500ms, log_expiry('a'));
  EXPECT_EQ(queue.wait_time(), 3s);
  clock.suspend(2s);
  queue.pause();
  clock.advance(1h);
  EXPECT_EQ(queue.wait_time(), std::nullopt);
  EXPECT_EQ(queue.expire(), 0U);
  queue.resume();
  EXPECT_EQ(queue.wait_time(), 1s);
  clock.advance(1s);
  EXPECT_EQ(queue.expire(), 1U);
}

TEST_F(TimerQueueTest, RefusesPreciseMode) { EXPECT_THROW(TimerQueue({.precise = true}), std::invalid_argument); }

TEST_F(TimerQueueTest, ACallbackCannotExpireIt) {
  const Timer timer = queue.after(0s, [&] { EXPECT_THROW(queue.expire(), std::logic_error); });
  const Timer next = queue.after(0s, log_expiry('a'));
  EXPECT_EQ(queue.expire(), 2U);
}

TEST_F(TimerQueueTest, ACallbackMayDestroyIt) {
  auto temporary = std::make_unique<TimerQueue>();
  temporary->after(0s, [&] { temporary.reset(); }).detach();
  temporary->after(0s, log_expiry('a')).detach();
  EXPECT_EQ(temporary->expire(), 1U);
  EXPECT_EQ(fired, "");
}

TEST_F(TimerQueueTest, PrintsAnExceptionOrGivesItToTheHandler) {
  const Timer thrower = queue.repeat(0s, []() -> Duration { throw std::runtime_error{"broken"}; });
  testing::internal::CaptureStderr();
  queue.expire();
  queue.on_error([&](const std::exception_ptr&) { fired += 'e'; });
  queue.expire();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "tactus: broken\n");
  EXPECT_EQ(fired, "e");
}

TEST_F(TimerQueueTest, AnExceptionFromTheHandlerPropagatesAfterTheOtherTimersHaveRun) {
  queue.on_error([](const std::exception_ptr& error) { std::rethrow_exception(error); });
  const Timer thrower = queue.after(0s, [] { throw std::runtime_error{"broken"}; });
  const Timer next = queue.after(0s, log_expiry('a'));
  EXPECT_THROW(queue.expire(), std::runtime_error);
  EXPECT_EQ(fired, "a");
  EXPECT_EQ(queue.expire(), 0U);
}

TEST_F(TimerQueueTest, DrivesAnEpollLoopWithNoDescriptorAndNoIdleIteration) {
  const Descriptor epoll{::epoll_create1(EPOLL_CLOEXEC)};
  const std::size_t descriptors = count_open_descriptors();
  TimerQueue real;
  const TimePoint start = std::chrono::steady_clock::now();
  for (const char name : std::string{"cadb"}) {
    const TimePoint due = start + (name - 'a' + 1) * 2300us;
    real.at(due, [this, name, due] { fired += std::chrono::steady_clock::now() >= due ? name : '?'; }).detach();
  }
  EXPECT_EQ(count_open_descriptors(), descriptors);

  while (real.size() > 0) {
    epoll_event event{};
    if (::epoll_wait(epoll.get(), &event, 1, real.timeout_ms()) == 0) {
      ASSERT_GT(real.expire(), 0U);
    } else {
      // The kernel interrupts this thread when it tears down an earlier test's ring.
      ASSERT_EQ(errno, EINTR);
    }
  }
  EXPECT_EQ(fired, "abcd");
}

}  // namespace
}  // namespace tactus::test
