#include <memory>
#include <string>
#include <vector>

#include <tactus/reactor/when.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class WhenTest : public TaskFixture {
 protected:
  std::string log;
};
TEST_ON_BOTH_BACKENDS(WhenTest);

TEST_P(WhenTest, WhenAllRunsConcurrentlyAndKeepsTheOrder) {
  const TaskHandle task = start_task([&]() -> Task<> {
    const auto mixed = co_await when_all(return_after(2s, 1, {log, 'a'}), sleep(2s), return_after(1s, 2, {log, 'b'}));
    EXPECT_EQ(mixed, std::tuple(1, std::monostate{}, 2));
    std::vector<Task<int>> tasks;
    const auto none = co_await when_all(std::exchange(tasks, {}));
    EXPECT_TRUE(none.empty());
    tasks.push_back(return_after(1s, 3, {log, 'c'}));
    tasks.push_back(return_value(4));
    const auto values = co_await when_all(std::move(tasks));
    EXPECT_EQ(values, (std::vector{3, 4}));
  });
  clock.advance(3s);
  EXPECT_EQ(log, "bac");
  EXPECT_FALSE(task.pending());
}

TEST_P(WhenTest, WhenAnyCancelsTheOtherBranchesEvenIfDueInTheSameIteration) {
  const TaskHandle task = start_task([&]() -> Task<> {
    const auto first =
        co_await when_any(return_after(2s, 1, {log, 'a'}), return_after(1s, 2, {log, 'b'}), fail_after(1s));
    EXPECT_EQ(std::get<1>(first), 2);
    EXPECT_EQ(log, "ba");
    std::vector<Task<int>> tasks;
    log = co_await catch_error_message(when_any(std::exchange(tasks, {})));
    tasks.push_back(fail_after(0s));
    tasks.push_back(return_value(4));
    tasks.push_back(return_value(5));
    const auto winner = co_await when_any(std::move(tasks));
    EXPECT_EQ(std::pair(winner.index, winner.value), std::pair(std::size_t{1}, 4));
  });
  clock.advance(1s);
  EXPECT_EQ(log, "when_any's awaitables must not be empty");
  EXPECT_FALSE(task.pending());
}

TEST_P(WhenTest, AnExceptionInABranchCancelsTheRest) {
  const TaskHandle task = start_task([&]() -> Task<> {
    const std::string message = co_await catch_error_message(when_all(return_after(1h, 1, {log, 'a'}), fail_after(1s)));
    log += message;
  });
  clock.advance(1s);
  EXPECT_EQ(log, "afailed");
}

TEST_P(WhenTest, WhenAnySucceedsIgnoresFailuresUnlessAllFail) {
  const TaskHandle task = start_task([&]() -> Task<> {
    const auto first = co_await when_any_succeeds(fail_after(1s), return_after(2s, 7, {log, 'a'}), sleep(1h));
    EXPECT_EQ(std::get<1>(first), 7);
    std::vector<Task<int>> tasks;
    for (const Duration delay : {1s, 2s}) tasks.push_back(fail_after(delay));
    const std::string message = co_await catch_error_message(when_any_succeeds(std::move(tasks)));
    log += message;
  });
  clock.advance(3s);
  EXPECT_EQ(log, "a");
  clock.advance(1s);
  EXPECT_EQ(log, "afailed");
}

constexpr int nesting_depth = 50'000;

/// `live_depth` is the depth of the innermost frame that exists, which each frame checks when it is destroyed.
Task<int> nest_joins(int depth, int& live_depth) {
  const auto leave_frame = [depth](int* value) { EXPECT_EQ((*value)--, depth); };
  const std::unique_ptr<int, decltype(leave_frame)> guard{&++live_depth, leave_frame};
  if (depth == nesting_depth) co_return co_await sleep(1s), 1;
  if (depth % 2 == 0) co_return 1 + std::get<0>(co_await when_all(nest_joins(depth + 1, live_depth)));
  co_return 1 + std::get<0>(co_await when_any(nest_joins(depth + 1, live_depth), sleep(1h)));
}

TEST_P(WhenTest, DeeplyNestedJoinsReturnOrAreCancelledInnermostFirstWithoutRecursion) {
  for (const bool cancel : {false, true}) {
    int live_depth = 0;
    int result = 0;
    TaskHandle task = spawn(reactor, [&]() -> Task<> { result = co_await nest_joins(1, live_depth); });
    while (live_depth < nesting_depth) reactor.poll();
    if (cancel) task.cancel();
    clock.advance(1s);
    EXPECT_EQ(result, cancel ? 0 : nesting_depth);
    EXPECT_EQ(live_depth, 0);
  }
}

}  // namespace
}  // namespace tactus::test
