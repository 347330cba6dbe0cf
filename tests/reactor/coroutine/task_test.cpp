#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tactus/reactor/run_on.hpp>
#include <tactus/reactor/when.hpp>
#include <tactus/timers/sleep.hpp>

#include "reactor/coroutine/sample_tasks.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

using ErrorMessages = std::vector<std::string>;

class TaskTest : public TaskFixture {
 protected:
  std::string log;
};
TEST_ON_BOTH_BACKENDS(TaskTest);

[[gnu::noinline]] std::uintptr_t get_stack_address() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

TEST_P(TaskTest, StartsFromTheReactorAndPassesMoveOnlyResults) {
  const auto make = []() -> Task<std::unique_ptr<int>> { co_return std::make_unique<int>(7); };
  int result = 0;
  const TaskHandle task = spawn(reactor, [&]() -> Task<> { result = *co_await make(); });
  EXPECT_EQ(result, 0);
  reactor.poll();
  EXPECT_EQ(result, 7);
  EXPECT_FALSE(task.pending());
}

TEST_P(TaskTest, ExceptionGoesToTheAwaiterOrElseTheErrorHandler) {
  run_task([&]() -> Task<> {
    log = co_await catch_error_message(fail_after(0s));
    throw std::runtime_error{"uncaught"};
  });
  EXPECT_EQ(log, "failed");
  EXPECT_EQ(take_errors(), ErrorMessages{"uncaught"});
}

TEST_P(TaskTest, ATaskRunsOnlyOnce) {
  EXPECT_THROW(spawn(reactor, Task<>{}).detach(), std::logic_error);
  run_task([]() -> Task<> {
    Task<int> task = return_value(1);
    co_await task;
    co_await task;
  });
  EXPECT_EQ(take_errors().size(), 1U);
}

TEST_P(TaskTest, ATemporaryLambdaKeepsItsCaptures) {
  spawn(reactor, [this, text = std::string(100, 'x'), logger = DestructionLogger{log, '.'}]() -> Task<> {
    co_await sleep(10ms);
    log += text;
  }).detach();
  clock.advance(10ms);
  EXPECT_EQ(log, std::string(100, 'x') + '.');
}

TEST_P(TaskTest, TasksAreCancelledWithTheirReactor) {
  TaskHandle handle;
  {
    Reactor temporary{{.backend = GetParam()}};
    spawn(temporary, [logger = DestructionLogger{log, 'a'}]() -> Task<> { co_await sleep(1h); }).detach();
    handle = spawn(temporary, [logger = DestructionLogger{log, 'b'}]() -> Task<> { co_await sleep(1h); });
    temporary.stop();
    temporary.run();
    spawn(temporary, [logger = DestructionLogger{log, 'c'}]() -> Task<> { co_return; }).detach();
  }
  EXPECT_EQ(log, "abc");
  EXPECT_FALSE(handle.cancel());
}

TEST_P(TaskTest, CancelDestroysFramesInnermostFirst) {
  TaskHandle task = start_task([&]() -> Task<> {
    const DestructionLogger outer{log, 'o'};
    co_await return_after(1s, 0, {log, 'i'});
    log += "resumed";
  });
  TaskHandle moved = std::move(task);
  EXPECT_TRUE(moved.cancel());
  EXPECT_EQ(log, "io");
  clock.advance(1s);
  EXPECT_EQ(log, "io");
}

TEST_P(TaskTest, ATaskThatCancelsItselfStopsAtItsNextAwait) {
  TaskHandle task;
  task = spawn(reactor, [&]() -> Task<> {
    const DestructionLogger local{log, 'd'};
    task = {};
    log += 'r';
    co_await ReadyAwaitable{};
    log += "continued";
  });
  poll_until_idle();
  EXPECT_EQ(log, "rd");
}

TEST_P(TaskTest, ABranchMayCancelTheTaskItBelongsToAndStillThrow) {
  TaskHandle task;
  const auto canceller = [&]() -> Task<> {
    co_await sleep(1s);
    task.cancel();
    log += 'r';
    throw std::runtime_error{"late"};
  };
  task = start_task([&]() -> Task<> {
    const DestructionLogger local{log, 'd'};
    co_await when_all(canceller(), return_after(1s, 0, {log, 's'}));
    log += "continued";
  });
  clock.advance(1s);
  EXPECT_EQ(log, "rsd");
  EXPECT_EQ(take_errors(), ErrorMessages{"late"});
}

TEST_P(TaskTest, AMillionSynchronousAwaitsDoNotGrowTheStack) {
  int sum = 0;
  std::uintptr_t first = 0;
  std::uintptr_t deepest = UINTPTR_MAX;
  const TaskHandle task = spawn(reactor, [&]() -> Task<> {
    first = get_stack_address();
    for (int i = 0; i < 1'000'000; ++i) {
      sum += co_await return_value(1);
      co_await ReadyAwaitable{};
      deepest = std::min(deepest, get_stack_address());
    }
    for (int i = 0; i < 10'000; ++i) {
      co_await when_all(return_value(1), ReadyAwaitable{});
      deepest = std::min(deepest, get_stack_address());
    }
    reactor.stop();
  });
  reactor.run();
  EXPECT_EQ(sum, 1'000'000);
  EXPECT_LT(first - deepest, 8192U);
}

Task<int> recurse(int depth, bool& is_at_base_case) {
  if (depth > 0) co_return 1 + co_await recurse(depth - 1, is_at_base_case);
  is_at_base_case = true;
  co_await sleep(1s);
  co_return 0;
}

TEST_P(TaskTest, DeepRecursionReturnsOrIsCancelledWithoutStack) {
  for (const bool cancel : {false, true}) {
    bool is_at_base_case = false;
    int depth = 0;
    TaskHandle task = spawn(reactor, [&]() -> Task<> { depth = co_await recurse(100'000, is_at_base_case); });
    while (!is_at_base_case) reactor.poll();
    if (cancel) task.cancel();
    clock.advance(1s);
    EXPECT_EQ(depth, cancel ? 0 : 100'000);
  }
}

TEST_P(TaskTest, ATaskThatNeverSuspendsYieldsInEachIteration) {
  int loop_count = 0;
  const TaskHandle task = start_task([&]() -> Task<> {
    for (; loop_count < 100'000; ++loop_count) co_await ReadyAwaitable{};
  });
  const int count_per_iteration = loop_count;
  EXPECT_LE(count_per_iteration, 256);
  reactor.poll();
  EXPECT_NEAR(loop_count, 2 * count_per_iteration, 2);
  EXPECT_GT(loop_count, count_per_iteration);
}

TEST_P(TaskTest, YieldResumesOncePerIteration) {
  int loop_count = 0;
  const TaskHandle task = start_task([&]() -> Task<> {
    for (; loop_count < 100; ++loop_count) co_await yield();
  });
  for (int iteration = 0; iteration < 5; ++iteration) reactor.poll();
  EXPECT_EQ(loop_count, 5);
}

TEST_P(TaskTest, RunOnRunsOnAWorkerAndResumesOnTheReactor) {
  WorkerPool pool{{.threads = 1}};
  const auto reactor_thread = std::this_thread::get_id();
  run_task([&]() -> Task<> {
    const auto worker = co_await run_on(pool, [] { return std::this_thread::get_id(); });
    EXPECT_NE(worker, reactor_thread);
    EXPECT_EQ(std::this_thread::get_id(), reactor_thread);
    log = co_await run_on(pool, [](const std::string& text) { return text + '!'; }, std::string(20, 'x'));
    log += co_await catch_error_message(run_on(pool, [] { throw std::runtime_error{"thrown"}; }));
  });
  EXPECT_EQ(log, std::string(20, 'x') + "!thrown");
}

TEST_P(TaskTest, RunOnDoesNotResumeATaskThatTimedOut) {
  ThreadLatch latch;
  {
    WorkerPool pool{{.threads = 1}};
    const TaskHandle task = start_task([&]() -> Task<> {
      if (!co_await with_timeout(1s, run_on(pool, [&latch] { latch.arrive_and_wait(); }))) log += "timed out";
      co_await sleep(1h);
      log += "woken";
    });
    reactor.poll();
    EXPECT_TRUE(latch.wait_for_arrivals());
    clock.advance(1s);
    latch.release();
    run_task([&]() -> Task<> { co_await run_on(pool, [] {}); });
  }
  EXPECT_EQ(log, "timed out");
}

}  // namespace
}  // namespace tactus::test
