#include <string>

#include <tactus/reactor/synchronization.hpp>
#include <tactus/reactor/task_group.hpp>
#include <tactus/timers/shield.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class ShieldTest : public TaskFixture {
 protected:
  Task<> commit(const std::string& record) {
    co_await sleep(2s);
    log += record;
  }

  /// Logs "commit" after 2 s, "+" if it continues after that, and "~" when its frame is destroyed.
  Task<> commit_in_shield(Duration limit = 1min) {
    const DestructionLogger logger{log, '~'};
    const std::string record = "commit";
    co_await shield(limit, commit(record));
    log += '+';
  }

  std::string log;
};
TEST_ON_BOTH_BACKENDS(ShieldTest);

TEST_P(ShieldTest, WithoutACancellationItOnlyReturnsTheResultEvenPastItsLimit) {
  const TaskHandle task = start_task([&]() -> Task<> {
    EXPECT_EQ(co_await shield(1s, return_after(2s, 7, {log, 'a'})), 7);
    EXPECT_EQ(co_await catch_error_message(shield(1s, fail_after(0s))), "failed");
  });
  clock.advance(2s);
  EXPECT_FALSE(task.pending());
}

TEST_P(ShieldTest, CancelWaitsForTheSectionAndKeepsTheFramesAroundItAlive) {
  TaskHandle task = start_task(commit_in_shield());
  EXPECT_TRUE(task.cancel());
  clock.advance(1s);
  EXPECT_TRUE(task.pending());
  clock.advance(1s);
  EXPECT_EQ(log, "commit~");
  EXPECT_FALSE(task.pending());
}

TEST_P(ShieldTest, TheLimitEndsTheDelay) {
  TaskHandle task = start_task(commit_in_shield(1s));
  task.cancel();
  clock.advance(1s);
  EXPECT_EQ(log, "~");
  EXPECT_EQ(take_errors(), std::vector<std::string>{"a shielded section was cancelled at its limit"});
}

TEST_P(ShieldTest, TheOutermostExpiredTimeoutResumesAfterTheSection) {
  const auto time_out = [&](Duration inner) -> Task<> {
    co_await with_timeout(inner, commit_in_shield());
    log += "inner";
  };
  for (const Duration inner : {500ms, 1500ms}) {
    const TaskHandle task = start_task([&]() -> Task<> {
      EXPECT_FALSE(co_await with_timeout(1s, time_out(inner)));
      log += "outer";
    });
    clock.advance(2s);
    EXPECT_EQ(std::exchange(log, {}), "commit~outer");
  }
}

TEST_P(ShieldTest, WhenAnyCancelsItsUnshieldedLosersAtOnceAndKeepsItsWinner) {
  const TaskHandle task = start_task([&]() -> Task<> {
    const auto first = co_await when_any(commit_in_shield(), sleep(1s), return_after(1500ms, 0, {log, 'a'}));
    log += std::to_string(first.index());
  });
  clock.advance(1s);
  EXPECT_EQ(log, "a");
  clock.advance(1s);
  EXPECT_EQ(log, "acommit~1");
}

TEST_P(ShieldTest, AFailedGroupsJoinWaitsForItsShieldedTasks) {
  const TaskHandle task = start_task([&]() -> Task<> {
    TaskGroup group{reactor};
    group.spawn_task(commit_in_shield());
    group.spawn_task(fail_after(1s));
    const std::string message = co_await catch_error_message(group.join_tasks());
    log += message;
  });
  clock.advance(2s);
  EXPECT_EQ(log, "commit~failed");
}

TEST_P(ShieldTest, AShieldInANestedGroupDelaysItsParentWhichLeavesItsQueue) {
  Mutex mutex;
  Permit lock = mutex.try_lock();
  const auto commit_under_lock = [&]() -> Task<> {
    const Permit own_lock = co_await mutex.lock();
    co_await commit("commit");
  };
  TaskHandle task = start_task([&]() -> Task<> {
    const DestructionLogger logger{log, 'p'};
    TaskGroup group{reactor};
    group.spawn_task(shield(1min, commit_under_lock()));
    group.spawn_task(return_after(1h, 0, {log, 'a'}));
    const Permit own_lock = co_await mutex.lock();
    log += '+';
  });
  lock.release();
  task.cancel();
  EXPECT_EQ(log, "a");
  clock.advance(2s);
  EXPECT_EQ(log, "acommitp");
}

TEST_P(ShieldTest, ASectionMayCancelItsOwnTask) {
  TaskHandle task;
  const auto cancel_and_commit = [&]() -> Task<> {
    task.cancel();
    co_await commit("commit");
  };
  task = spawn(reactor, [&]() -> Task<> {
    co_await shield(1min, cancel_and_commit());
    log += '+';
  });
  clock.advance(2s);
  EXPECT_EQ(log, "commit");
  EXPECT_FALSE(task.pending());
}

TEST_P(ShieldTest, AnExceptionThatTheCancelledAwaiterCannotReceiveIsReported) {
  TaskHandle task = start_task([]() -> Task<> { co_await shield(1min, fail_after(1s)); });
  task.cancel();
  clock.advance(1s);
  EXPECT_EQ(take_errors(), std::vector<std::string>{"failed"});
}

TEST_P(ShieldTest, DestroyingTheOwnerEndsTheSectionAndIsReported) {
  start_task(commit_in_shield()).cancel();
  EXPECT_EQ(log, "~");
  {
    TaskGroup group{reactor};
    group.spawn_task(commit_in_shield());
    reactor.poll();
  }
  EXPECT_EQ(log, "~~");
  EXPECT_EQ(take_errors().size(), 2U);
}

TEST_P(ShieldTest, NoYieldComesBetweenTakingAnItemAndItsShield) {
  for (int extra_await_count = 0; extra_await_count < 4; ++extra_await_count) {
    int uncommitted_count = 0;
    const auto store = [&]() -> Task<> { co_return static_cast<void>(--uncommitted_count); };
    const auto process = [&]() -> Task<> { co_await shield(1s, store()); };
    TaskHandle task = start_task([&]() -> Task<> {
      for (int i = 0; i < extra_await_count; ++i) co_await ReadyAwaitable{};
      for (; co_await ReadyAwaitable{}; co_await process()) ++uncommitted_count;
    });
    task.cancel();
    poll_until_idle();
    EXPECT_EQ(uncommitted_count, 0);
  }
}

TEST_P(ShieldTest, AFailedResultWaitsForTheShieldsOfItsGroup) {
  const TaskHandle task = start_task([&]() -> Task<> {
    TaskGroup group{reactor};
    group.spawn_task(commit_in_shield());
    co_await group.spawn_task(fail_after(1s));
  });
  clock.advance(2s);
  EXPECT_EQ(log, "commit~");
  EXPECT_EQ(take_errors(), std::vector<std::string>{"failed"});
}

}  // namespace
}  // namespace tactus::test
