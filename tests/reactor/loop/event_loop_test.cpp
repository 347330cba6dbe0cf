#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/signal_watcher.hpp>
#include <tactus/reactor/watcher.hpp>
#include <tactus/timers/timer_group.hpp>

#include "support/process_state.hpp"
#include "support/reactor_test.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

using std::chrono::steady_clock;

/// Returns the thread's state and context switch counts, which change whenever it is scheduled.
std::string read_thread_activity(pid_t thread) {
  std::ifstream status{"/proc/self/task/" + std::to_string(thread) + "/status"};
  std::string activity;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("State:") || line.find("ctxt_switches") != std::string::npos) activity += line;
  }
  return activity;
}

std::vector<int> list_inheritable_descriptors() {
  std::vector<int> inheritable;
  for (int fd = 0; fd < 1024; ++fd) {
    if (::fcntl(fd, F_GETFD) == 0) inheritable.push_back(fd);
  }
  return inheritable;
}

class LoopTest : public ReactorTest {
 protected:
  Watcher watch_each_iteration(Reactor& target, Callback<void()> callback) const {
    return {target, always_ready_.get(), Readiness::readable, std::move(callback)};
  }

  [[nodiscard]] std::uint64_t get_iteration_count() const { return remote.load().turns; }

  Remote remote = reactor.remote();
  int call_count = 0;

 private:
  Descriptor always_ready_{::eventfd(1, EFD_CLOEXEC)};
};
TEST_ON_BOTH_BACKENDS(LoopTest);

TEST_P(LoopTest, PollRunsOneIterationWithoutBlocking) {
  reactor.poll();
  reactor.poll();
  EXPECT_EQ(get_iteration_count(), 2U);
}

TEST_P(LoopTest, StopLetsTheIterationFinishAndRunMayBeCalledAgain) {
  for (int round = 1; round <= 2; ++round) {
    remote.post([this] { reactor.stop(); });
    remote.post([this] { ++call_count; });
    reactor.run();
    EXPECT_EQ(call_count, round);
  }
}

TEST_P(LoopTest, AStopSurvivesPollAndEndsTheNextRunAfterOneIteration) {
  reactor.stop();
  reactor.poll();
  reactor.run();
  EXPECT_EQ(get_iteration_count(), 2U);
}

TEST_P(LoopTest, RunningFromACallbackOrASecondThreadThrows) {
  remote.post([this] {
    EXPECT_THROW(reactor.run(), std::logic_error);
    EXPECT_THROW(reactor.poll(), std::logic_error);
    ++call_count;
  });
  reactor.poll();
  EXPECT_EQ(call_count, 1);
  std::thread{[this] { EXPECT_THROW(reactor.poll(), std::logic_error); }}.join();
}

TEST_P(LoopTest, AThreadThatReusesTheOwnersIdIsRejected) {
  std::thread{[this] { reactor.poll(); }}.join();
  std::thread{[this] { EXPECT_THROW(reactor.poll(), std::logic_error); }}.join();
}

TEST_P(LoopTest, NowIsTheStartOfTheIteration) {
  std::vector<TimePoint> readings;
  for (int i = 0; i < 2; ++i) remote.post([&] { readings.push_back(reactor.now()), std::this_thread::sleep_for(1ms); });
  const TimePoint before = steady_clock::now();
  reactor.poll();
  EXPECT_GE(readings.at(0), before);
  EXPECT_EQ(readings.at(1), readings.at(0));
  EXPECT_LE(readings.at(0) + 2ms, steady_clock::now());
}

TEST_P(LoopTest, PostsBeyondTheBudgetRunInLaterIterationsWithoutSleep) {
  Reactor limited{{.backend = GetParam(), .budgets = {.posts = 4}}};
  for (int i = 0; i < 10; ++i) limited.remote().post([this] { ++call_count; });
  limited.remote().post([&] { limited.stop(); });
  limited.poll();
  EXPECT_EQ(call_count, 4);
  limited.run();
  EXPECT_EQ(call_count, 10);
  EXPECT_EQ(limited.remote().load().turns, 3U);
}

TEST_P(LoopTest, WatchersBeyondTheBudgetRunRoundRobin) {
  Reactor limited{{.backend = GetParam(), .budgets = {.reads = 3}}};
  std::vector<int> counts(10);
  std::vector<Watcher> watchers;
  watchers.reserve(counts.size());
  for (int& count : counts) watchers.push_back(watch_each_iteration(limited, [&] { ++count, ++call_count; }));
  for (int iteration = 0; iteration < 20; ++iteration) {
    limited.poll();
    EXPECT_EQ(std::exchange(call_count, 0), 3);
  }
  EXPECT_EQ(counts, std::vector(10, 6));
}

TEST_P(LoopTest, WorkThatACallbackAddsWaitsForTheNextIterationSoNothingStarves) {
  TimerGroup timers{reactor};
  int post_count = 0;
  int expiry_count = 0;
  int watcher_post_count = 0;
  const std::function<void()> repost = [&] { ++post_count, remote.post(repost, Priority::urgent); };
  remote.post(repost);
  Timer timer;
  timer = timers.at(TimePoint{}, [&] { ++expiry_count, timer.restart_at(TimePoint{}); });
  const Watcher watcher = watch_each_iteration(reactor, [&] {
    remote.post([&] { ++watcher_post_count; });
    if (++call_count == 100) reactor.stop();
  });
  reactor.run();
  EXPECT_EQ(get_iteration_count(), 100U);
  EXPECT_EQ(post_count, 100);
  EXPECT_EQ(expiry_count, 100);
  EXPECT_EQ(watcher_post_count, 99);
}

TEST_P(LoopTest, AnIdleReactorRunsNoIterationAndMakesNoSystemCall) {
  TimerGroup timers{reactor};
  const Timer future_timer = timers.after(1h, [] {});
  const Timer expired_timer = timers.after(1ms, [] {});
  const SignalWatcher signals{reactor, {SIGUSR1}, [](int) {}};
  const std::jthread observer{[this, thread = ::gettid()] {
    remote.post([] {});
    EXPECT_TRUE(wait_until([&] {
      const auto before = std::pair{read_thread_activity(thread), get_iteration_count()};
      std::this_thread::sleep_for(150ms);
      return before.first.find("sleeping") != std::string::npos &&
             before == std::pair{read_thread_activity(thread), get_iteration_count()};
    }));
    remote.stop();
  }};
  reactor.run();
  EXPECT_FALSE(expired_timer.pending());
  EXPECT_LT(get_iteration_count(), 10U);
}

TEST_P(LoopTest, StartsNoThreadAndLeaksNoDescriptorAcrossExecOrDestruction) {
  const std::size_t threads = count_threads();
  const std::size_t descriptors = count_open_descriptors();
  const std::vector<int> inheritable = list_inheritable_descriptors();
  {
    Reactor other{{.backend = GetParam()}};
    TimerGroup timers{other};
    const Timer timer = timers.after(1ms, [&] { other.stop(); });
    const SignalWatcher signals{other, {SIGUSR1}, [](int) {}};
    const Watcher watcher = watch_each_iteration(other, [] {});
    other.run();
    EXPECT_LE(count_threads(), threads);
    EXPECT_GT(count_open_descriptors(), descriptors);
    EXPECT_EQ(list_inheritable_descriptors(), inheritable);
  }
  EXPECT_EQ(count_open_descriptors(), descriptors);
}

TEST_P(LoopTest, ExceptionsGoToTheErrorHandlerAndTheReactorContinues) {
  const Watcher watcher = watch_each_iteration(reactor, [] { throw std::runtime_error{"watcher"}; });
  remote.post([] { throw std::runtime_error{"post"}; });
  remote.post([this] { reactor.report(std::make_exception_ptr(std::runtime_error{"report"})); });
  reactor.poll();
  reactor.poll();
  EXPECT_EQ(take_errors(), (std::vector<std::string>{"watcher", "post", "report", "watcher"}));
}

TEST_P(LoopTest, TheDefaultErrorHandlerPrintsOneLineForEach) {
  reactor.on_error({});
  remote.post([] { throw std::runtime_error{"100% %s"}; });
  remote.post([] { throw 7; });
  testing::internal::CaptureStderr();
  reactor.poll();
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(printed.starts_with("tactus: 100% %s\n")) << printed;
  EXPECT_EQ(std::count(printed.begin(), printed.end(), '\n'), 2);
}

TEST_P(LoopTest, AnExceptionFromTheErrorHandlerLeavesRunAtTheEndOfTheIteration) {
  reactor.on_error([this, text = std::string(100, 'x')](const std::exception_ptr&) {
    reactor.on_error({});
    throw std::range_error{text};
  });
  remote.post([] { throw std::runtime_error{"post"}; });
  remote.post([this] { ++call_count; });
  EXPECT_THROW(reactor.run(), std::range_error);
  EXPECT_EQ(call_count, 1);
  EXPECT_NO_THROW(reactor.poll());
}

TEST_P(LoopTest, ASlowIterationIsReportedOnceAndSleepDoesNotCount) {
  std::vector<Duration> durations;
  reactor.on_slow_turn(2ms, [&](Duration duration) { durations.push_back(duration); });
  remote.post([] { std::this_thread::sleep_for(3ms); });
  reactor.stop();
  reactor.run();
  ASSERT_FALSE(durations.empty());
  EXPECT_GE(durations[0], 3ms);

  // A busy machine can make any iteration slow, but not every one.
  TimerGroup timers{reactor};
  const auto count_reports = [&](Duration sleep, Duration work) {
    durations.clear();
    const Timer timer = timers.after(sleep, [&] { std::this_thread::sleep_for(work), reactor.stop(); });
    reactor.run();
    return durations.size();
  };
  EXPECT_TRUE(wait_until([&] { return count_reports(5ms, 0ms) == 0; }));
  EXPECT_TRUE(wait_until([&] { return count_reports(0ms, 3ms) == 1; }));
}

TEST_P(LoopTest, BusyPollingContinuesAfterAnEventAndThenSleeps) {
  Reactor busy_polling{{.backend = GetParam(), .busy_poll = 20ms}};
  const std::jthread observer{[other = busy_polling.remote()] {
    const TimePoint post_time = steady_clock::now();
    other.post([] {});
    EXPECT_TRUE(wait_until([&] { return other.load().turns > 1 && other.load().awake == 0ns; }));
    EXPECT_GE(steady_clock::now() - post_time, 20ms);
    other.stop();
  }};
  busy_polling.run();
}

TEST_P(LoopTest, ObjectsThatOutliveTheReactorAreInertAndFreeItsDescriptors) {
  const std::size_t descriptors = count_open_descriptors();
  {
    std::optional<Reactor> temporary{ReactorOptions{.backend = GetParam()}};
    TimerGroup timers{*temporary};
    Timer timer = timers.after(1h, [this] { ++call_count; });
    Watcher watcher = watch_each_iteration(*temporary, [this] { ++call_count; });
    temporary->poll();
    temporary.reset();
    watcher.pause();
    watcher.resume();
    timer.restart(0s);
    timers.after(0s, [this] { ++call_count; }).detach();
    EXPECT_THROW(static_cast<void>(timers.reactor()), std::logic_error);
  }
  EXPECT_EQ(call_count, 1);
  EXPECT_EQ(count_open_descriptors(), descriptors);
}

}  // namespace
}  // namespace tactus::test
