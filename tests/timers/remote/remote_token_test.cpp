// The work tokens of remote timers.

#include <string>
#include <thread>

#include <tactus/timers/remote_timers.hpp>

#include "timers/group_fixture.hpp"
#include "timers/work_tracker.hpp"

namespace tactus::test {
namespace {

class RemoteTokenTest : public GroupFixture {
 protected:
  RemoteTimer start_in_scope(Duration delay) {
    return work.run_in_scope([&] { return remote.after(delay, log_expiry()); });
  }

  /// Runs the posts, and returns the kinds of token that remain.
  std::string poll_and_get_kinds() {
    clock.advance(0s);
    return work.get_kinds();
  }

  WorkTracker work;
  const RemoteTimers remote{timers};
};
TEST_ON_BOTH_BACKENDS(RemoteTokenTest);

TEST_P(RemoteTokenTest, ATimerFromAnotherThreadHoldsOneFromTheCallUntilItsCallbackEnds) {
  const auto start_follow_up = [&] { timers.after(1h, log_expiry()).detach(); };
  std::jthread{[&] { work.run_in_scope([&] { remote.after(1s, start_follow_up).detach(); }); }}.join();
  EXPECT_EQ(work.get_kinds(), "finite");
  EXPECT_EQ(poll_and_get_kinds(), "finite");
  clock.advance(1s);
  EXPECT_EQ(work.get_kinds(), "long");
}

TEST_P(RemoteTokenTest, ARestartOfAPendingTimerKeepsTheOriginAndUpdatesTheKind) {
  const RemoteTimer timer = start_in_scope(1s);
  timer.restart(1h);  // Before the first start has reached the reactor.
  EXPECT_EQ(poll_and_get_kinds(), "long");

  WorkTracker other;
  other.run_in_scope([&] { timer.restart(1s); });
  EXPECT_EQ(other.get_kinds(), "none");
  EXPECT_EQ(poll_and_get_kinds(), "finite");

  // The old deadline expires before the post of this restart runs.
  clock.stall(1s);
  timer.restart(1h);
  EXPECT_EQ(poll_and_get_kinds(), "long");
  timer.restart(never);
  EXPECT_EQ(poll_and_get_kinds(), "none");
  EXPECT_EQ(fired, "");
}

TEST_P(RemoteTokenTest, APeriodicTimerHoldsNone) {
  const RemoteTimer timer = work.run_in_scope([&] { return remote.every(1s, log_expiry()); });
  EXPECT_EQ(work.get_kinds(), "none");
  clock.advance(1s);
  EXPECT_EQ(work.get_kinds(), "none");
}

TEST_P(RemoteTokenTest, CancelCancelAllAndClosingReleaseIt) {
  const RemoteTimer timer = start_in_scope(1h);
  EXPECT_EQ(poll_and_get_kinds(), "long");
  timer.cancel();
  timer.restart(1h);
  EXPECT_EQ(poll_and_get_kinds(), "none");

  const auto restart_in_scope = [&] {
    timer.cancel();
    work.run_in_scope([&] { timer.restart(1h); });
    EXPECT_EQ(poll_and_get_kinds(), "long");
  };
  restart_in_scope();
  timer.cancel();
  EXPECT_EQ(poll_and_get_kinds(), "none");
  restart_in_scope();
  timers.cancel_all();
  EXPECT_EQ(work.get_kinds(), "none");
  restart_in_scope();
  timers = TimerGroup{reactor};
  EXPECT_EQ(work.get_kinds(), "none");
}

}  // namespace
}  // namespace tactus::test
