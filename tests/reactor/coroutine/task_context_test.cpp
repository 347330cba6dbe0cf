#include <memory>
#include <string>

#include <tactus/reactor/run_until_complete.hpp>
#include <tactus/reactor/task_context.hpp>
#include <tactus/reactor/task_group.hpp>
#include <tactus/timers/shield.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class TaskContextTest : public TaskFixture {
 protected:
  Task<Duration> get_remaining_time() {
    const TimePoint deadline = co_await get_deadline();
    co_return deadline == TimePoint::max() ? never : deadline - clock.now();
  }

  Task<> log_stop(char name) {
    co_await wait_for_stop();
    EXPECT_TRUE(co_await is_stop_requested());
    log += name;
  }

  std::string log;
};
TEST_ON_BOTH_BACKENDS(TaskContextTest);

TEST_P(TaskContextTest, ATaskSeesItsReactorAndTheTightestDeadlineAroundIt) {
  run_task([&]() -> Task<> {
    EXPECT_EQ(&co_await get_reactor(), &reactor);
    EXPECT_EQ(**co_await with_timeout(1s, with_timeout(2s, get_remaining_time())), 1s);
    EXPECT_EQ(**co_await with_timeout(2s, with_timeout(1s, get_remaining_time())), 1s);
    EXPECT_EQ(std::get<0>(*co_await with_timeout(3s, when_all(get_remaining_time()))), 3s);
    EXPECT_EQ(*co_await with_timeout(1s, shield(5s, get_remaining_time())), 5s);
    EXPECT_EQ(co_await get_remaining_time(), never);
  });
}

TEST_P(TaskContextTest, OnlyAGroupAmongATasksLocalsInheritsItsDeadline) {
  const auto compare_groups = [&]() -> Task<> {
    TaskGroup local{reactor};
    const auto independent = std::make_unique<TaskGroup>(reactor);
    EXPECT_EQ(co_await local.spawn_task(get_remaining_time()), 1s);
    EXPECT_EQ(co_await independent->spawn_task(get_remaining_time()), never);
  };
  run_task([&]() -> Task<> { EXPECT_TRUE(co_await with_timeout(1s, compare_groups())); });
}

TEST_P(TaskContextTest, AStopRequestReachesBranchesNestedGroupsAndLaterTasks) {
  TaskHandle task = start_task([&]() -> Task<> {
    EXPECT_FALSE(co_await is_stop_requested());
    TaskGroup group{reactor};
    group.spawn_task(log_stop('c'));
    co_await when_all(log_stop('a'), log_stop('b'));
    group.spawn_task(log_stop('d'));
    co_await group.join_tasks();
  });
  poll_until_idle();
  EXPECT_EQ(log, "");
  task.request_stop();
  poll_until_idle();
  EXPECT_EQ(log, "abcd");
  EXPECT_FALSE(task.pending());
}

TEST_P(TaskContextTest, AStopRequestInterruptsNoOtherWait) {
  TaskGroup group{reactor};
  group.spawn_task(return_after(1s, 0, {log, 'a'}));
  group.spawn_task([&]() -> Task<> { co_await with_timeout(1ms, log_stop('x')); });
  clock.advance(1ms);
  group.request_stop();
  clock.advance(998ms);
  EXPECT_EQ(log, "");
  clock.advance(1ms);
  EXPECT_EQ(log, "a");
}

TEST_P(TaskContextTest, RunUntilCompleteReturnsTheResultOrThrows) {
  EXPECT_EQ(run_until_complete(reactor, return_value(3)), 3);
  EXPECT_THROW(run_until_complete(reactor, fail_after(0s)), std::runtime_error);
  const auto stop_early = [&]() -> Task<> {
    reactor.stop();
    co_await return_after(1h, 0, {log, 'a'});
  };
  EXPECT_THROW(run_until_complete(reactor, stop_early), TaskCancelled);
  EXPECT_EQ(log, "a");
}

}  // namespace
}  // namespace tactus::test
