#include <sys/eventfd.h>

#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/signal_watcher.hpp>
#include <tactus/reactor/task.hpp>
#include <tactus/reactor/watcher.hpp>
#include <tactus/timers/timer_group.hpp>

#include "loop_context.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

constexpr int item_count = 40;
constexpr int min_items_per_phase = 8;

struct FunctionJob final : detail::Job {
  explicit FunctionJob(std::function<void()> body) : body{std::move(body)} {}
  void run(detail::Phase /*phase*/) override { body(); }

  std::function<void()> body;
};

class BudgetTest : public ReactorTest {
 protected:
  /// Takes a whole default time budget.
  void run_slow_item() {
    std::this_thread::sleep_for(1ms);
    ++run_count;
  }

  /// Expects `item_count` queued slow items to run at the minimum rate.
  void expect_minimum_progress() {
    for (int expected = min_items_per_phase; expected <= item_count; expected += min_items_per_phase) {
      reactor.poll();
      EXPECT_EQ(run_count, expected);
    }
  }

  /// Adds watchers that become ready together at `make_watchers_ready`.
  void add_watchers(int count, const std::function<void(int index)>& callback) {
    for (int i = 0; i < count; ++i) {
      watchers.emplace_back(reactor, event.get(), Readiness::readable, [callback, i] { callback(i); });
    }
  }

  void make_watchers_ready() const { ASSERT_EQ(::eventfd_write(event.get(), 1), 0); }

  Descriptor event{::eventfd(0, EFD_CLOEXEC)};
  std::vector<Watcher> watchers;
  int run_count = 0;
};
TEST_ON_BOTH_BACKENDS(BudgetTest);

TEST_P(BudgetTest, SlowPostsAreSpreadOverIterations) {
  for (int i = 0; i < item_count; ++i) reactor.remote().post([this] { run_slow_item(); });
  expect_minimum_progress();
}

TEST_P(BudgetTest, SlowTasksAreSpreadOverIterations) {
  for (int i = 0; i < item_count; ++i) spawn(reactor, [this]() -> Task<> { co_return run_slow_item(); }).detach();
  expect_minimum_progress();
}

TEST_P(BudgetTest, SlowEventsAreSpreadOverIterationsAndNoneStarves) {
  std::vector<int> counts(item_count);
  make_watchers_ready();
  add_watchers(item_count, [&](int index) { ++counts[index], run_slow_item(); });
  expect_minimum_progress();
  EXPECT_EQ(counts, std::vector(item_count, 1));
}

TEST_P(BudgetTest, SlowWritesAreSpreadOverIterationsButAllPrecedeAStop) {
  std::deque<FunctionJob> jobs;
  for (int i = 0; i < item_count; ++i) {
    detail::get_loop(reactor)->schedule(jobs.emplace_back([this] { run_slow_item(); }), detail::Phase::output);
  }
  reactor.poll();
  EXPECT_EQ(run_count, min_items_per_phase);
  reactor.stop();
  reactor.run();
  EXPECT_EQ(run_count, item_count);
}

TEST_P(BudgetTest, SlowAcceptsExhaustTheTimeBeforeTheCount) {
  make_watchers_ready();
  add_watchers(1, [this](int) {
    while (detail::get_loop(reactor)->try_reserve_accept()) run_slow_item();
  });
  reactor.poll();
  EXPECT_EQ(run_count, min_items_per_phase - 1);
}

TEST_P(BudgetTest, HasTimeLeftAllowsProgressInEachIteration) {
  for (int iteration = 1; iteration <= 2; ++iteration) {
    reactor.remote().post([this] {
      while (run_count < item_count && detail::get_loop(reactor)->has_time_left()) run_slow_item();
    });
    reactor.poll();
    EXPECT_EQ(run_count, iteration);
  }
}

TEST_P(BudgetTest, TheTimeBudgetDoesNotApplyWithAManualClockOrTheMaximumDuration) {
  ManualClock clock;
  for (ReactorOptions options :
       {ReactorOptions{.clock = &clock}, ReactorOptions{.budgets = {.time = Duration::max()}}}) {
    options.backend = GetParam();
    Reactor unlimited{options};
    for (int i = 0; i < item_count; ++i) unlimited.remote().post([this] { run_slow_item(); });
    unlimited.poll();
    EXPECT_EQ(std::exchange(run_count, 0), item_count);
  }
}

TEST_P(BudgetTest, ADueTimerAndASignalDoNotWaitBehindReadyDescriptors) {
  constexpr int watcher_count = 600;
  add_watchers(watcher_count, [this](int) { ++run_count; });
  bool has_signal = false;
  const SignalWatcher signals{reactor, {SIGUSR1}, [&](int) { has_signal = true; }};
  TimerGroup timers{reactor};
  reactor.poll();
  const Timer timer = timers.after(20ms, [] {});
  reactor.poll();
  make_watchers_ready();
  std::raise(SIGUSR1);
  std::this_thread::sleep_for(40ms);
  reactor.poll();
  EXPECT_FALSE(timer.pending());
  EXPECT_TRUE(has_signal);
  EXPECT_LT(run_count, watcher_count);
}

TEST_P(BudgetTest, ADueTimerDoesNotWaitBehindEventsThatTheTimeBudgetDeferred) {
  TimerGroup timers{reactor};
  const Timer timer = timers.after(20ms, [] {});
  make_watchers_ready();
  add_watchers(item_count, [this](int) { run_slow_item(); });
  reactor.poll();
  std::this_thread::sleep_for(40ms);
  reactor.poll();
  EXPECT_FALSE(timer.pending());
  EXPECT_LT(run_count, item_count);
}

TEST_P(BudgetTest, ADueTimerDoesNotWaitBehindReadyTasks) {
  TimerGroup timers{reactor};
  for (int i = 0; i < item_count; ++i) spawn(reactor, [this]() -> Task<> { co_return run_slow_item(); }).detach();
  const Timer timer = timers.at(TimePoint{}, [] {});
  reactor.poll();
  EXPECT_FALSE(timer.pending());
  EXPECT_LT(run_count, item_count);
}

TEST_P(BudgetTest, SlowExpiriesAreSpreadOverIterationsAndEachGroupProgresses) {
  TimerGroup slow_timers{reactor};
  TimerGroup other_timers{reactor};
  for (int i = 0; i < item_count; ++i) slow_timers.at(TimePoint{}, [this] { run_slow_item(); }).detach();
  int other_count = 0;
  for (int i = 0; i < min_items_per_phase; ++i) other_timers.at(TimePoint{}, [&] { ++other_count; }).detach();
  reactor.poll();
  EXPECT_EQ(run_count, min_items_per_phase);
  EXPECT_EQ(other_count, min_items_per_phase);
  EXPECT_TRUE(poll_until([&] { return run_count == item_count; }));
}

}  // namespace
}  // namespace tactus::test
