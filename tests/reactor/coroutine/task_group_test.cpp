#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tactus/reactor/task_group.hpp>
#include <tactus/reactor/when.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class TaskGroupTest : public TaskFixture {
 protected:
  Task<> append_after(Duration delay, char name) {
    co_await sleep(delay);
    log += name;
  }

  std::string log;
};
TEST_ON_BOTH_BACKENDS(TaskGroupTest);

TEST_P(TaskGroupTest, JoinWaitsForTasksSpawnedAtAnyTimeAndTheGroupIsReusable) {
  TaskGroup group{reactor};
  const TaskHandle task = start_task([&]() -> Task<> {
    co_await group.join_tasks();
    for (int round = 0; round < 2; ++round) {
      group.spawn_task([&]() -> Task<> {
        co_await append_after(1s, 'a');
        group.spawn_task(append_after(1s, 'b'));
      });
      co_await group.join_tasks();
      log += '.';
    }
  });
  clock.advance(4s);
  EXPECT_EQ(log, "ab.ab.");
}

TEST_P(TaskGroupTest, TheFirstErrorCancelsTheRestAndIsRethrownOnce) {
  const TaskHandle task = start_task([&]() -> Task<> {
    TaskGroup group{reactor};
    auto cancelled = group.spawn_task(return_after(1h, 1, {log, 'a'}));
    group.spawn_task(fail_after(1s));
    const std::string first = co_await catch_error_message(group.join_tasks());
    const std::string second = co_await catch_error_message(group.join_tasks());
    const std::string third = co_await catch_error_message(std::move(cancelled));
    log += ' ' + first + ',' + second + ',' + third;
  });
  clock.advance(1s);
  EXPECT_EQ(log, "a failed,nothing was thrown,failed");
}

TEST_P(TaskGroupTest, AnErrorThatNobodyJoinsIsNeverSilent) {
  std::optional<TaskGroup> group{std::in_place, reactor};
  group->spawn_task(fail_after(1s));
  clock.advance(1s);
  EXPECT_THROW(group->spawn_task(append_after(0s, 'a')), std::runtime_error);
  group->spawn_task(fail_after(1s));
  clock.advance(1s);
  EXPECT_TRUE(take_errors().empty());
  group.reset();
  EXPECT_EQ(take_errors(), std::vector<std::string>{"failed"});
  EXPECT_EQ(log, "");
}

TEST_P(TaskGroupTest, IndependentTasksSurviveAnError) {
  TaskGroup group{reactor, {.cancel_on_error = false}};
  group.spawn_task(fail_after(1s));
  group.spawn_task(append_after(2s, 'a'));
  const TaskHandle task = start_task([&]() -> Task<> {
    const std::string message = co_await catch_error_message(group.spawn_task(fail_after(3s)));
    log += message;
  });
  clock.advance(3s);
  EXPECT_EQ(log, "afailed");
  EXPECT_EQ(take_errors().size(), 1U);
}

TEST_P(TaskGroupTest, AResultCanBeAwaitedBeforeOrAfterItsTaskEnds) {
  const TaskHandle task = start_task([&]() -> Task<> {
    TaskGroup group{reactor};
    std::vector<SpawnedTask<int>> results;
    for (const int value : {2, 1, 3}) results.push_back(group.spawn_task(return_after(value * 1s, value, {log, '.'})));
    auto pointer = group.spawn_task([]() -> Task<std::unique_ptr<int>> { co_return std::make_unique<int>(4); });
    for (auto& result : results) {
      const int value = co_await result;
      log += std::to_string(value);
    }
    log += std::to_string(*co_await pointer);
  });
  clock.advance(3s);
  EXPECT_EQ(log, "..21.34");
}

TEST_P(TaskGroupTest, CancellingAResultsAwaiterLeavesItsTaskRunning) {
  TaskGroup group{reactor};
  SpawnedTask<> result = group.spawn_task(append_after(1s, 'a'));
  start_task([&]() -> Task<> { co_await std::move(result); }).cancel();
  clock.advance(1s);
  EXPECT_EQ(log, "a");
}

TEST_P(TaskGroupTest, ACancelledTasksResultThrowsAndTheGroupDoesNotFail) {
  run_task([&]() -> Task<> {
    TaskGroup group{reactor};
    auto result = group.spawn_task(return_after(1h, 1, {log, 'a'}));
    result.cancel();
    EXPECT_FALSE(result.is_pending());
    EXPECT_EQ(co_await catch_error_message(std::move(result)), TaskCancelled{}.what());
    co_await group.join_tasks();
  });
  EXPECT_EQ(log, "a");
}

TEST_P(TaskGroupTest, ConcurrencyIsBoundedAndQueuedTasksStartInOrder) {
  TaskGroup group{reactor, {.max_concurrency = 2}};
  std::vector<SpawnedTask<>> handles;
  for (const char name : {'a', 'b', 'c', 'd', 'e'}) handles.push_back(group.spawn_task(append_after(1s, name)));
  handles[2].cancel();
  clock.advance(1s);
  EXPECT_EQ(log, "ab");
  EXPECT_EQ(group.get_task_count(), 2U);
  clock.advance(1s);
  EXPECT_EQ(log, "abde");
  EXPECT_THROW((TaskGroup{reactor, {.max_concurrency = 0}}), std::invalid_argument);
}

TEST_P(TaskGroupTest, WaitingForCapacityBoundsTheQueue) {
  TaskGroup group{reactor, {.max_concurrency = 3}};
  const TaskHandle producer = start_task([&]() -> Task<> {
    for (int i = 0; i < 9; ++i) {
      co_await group.wait_for_capacity();
      group.spawn_task(append_after(1s, '.'));
      EXPECT_LE(group.get_task_count(), 3U);
    }
  });
  clock.advance(3s);
  EXPECT_EQ(log.size(), 9U);
}

TEST_P(TaskGroupTest, CancellingOrDestroyingItDestroysRunningAndQueuedTasks) {
  std::optional<TaskGroup> group{std::in_place, reactor, TaskGroupOptions{.max_concurrency = 1}};
  for (const bool destroys : {false, true}) {
    for (const char name : {'a', 'b'}) group->spawn_task(return_after(1s, 0, {log, name}));
    reactor.poll();
    destroys ? group.reset() : group->cancel_tasks();
    EXPECT_EQ(std::exchange(log, {}), "ab");
  }
}

TEST_P(TaskGroupTest, ATaskMayCancelOrDestroyItsOwnGroupButNotJoinIt) {
  auto group = std::make_unique<TaskGroup>(reactor);
  group->spawn_task([&]() -> Task<> {
    log = co_await catch_error_message(group->join_tasks());
    group->cancel_tasks();
    group.reset();
    co_await yield();
    ADD_FAILURE() << "the task was not cancelled";
  });
  poll_until_idle();
  EXPECT_EQ(log, "a task cannot await join_tasks of its own TaskGroup");
}

Task<> nest_groups(Reactor& reactor, int depth = 100'000) {
  TaskGroup group{reactor};
  if (depth > 0) group.spawn_task(nest_groups(reactor, depth - 1));
  co_await group.join_tasks();
}

TEST_P(TaskGroupTest, UnboundedNestingIsRefused) {
  run_task([&]() -> Task<> { log = co_await catch_error_message(nest_groups(reactor)); });
  EXPECT_TRUE(log.contains("more than 1000")) << log;
}

TEST_P(TaskGroupTest, EveryJoinerSeesTheFailure) {
  TaskGroup group{reactor};
  group.spawn_task(fail_after(1s));
  run_task([&]() -> Task<> {
    clock.stall(1s);
    const auto messages =
        co_await when_all(catch_error_message(group.join_tasks()), catch_error_message(group.join_tasks()));
    EXPECT_EQ(messages, std::tuple("failed", "failed"));
  });
}

TEST_P(TaskGroupTest, AnErrorWhoseAwaiterIsCancelledIsReported) {
  TaskGroup group{reactor, {.cancel_on_error = false}};
  const TaskHandle task = start_task([&]() -> Task<> {
    log = co_await catch_error_message(when_all(group.spawn_task(fail_after(1s)), group.spawn_task(fail_after(1s))));
  });
  clock.advance(1s);
  EXPECT_EQ(log, "failed");
  EXPECT_EQ(take_errors().size(), 1U);
}

TEST_P(TaskGroupTest, ProducersGetCapacityOneAtATimeEvenIfOneSpawnsNothing) {
  TaskGroup group{reactor, {.max_concurrency = 1}};
  std::vector<TaskHandle> producers;
  for (const char name : {'a', '-', 'b', 'c'}) {
    producers.push_back(start_task([&, name]() -> Task<> {
      co_await group.wait_for_capacity();
      if (name != '-') group.spawn_task(append_after(1s, name));
      EXPECT_LE(group.get_task_count(), 1U);
    }));
  }
  clock.advance(3s);
  EXPECT_EQ(log, "abc");
}

}  // namespace
}  // namespace tactus::test
