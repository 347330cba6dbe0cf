// The work tokens by which a connection knows that a timer may still send a reply.

#include <cstddef>
#include <new>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <tactus/timers/timer_queue.hpp>

#include "support/allocations.hpp"
#include "timers/group_fixture.hpp"
#include "timers/work_tracker.hpp"

namespace tactus::test {
namespace {

class TimerTokenTest : public GroupFixture {
 protected:
  Timer start_in_scope(Duration delay) {
    return work.run_in_scope([&] { return timers.after(delay, log_expiry()); });
  }

  WorkTracker work;
};
TEST_ON_BOTH_BACKENDS(TimerTokenTest);

TEST_P(TimerTokenTest, TheKindFollowsTheDeadline) {
  const std::pair<Duration, const char*> cases[] = {
      {-1s, "finite"}, {detail::follow_up_window, "finite"}, {detail::follow_up_window + 1ns, "long"}, {never, "none"}};
  for (const auto& [delay, kinds] : cases) {
    Timer timer = start_in_scope(delay);
    EXPECT_EQ(work.get_kinds(), kinds);
    timer = start_in_scope(1h);
    timer.restart(delay);
    EXPECT_EQ(work.get_kinds(), kinds);
    timer = start_in_scope(0s);
    timer.restart(delay);
    EXPECT_EQ(work.get_kinds(), kinds);
  }
  const Timer absolute = work.run_in_scope([&] { return timers.at(clock.wall_now() + 1s, log_expiry()); });
  EXPECT_EQ(work.get_kinds(), "finite");
}

TEST_P(TimerTokenTest, ARestartTakesTheScopeOnlyIfTheTimerIsNotPending) {
  Timer timer = timers.after(1s, log_expiry());
  work.run_in_scope([&] { timer.restart(2s); });
  EXPECT_EQ(work.get_kinds(), "none");
  clock.advance(2s);
  work.run_in_scope([&] { timer.restart(1s); });
  EXPECT_EQ(work.get_kinds(), "finite");

  WorkTracker other;
  other.run_in_scope([&] { timer.restart(1h); });
  EXPECT_EQ(work.get_kinds(), "long");
  EXPECT_EQ(other.get_kinds(), "none");
}

TEST_P(TimerTokenTest, APeriodicTimerHoldsNoneAndRunsInNoScope) {
  Timer timer =
      work.run_in_scope([&] { return timers.every(1s, [&] { fired += detail::WorkScope::is_active() ? '!' : '.'; }); });
  EXPECT_EQ(work.get_kinds(), "none");
  timer.cancel();
  work.run_in_scope([&] { timer.restart(1s); });
  EXPECT_EQ(work.get_kinds(), "none");
  clock.advance(2s);
  EXPECT_EQ(fired, "..");
}

TEST_P(TimerTokenTest, CancelDestructionCancelAllAndClosingReleaseIt) {
  Timer timer = start_in_scope(1s);
  timer.cancel();
  EXPECT_EQ(work.get_kinds(), "none");
  static_cast<void>(start_in_scope(1s));
  EXPECT_EQ(work.get_kinds(), "none");

  timer = start_in_scope(1s);
  start_in_scope(1h).detach();
  EXPECT_EQ(work.get_kinds(), "finite long");
  timers.cancel_all();
  EXPECT_EQ(work.get_kinds(), "none");

  work.run_in_scope([&] { timer.restart(1s); });
  timers = TimerGroup{reactor};
  work.run_in_scope([&] { timer.restart(1s); });
  EXPECT_EQ(work.get_kinds(), "none");
}

TEST_P(TimerTokenTest, ItFollowsMovesAndLastsUntilTheCallbackEnds) {
  std::vector<Timer> handles;
  handles.push_back(work.run_in_scope([&] {
    return timers.after(1s, [&] {
      handles.clear();
      fired = work.get_kinds();
      throw std::runtime_error{"failed"};
    });
  }));
  handles.resize(100);
  clock.advance(1s);
  EXPECT_EQ(fired, "finite");
  EXPECT_EQ(work.get_kinds(), "none");
  EXPECT_EQ(take_errors(), Messages{"failed"});
}

TEST_P(TimerTokenTest, WorkThatTheCallbackStartsHasTheSameOrigin) {
  work.run_in_scope([&] { timers.after(1s, [&] { timers.after(1h, log_expiry()).detach(); }).detach(); });
  const Timer unrelated = timers.after(1s, [&] { timers.after(1s, log_expiry()).detach(); });
  clock.advance(1s);
  EXPECT_EQ(work.get_kinds(), "long");
  clock.advance(1h);
  EXPECT_EQ(work.get_kinds(), "none");
}

TEST_P(TimerTokenTest, RepeatCarriesItToEachRun) {
  std::vector<std::optional<Duration>> delays{std::nullopt, 1s, 1h};
  const auto pop_delay = [&] {
    const std::optional<Duration> delay = delays.back();
    delays.pop_back();
    return delay;
  };
  Timer timer = timers.repeat(never, pop_delay);
  timer.cancel();
  work.run_in_scope([&] { timer.restart(1s); });
  for (const auto& [delay, kinds] : {std::pair{1s, "long"}, std::pair{3600s, "finite"}, std::pair{1s, "none"}}) {
    clock.advance(delay);
    EXPECT_EQ(work.get_kinds(), kinds);
  }
  EXPECT_TRUE(delays.empty());
}

TEST_P(TimerTokenTest, AQueueThatIsExpiredInAScopeDoesNotPassItToOtherTimers) {
  TimerQueue queue{{}, &clock};
  queue.after(0s, [&] { queue.after(1s, [] {}).detach(); }).detach();
  EXPECT_EQ(work.run_in_scope([&] { return queue.expire(); }), 1U);
  EXPECT_EQ(work.get_kinds(), "none");
}

TEST_P(TimerTokenTest, AStartThatFailsHoldsNone) {
  std::size_t failure_count = 0;
  for (bool has_failed = true; has_failed; failure_count += has_failed ? 1 : 0) {
    TimerGroup group{reactor};
    Timer timer;
    try {
      const FailingAllocation failing{failure_count + 1};
      timer = work.run_in_scope([&] { return group.after(1s, [] {}); });
      has_failed = false;
    } catch (const std::bad_alloc&) {
      EXPECT_EQ(group.size(), 0U);
    }
    EXPECT_EQ(work.get_kinds(), has_failed ? "none" : "finite");
  }
  EXPECT_GT(failure_count, 2U);
}

TEST_P(TimerTokenTest, TheMemoryOfABurstOfTokensIsFreed) {
  std::vector<Timer> handles(50'000);
  for (Timer& timer : handles) timer = timers.after(1s, [] {});
  timers.cancel_all();
  const AllocationCounter counter;
  for (Timer& timer : handles) work.run_in_scope([&] { timer.restart(1s); });
  EXPECT_GT(counter.get_live_bytes(), 500'000);
  clock.advance(1s);
  EXPECT_LT(counter.get_live_bytes(), 100'000);
}

}  // namespace
}  // namespace tactus::test
