#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/worker_pool.hpp>

#include "support/allocations.hpp"
#include "support/reactor_test.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

template <class Action>
std::error_code catch_error_code(Action action) {
  try {
    action();
    return {};
  } catch (const std::system_error& error) {
    return error.code();
  }
}

class WorkerPoolTest : public ReactorTest {
 protected:
  /// A job that appends `letter` to `work_log`, and whose callback appends it to `callback_log`.
  WorkerJob submit(char letter) {
    return pool->submit(
        reactor, [this, letter] { return work_log += letter, letter; },
        [this](const Outcome<char>& outcome) { callback_log += outcome ? outcome.value() : '!'; });
  }

  /// Occupies the one worker until the latch is released.
  WorkerJob block_worker() {
    WorkerJob job = pool->submit(
        reactor, [this] { latch.arrive_and_wait(); }, [this](const Outcome<void>&) { callback_log += '#'; });
    EXPECT_TRUE(latch.wait_for_arrivals());
    return job;
  }

  [[nodiscard]] bool wait_for_callbacks(std::size_t count) {
    return poll_until([&] { return callback_log.size() >= count; });
  }

  const std::thread::id reactor_thread = std::this_thread::get_id();
  ThreadLatch latch;
  LifetimeTracker tracker;
  std::string work_log;
  std::string callback_log;
  std::optional<WorkerPool> pool{WorkerOptions{.threads = 1, .max_queued = 2}};
};
TEST_ON_BOTH_BACKENDS(WorkerPoolTest);

TEST_P(WorkerPoolTest, WorkRunsOnAWorkerAndTheCallbackOnTheCallersReactor) {
  using Id = std::unique_ptr<std::thread::id>;
  Id worker;
  const WorkerJob job = pool->submit(
      reactor,
      [id = std::make_unique<std::thread::id>()]() mutable { return *id = std::this_thread::get_id(), std::move(id); },
      [&, token = tracker.make_token()](Outcome<Id> outcome) {
        EXPECT_EQ(std::this_thread::get_id(), reactor_thread);
        worker = std::move(outcome).value();
        reactor.stop();
      });
  EXPECT_TRUE(job.pending());
  reactor.run();
  EXPECT_NE(*worker, reactor_thread);
  EXPECT_FALSE(job.pending());
  EXPECT_EQ(tracker.get_destructor_thread(), reactor_thread);
}

TEST_P(WorkerPoolTest, AnExceptionFromTheWorkArrivesInTheOutcome) {
  const auto expect_error = [this](const auto& outcome) {
    EXPECT_FALSE(outcome.has_value());
    EXPECT_NE(outcome.error(), nullptr);
    EXPECT_THROW(static_cast<void>(outcome.value()), std::range_error);
    callback_log += '!';
  };
  const auto fail = []() -> int { throw std::range_error{"work"}; };
  const auto fail_without_result = [&] { fail(); };
  const std::array jobs{pool->submit(reactor, fail, expect_error),
                        pool->submit(reactor, fail_without_result, expect_error), submit('a')};
  ASSERT_TRUE(wait_for_callbacks(3));
  EXPECT_EQ(callback_log, "!!a");
}

TEST_P(WorkerPoolTest, AFullQueueRejectsAtOnceAndACancelFreesCapacity) {
  std::array jobs{block_worker(), submit('a'), submit('b')};
  EXPECT_EQ(catch_error_code([this] { submit('x').detach(); }), std::errc::resource_unavailable_try_again);
  EXPECT_TRUE(jobs[1].cancel());
  EXPECT_FALSE(jobs[1].cancel());
  submit('c').detach();
  latch.release();
  ASSERT_TRUE(wait_for_callbacks(3));
  EXPECT_EQ(callback_log, "#bc");
  EXPECT_EQ(work_log, "bc");
}

TEST_P(WorkerPoolTest, DestroyingTheHandleStopsTheCallbackAtEveryStage) {
  WorkerJob running = block_worker();
  static_cast<void>(submit('a'));
  EXPECT_FALSE(running.cancel());
  WorkerJob finished = submit('b');
  latch.release();
  ASSERT_TRUE(wait_until([this] { return reactor.remote().load().queued_posts == 2; }));
  finished = submit('c');
  ASSERT_TRUE(wait_for_callbacks(1));
  EXPECT_EQ(callback_log, "c");
  EXPECT_EQ(work_log, "bc");
}

TEST_P(WorkerPoolTest, ACallbackMayReplaceItsOwnJobEvenWithNoQueue) {
  pool.emplace(WorkerOptions{.threads = 1, .max_queued = 0});
  WorkerJob job;
  job = pool->submit(
      reactor, [] {},
      [&, token = tracker.make_token()](const Outcome<void>& outcome) {
        job = submit(outcome ? 'a' : '!');
        EXPECT_FALSE(token->is_destroyed());
      });
  ASSERT_TRUE(wait_for_callbacks(1));
  EXPECT_EQ(callback_log, "a");
}

TEST_P(WorkerPoolTest, DestructionFinishesRunningJobsAndFailsQueuedOnes) {
  std::error_code error;
  const std::array jobs{
      block_worker(), submit('a'),
      pool->submit(
          reactor, [] {}, [&](const Outcome<void>& outcome) { error = catch_error_code([&] { outcome.value(); }); })};
  const std::jthread releaser{[this, remote = reactor.remote()] {
    EXPECT_TRUE(wait_until([&] { return remote.load().queued_posts == 2; }));
    latch.release();
  }};
  pool.reset();
  poll_until_idle();
  EXPECT_EQ(callback_log, "!#");
  EXPECT_EQ(work_log, "");
  EXPECT_EQ(error, std::errc::operation_canceled);
}

TEST_P(WorkerPoolTest, ADestroyedReactorDestroysTheCallbacksOnItsOwnThread) {
  WorkerJob queued;
  {
    Reactor temporary{{.backend = GetParam()}};
    const auto wait = [this] { latch.arrive_and_wait(); };
    const auto work = [this] { work_log += 'x'; };
    pool->submit(temporary, wait, [token = tracker.make_token()](const Outcome<void>&) { FAIL(); }).detach();
    queued = pool->submit(temporary, work, [](const Outcome<void>&) { FAIL(); });
    ASSERT_TRUE(latch.wait_for_arrivals());
  }
  EXPECT_EQ(tracker.get_destructor_thread(), reactor_thread);
  EXPECT_FALSE(queued.pending());
  EXPECT_FALSE(queued.cancel());
  latch.release();
  submit('a').detach();
  ASSERT_TRUE(wait_for_callbacks(1));
  EXPECT_EQ(work_log, "a");
}

TEST_P(WorkerPoolTest, StartsItsThreadsAndJoinsThem) {
  EXPECT_THROW(WorkerPool({.threads = 0}), std::invalid_argument);
  pool.reset();
  const std::size_t before = count_threads();
  pool.emplace(WorkerOptions{.threads = 3});
  const std::array jobs{block_worker(), block_worker(), block_worker()};
  EXPECT_TRUE(latch.wait_for_arrivals(3));
  latch.release();
  pool.reset();
  EXPECT_TRUE(wait_until([&] { return count_threads() <= before; }));
}

TEST_P(WorkerPoolTest, EveryJobFromSeveralReactorsCompletesOnceOrIsCancelled) {
  struct Record {
    std::atomic<int> run_count{0};
    int callback_count = 0;
    bool prevented = false;
  };
  std::vector<Record> records(3000);
  std::atomic<std::size_t> finished_count{0};
  pool.emplace(WorkerOptions{.threads = 3, .max_queued = records.size()});
  {
    const ReactorPool reactors{2, {.backend = GetParam()}};
    for (std::size_t i = 0; i < records.size(); ++i) {
      reactors.next().post([&, i](Reactor& own) {
        Record& record = records[i];
        WorkerJob job = pool->submit(
            own, [&] { ++record.run_count; }, [&](const Outcome<void>&) { ++record.callback_count, ++finished_count; });
        if (i % 3 != 0) return job.detach();
        record.prevented = job.cancel();
        ++finished_count;
      });
    }
    EXPECT_TRUE(wait_until([&] { return finished_count >= records.size(); }));
  }
  pool.reset();
  for (std::size_t i = 0; i < records.size(); ++i) {
    ASSERT_EQ(records[i].run_count, records[i].prevented ? 0 : 1) << i;
    ASSERT_EQ(records[i].callback_count, i % 3 == 0 ? 0 : 1) << i;
  }
}

TEST_P(WorkerPoolTest, CancelledJobsDoNotAccumulateWhileEveryWorkerIsBusy) {
  const WorkerJob running = block_worker();
  const AllocationCounter allocations;
  for (int i = 0; i < 10'000; ++i) ASSERT_TRUE(submit('x').cancel());
  EXPECT_LT(allocations.get_live_bytes(), 100'000);
  const WorkerJob job = submit('a');
  latch.release();
  ASSERT_TRUE(wait_for_callbacks(2));
  EXPECT_EQ(work_log, "a");
}

}  // namespace
}  // namespace tactus::test
