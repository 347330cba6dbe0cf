// When `with_timeout` and `with_deadline` expire, if the operation is ready too.

#include <sys/eventfd.h>

#include <functional>
#include <optional>
#include <vector>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/watcher.hpp>
#include <tactus/timers/sleep.hpp>

#include "loop_context.hpp"
#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class TaskTimeoutTest : public GroupFixture {
 protected:
  /// Completes in `start`, as a read of buffered input does.
  struct ImmediateOperation {
    bool start(Waker /*waker*/) {
      ++*start_count;
      return true;
    }
    static void finish() noexcept {}

    int* start_count;
  };

  int start_count = 0;
};
TEST_ON_BOTH_BACKENDS(TaskTimeoutTest);

TEST_P(TaskTimeoutTest, AnOperationWhoseDeadlineHasPassedDoesNotStart) {
  const auto make_task = [&]() -> Task<int> { co_return ++start_count; };
  const TaskHandle task = spawn(reactor, [&]() -> Task<> {
    EXPECT_EQ(co_await with_deadline(start - 1s, make_task()), std::nullopt);
    EXPECT_EQ(co_await with_deadline(start, make_task()), std::nullopt);
    EXPECT_EQ(co_await with_timeout(0s, make_task()), std::nullopt);
    EXPECT_FALSE(co_await with_timeout(-1s, ImmediateOperation{&start_count}));
    EXPECT_FALSE(co_await Timeout(sleep_until(timers, clock.wall_now()), ImmediateOperation{&start_count}));
    EXPECT_EQ(co_await with_deadline(start + 1ns, make_task()), 1);
  });
  clock.advance(0s);
  EXPECT_FALSE(task.pending());
  EXPECT_EQ(timers.size(), 0U);
}

TEST_P(TaskTimeoutTest, ADeadlineExpiresOnTimeThoughEveryOperationCompletesImmediately) {
  const TaskHandle task = spawn(reactor, [&]() -> Task<> {
    while (start_count < 10'000 && co_await with_deadline(start + 1s, ImmediateOperation{&start_count}))
      clock.stall(1ms);
  });
  ASSERT_TRUE(poll_until([&] { return !task.pending(); }));
  EXPECT_EQ(start_count, 1000);
}

TEST_P(TaskTimeoutTest, TheReactorsTimeHasReachedAnExpiredDeadline) {
  const TaskHandle task = spawn(reactor, [&]() -> Task<> {
    clock.stall(1s);
    EXPECT_FALSE(co_await with_deadline(start + 1s, ImmediateOperation{&start_count}));
    EXPECT_EQ(reactor.now(), start + 1s);
  });
  ASSERT_TRUE(poll_until([&] { return !task.pending(); }));
}

TEST_P(TaskTimeoutTest, ALoopOfExpiredTimeoutsLetsTimersRun) {
  const TaskHandle task = spawn(reactor, [&]() -> Task<> {
    timers.after(0s, log_expiry()).detach();
    for (int i = 0; i < 100'000 && fired.empty(); ++i) co_await with_timeout(0s, sleep(never));
    fired += 't';
  });
  ASSERT_TRUE(poll_until([&] { return !task.pending(); }));
  EXPECT_EQ(fired, ".t");
}

TEST_P(TaskTimeoutTest, ATimeoutInAPausedGroupDoesNotExpire) {
  timers.pause();
  const TaskHandle task =
      spawn(reactor, [&]() -> Task<> { EXPECT_TRUE(co_await Timeout(sleep(timers, 0s), sleep(1s))); });
  clock.advance(1s);
  EXPECT_FALSE(task.pending());
}

TEST_P(TaskTimeoutTest, AfterAStallTheEarlierOfATimeoutAndASleepWins) {
  const TaskHandle task =
      spawn(reactor, [&]() -> Task<> { fired += co_await with_timeout(1s, sleep(2s)) ? 's' : 't'; });
  reactor.poll();
  clock.stall(1h);
  clock.advance(0s);
  EXPECT_EQ(fired, "t");
}

TEST_P(TaskTimeoutTest, ALateTimeoutLetsQueuedPostsAndTheTasksThatTheyWakeRun) {
  struct PostWait {
    static bool start(Waker waker) {
      for (int i = 0; i < 3000; ++i) waker.reactor().remote().post([] {});
      waker.reactor().remote().post([waker] { waker.wake(); });
      return false;
    }
    static void finish() noexcept {}
  };
  const auto wait_for_post = []() -> Task<> { co_await PostWait{}; };
  const TaskHandle task =
      spawn(reactor, [&]() -> Task<> { fired += co_await with_timeout(1s, wait_for_post()) ? 'p' : 't'; });
  reactor.poll();
  clock.stall(1s + 1ns);
  ASSERT_TRUE(poll_until([&] { return !task.pending(); }));
  EXPECT_EQ(fired, "p");
}

TEST_P(TaskTimeoutTest, EndlessPostsAndYieldsDoNotPreventALateTimeout) {
  std::function<void()> repost = [&] { reactor.remote().post([&] { repost(); }); };
  repost();
  const auto yield_forever = []() -> Task<> {
    while (true) co_await yield();
  };
  const TaskHandle task = spawn(reactor, [&]() -> Task<> { EXPECT_FALSE(co_await with_timeout(1s, yield_forever())); });
  reactor.poll();
  clock.stall(1h);
  for (int i = 0; i < 5; ++i) reactor.poll();
  EXPECT_FALSE(task.pending());
}

/// A reactor that needs several iterations for its ready descriptors.
class TimeoutBacklogTest : protected ManualClockOwner, public ReactorTest {
 protected:
  static constexpr int descriptor_count = 64;

  struct ReadableWait {
    bool start(Waker waker) {
      watcher.emplace(waker.reactor(), fd, Readiness::readable, [waker] { waker.resume(); });
      return false;
    }
    static void finish() noexcept {}

    int fd;
    std::optional<Watcher> watcher{};
  };

  TimeoutBacklogTest() : ReactorTest{{.budgets = {.reads = 4}, .clock = &clock}} {
    for (int i = 0; i < descriptor_count; ++i) descriptors.emplace_back(::eventfd(0, EFD_CLOEXEC));
  }

  Task<> wait_with_timeout(int fd) { ++(co_await with_timeout(1s, ReadableWait{fd}) ? ready_count : timeout_count); }

  void signal_descriptors() {
    for (const Descriptor& descriptor : descriptors) ASSERT_EQ(::eventfd_write(descriptor.get(), 1), 0);
  }

  std::vector<Descriptor> descriptors;
  int ready_count = 0;
  int timeout_count = 0;
};
TEST_ON_BOTH_BACKENDS(TimeoutBacklogTest);

TEST_P(TimeoutBacklogTest, NoTimeoutFiresForAnEventThatArrivedDuringAStall) {
  std::vector<TaskHandle> tasks;
  tasks.reserve(descriptor_count);
  for (const Descriptor& descriptor : descriptors) tasks.push_back(spawn(reactor, wait_with_timeout(descriptor.get())));
  poll_until_idle();
  signal_descriptors();
  clock.stall(1s + 1ns);
  ASSERT_TRUE(poll_until([&] { return ready_count + timeout_count == descriptor_count; }));
  EXPECT_EQ(timeout_count, 0);
}

TEST_P(TimeoutBacklogTest, APermanentBacklogDoesNotPreventATimeout) {
  std::vector<Watcher> flood;
  flood.reserve(descriptor_count);
  for (const Descriptor& descriptor : descriptors)
    flood.emplace_back(reactor, descriptor.get(), Readiness::readable, [] {});
  signal_descriptors();
  const Descriptor idle{::eventfd(0, EFD_CLOEXEC)};
  const TaskHandle on_time = spawn(reactor, wait_with_timeout(idle.get()));
  poll_until_idle();
  clock.stall(1s);
  reactor.poll();
  EXPECT_EQ(timeout_count, 1);

  const TaskHandle late = spawn(reactor, wait_with_timeout(idle.get()));
  poll_until_idle();
  clock.stall(1s + 10ms);
  // Each iteration dispatches 4 events, and the bound is about 4 for each descriptor.
  for (int i = 0; i < 2 * descriptor_count; ++i) reactor.poll();
  EXPECT_EQ(timeout_count, 2);
}

TEST_P(TimeoutBacklogTest, ALateTimeoutWaitsOnlyForTheStepsThatWereQueued) {
  const auto loop = detail::get_loop(reactor);
  const TaskHandle task = spawn(reactor, wait_with_timeout(descriptors.front().get()));
  poll_until_idle();
  for (int i = 0; i < 10; ++i) loop->count_queued_step();
  clock.stall(1s + 1ns);
  for (int i = 0; i < 10; ++i) {
    reactor.poll();
    EXPECT_EQ(timeout_count, 0);
    loop->count_dequeued_step();
    loop->count_queued_step();
  }
  reactor.poll();
  EXPECT_EQ(timeout_count, 1);
}

}  // namespace
}  // namespace tactus::test
