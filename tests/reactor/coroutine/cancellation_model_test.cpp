// Random trees of tasks use the primitives under random cancellation. No item, permit, frame or commit may be lost.

#include <algorithm>
#include <optional>
#include <random>
#include <vector>

#include <tactus/reactor/channel.hpp>
#include <tactus/reactor/synchronization.hpp>
#include <tactus/reactor/task_context.hpp>
#include <tactus/reactor/task_group.hpp>
#include <tactus/timers/shield.hpp>

#include "reactor/coroutine/task_fixture.hpp"

namespace tactus::test {
namespace {

class CancellationModel {
 public:
  CancellationModel(Reactor& reactor, unsigned seed)
      : reactor_{reactor}, random_{seed}, channel_{reactor, 1 + seed % 3} {
    if (seed % 2 == 0) static_cast<void>(channel_.remote());
  }

  /// Does one thing from outside the tasks.
  void take_step() {
    switch (pick(8)) {
      case 0:
      case 1:
        return tasks_.push_back(spawn(reactor_, run_steps(0)));
      case 2:
        if (!tasks_.empty()) tasks_[pick(tasks_.size())].cancel();
        return;
      case 3:
        if (!tasks_.empty()) tasks_[pick(tasks_.size())].request_stop();
        return;
      case 4:
        return event_.is_set() ? event_.reset() : event_.set();
      case 5:
        if (const std::optional<int> item = channel_.try_receive()) received_.push_back(*item);
        return;
      default:
        return reactor_.poll();
    }
  }

  void cancel_tasks() {
    for (TaskHandle& task : tasks_) task.cancel();
  }

  void check_final_state() {
    EXPECT_TRUE(std::ranges::none_of(tasks_, &TaskHandle::pending));
    while (const std::optional<int> item = channel_.try_receive()) received_.push_back(*item);
    EXPECT_EQ(received_, sent_);
    EXPECT_TRUE(std::ranges::is_sorted(sent_));
    EXPECT_EQ(semaphore_.get_available_count(), permit_count);
    EXPECT_EQ(frame_count_, 0);
    EXPECT_EQ(open_commit_count_, 0);
  }

 private:
  static constexpr std::size_t permit_count = 2;

  struct Counted {
    explicit Counted(int& value) : count{++value} {}
    ~Counted() { --count; }
    int& count;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  Duration pick_delay() { return pick(4) * 1ms; }

  Task<> run_steps(int depth) {
    const Counted frame{frame_count_};
    for (std::size_t count = 1 + pick(3); count > 0; --count) {
      co_await (depth < 4 && pick(2) == 0 ? run_nested(depth + 1) : use_primitive());
    }
  }

  Task<> run_nested(int depth) {
    const Counted frame{frame_count_};
    const std::size_t choice = pick(4);
    if (choice == 0) co_await with_timeout(pick_delay(), run_steps(depth));
    if (choice == 1) co_await when_any(run_steps(depth), run_steps(depth));
    if (choice == 2) co_await when_all(run_steps(depth), run_steps(depth));
    if (choice != 3) co_return;
    TaskGroup group{reactor_, {.max_concurrency = 1 + pick(2)}};
    for (int i = 0; i < 3; ++i) group.spawn_task(run_steps(depth));
    co_await run_steps(depth);
    if (pick(2) == 0) group.cancel_tasks();
    co_await group.join_tasks();
  }

  Task<> use_primitive() {
    const std::size_t choice = pick(8);
    if (choice <= 1) {
      const int item = ++last_item_;
      if (co_await channel_.send(item)) sent_.push_back(item);
    }
    if (choice == 2) received_.push_back(*co_await channel_.receive());
    if (choice == 3) co_await hold_permit();
    if (choice == 4) co_await shield(1h, commit());
    if (choice == 5) co_await when_any(event_.wait(), wait_for_stop());
    if (choice == 6) co_await sleep(pick_delay());
    if (choice == 7 && pick(4) == 0) tasks_[pick(tasks_.size())].cancel();
  }

  Task<> hold_permit() {
    const int ticket = ++last_ticket_;
    const Permit permit = co_await semaphore_.acquire();
    EXPECT_GT(ticket, std::exchange(last_served_ticket_, ticket));
    const Counted holder{holder_count_};
    EXPECT_LE(holder_count_, permit_count);
    co_await sleep(pick_delay());
  }

  Task<> commit() {
    ++open_commit_count_;
    co_await hold_permit();
    if (pick(8) == 0) tasks_[pick(tasks_.size())].cancel();
    co_await sleep(pick_delay());
    --open_commit_count_;
  }

  Reactor& reactor_;
  std::mt19937 random_;
  Channel<int> channel_;
  Semaphore semaphore_{permit_count};
  Event event_;
  std::vector<int> sent_;
  std::vector<int> received_;
  int last_item_ = 0;
  int last_ticket_ = 0;
  int last_served_ticket_ = 0;
  int holder_count_ = 0;
  int frame_count_ = 0;
  int open_commit_count_ = 0;
  std::vector<TaskHandle> tasks_;
};

class CancellationModelTest : public TaskFixture {};
TEST_ON_BOTH_BACKENDS(CancellationModelTest);

TEST_P(CancellationModelTest, NothingIsLostAndWaitsCompleteInOrder) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    CancellationModel model{reactor, seed};
    for (int step = 1; step <= 200; ++step) {
      model.take_step();
      if (step % 8 == 0) clock.stall(1ms);
    }
    model.cancel_tasks();
    clock.advance(1min);
    model.check_final_state();
  }
}

}  // namespace
}  // namespace tactus::test
