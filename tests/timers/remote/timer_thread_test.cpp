#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>

#include <tactus/reactor/future_post.hpp>
#include <tactus/timers/timer_thread.hpp>

#include "support/process_state.hpp"
#include "support/reactor_test.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

using std::chrono::steady_clock;

class TimerThreadTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped()) start();
  }

  void start(const TimerOptions& options = {}) { timers.emplace(options, ReactorOptions{.backend = GetParam()}); }

  ThreadLatch latch;
  LifetimeTracker tracker;
  std::atomic<int> run_count{0};
  std::optional<TimerThread> timers;
};
TEST_ON_BOTH_BACKENDS(TimerThreadTest);

TEST_P(TimerThreadTest, TimersFromManyThreadsAreNeverEarlyOnAnyClock) {
  for (const Clock kind : {Clock::monotonic, Clock::boot, Clock::wall}) {
    start({.clock = kind});
    const auto start_many = [this] {
      for (Duration delay = 0ms; delay < 3ms; delay += 10us) {
        const auto check = [this, due = steady_clock::now() + delay] {
          EXPECT_GE(steady_clock::now(), due);
          ++run_count;
        };
        timers->after(delay, check).detach();
      }
    };
    run_count = 0;
    const std::array threads{std::jthread{start_many}, std::jthread{start_many}};
    ASSERT_TRUE(wait_until([this] { return run_count == 600; }));
  }
}

TEST_P(TimerThreadTest, TheDelayCountsFromTheCallNotFromWhenThePostRuns) {
  timers->remote().post([this] { latch.arrive_and_wait(); });
  ASSERT_TRUE(latch.wait_for_arrivals());
  const RemoteTimer first = timers->after(20ms, [this] { EXPECT_EQ(run_count++, 0); });
  std::this_thread::sleep_for(20ms);
  const RemoteTimer second = timers->after(1ms, [this] { EXPECT_EQ(run_count++, 1); });
  latch.release();
  EXPECT_TRUE(wait_until([this] { return run_count == 2; }));
}

TEST_P(TimerThreadTest, NoCallbackRunsAfterAConfirmedCancel) {
  for (int round = 0; round < 2000; ++round) {
    const auto cancelled = std::make_shared<std::atomic<bool>>();
    const int before = run_count;
    const RemoteTimer timer = timers->every(1us, [this, cancelled] {
      ++run_count;
      EXPECT_FALSE(*cancelled);
    });
    if (round % 8 == 0) {
      ASSERT_TRUE(wait_until([&] { return run_count > before; }));
    }
    if (!timer.cancel()) timer.wait();
    *cancelled = true;
  }
}

TEST_P(TimerThreadTest, CancelReturnsWhetherItPreventedTheRun) {
  int failed_cancel_count = 0;
  for (int round = 0; round < 1000; ++round) {
    const RemoteTimer timer = timers->after(1us * (round % 100), [this] { ++run_count; });
    std::this_thread::sleep_for(1us);
    failed_cancel_count += timer.cancel() ? 0 : 1;
  }
  timers.reset();
  EXPECT_EQ(run_count, failed_cancel_count);
}

TEST_P(TimerThreadTest, CancelDoesNotWaitForARunningCallbackButWaitDoes) {
  const RemoteTimer timer = timers->every(1us, [this] {
    latch.arrive_and_wait();
    std::this_thread::sleep_for(2ms);
    ++run_count;
  });
  ASSERT_TRUE(latch.wait_for_arrivals());
  EXPECT_FALSE(timer.cancel());
  EXPECT_TRUE(timer.running() && !timer.pending());
  latch.release();
  timer.wait();
  EXPECT_EQ(run_count, 1);
  timers.reset();
  EXPECT_EQ(run_count, 1);
}

TEST_P(TimerThreadTest, ADistantTimerMovedNearWakesTheSleepingReactor) {
  const RemoteTimer timer = timers->after(1h, [this] { ++run_count; });
  for (int round = 1; round <= 500; ++round) {
    timer.restart(1h);
    if (round % 2 == 0) post_with_future(timers->remote(), [] {}).get();
    timer.restart(20us);
    ASSERT_TRUE(wait_until([&] { return run_count == round; })) << round;
  }
}

TEST_P(TimerThreadTest, NoRunBeginsAtAReplacedDeadline) {
  const RemoteTimer timer = timers->after(1h, [this] { ++run_count; });
  for (int round = 0; round < 500; ++round) {
    timer.restart(1us * (round % 100));
    std::this_thread::sleep_for(1us);
    timer.restart(1h);
    timer.wait();
    const int before = run_count;
    std::this_thread::sleep_for(100us);
    ASSERT_EQ(run_count, before);
    ASSERT_TRUE(timer.pending());
  }
}

TEST_P(TimerThreadTest, SeveralThreadsMayRestartAndCancelOneTimer) {
  const RemoteTimer timer = timers->after(1h, [this] { ++run_count; });
  const auto cancel_and_restart = [&] {
    for (int round = 0; round < 2000; ++round) {
      timer.cancel();
      timer.restart(1h);
    }
    timer.restart(1ms);
  };
  std::array threads{std::jthread{cancel_and_restart}, std::jthread{cancel_and_restart}};
  for (std::jthread& thread : threads) thread.join();
  EXPECT_TRUE(wait_until([&] { return run_count > 0 && !timer.pending(); }));
}

TEST_P(TimerThreadTest, DestructionCancelsJoinsAndLeavesHandlesInert) {
  timers.reset();
  const std::size_t descriptors = count_open_descriptors();
  EXPECT_THROW(start({.budget = 0}), std::invalid_argument);
  start();
  const RemoteTimers copy = *timers;
  const auto thread = post_with_future(timers->remote(), [] { return std::this_thread::get_id(); }).get();
  copy.every(1ms, [token = tracker.make_token()] {}).detach();
  const RemoteTimer timer = copy.after(1h, [] {});
  timers.reset();
  EXPECT_EQ(tracker.get_destructor_thread(), thread);
  EXPECT_FALSE(timer.cancel());
  EXPECT_FALSE(copy.after(1s, [] {}).pending());
  EXPECT_EQ(count_open_descriptors(), descriptors);
}

}  // namespace
}  // namespace tactus::test
