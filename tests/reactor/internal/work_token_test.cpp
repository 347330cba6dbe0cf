#include <atomic>
#include <memory>
#include <utility>

#include <tactus/reactor/cancellable_post.hpp>
#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/reactor/task.hpp>
#include <tactus/reactor/worker_pool.hpp>

#include "reactor/coroutine/task_fixture.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

using detail::WorkKind;
using detail::WorkScope;
using detail::WorkToken;

class RecordingCounter final : public detail::WorkCounter {
 public:
  LifetimeTracker* tracker = nullptr;
  std::atomic<int> finish_count = 0;

 private:
  ~RecordingCounter() override {
    if (tracker != nullptr) static_cast<void>(tracker->make_token());
  }

  void on_work_finished() noexcept override { ++finish_count; }
};

class WorkTokenTest : public ReactorTest {
 protected:
  using CounterReference = std::unique_ptr<RecordingCounter, decltype([](auto* counter) { counter->release(); })>;

  template <class Action>
  auto run_in_scope(Action action) {
    const WorkScope scope{counter.get()};
    return action();
  }

  [[nodiscard]] bool has_work() const { return counter->has_work(WorkKind::finite); }
  [[nodiscard]] bool is_in_scope() const {
    return WorkScope::make_token(WorkKind::handle).get_counter() == counter.get();
  }

  CounterReference counter{new RecordingCounter};
};
TEST_ON_BOTH_BACKENDS(WorkTokenTest);

TEST_P(WorkTokenTest, CountsEachKindAndReportsItsLastToken) {
  WorkToken first{*counter, WorkKind::finite};
  WorkToken second{*counter, WorkKind::finite};
  EXPECT_FALSE(counter->has_work(WorkKind::handle));
  first = std::move(second);
  EXPECT_TRUE(has_work());
  EXPECT_EQ(counter->finish_count, 0);
  first = {};
  EXPECT_FALSE(has_work());
  EXPECT_EQ(counter->finish_count, 1);
}

TEST_P(WorkTokenTest, ATokenKeepsItsCounterAlive) {
  LifetimeTracker tracker;
  counter->tracker = &tracker;
  WorkToken token{*counter, WorkKind::long_timer};
  counter.reset();
  EXPECT_FALSE(tracker.is_destroyed());
  token = {};
  EXPECT_TRUE(tracker.is_destroyed());
}

TEST_P(WorkTokenTest, AnEmptyScopeSuspendsTheOuterScope) {
  run_in_scope([this] {
    {
      const WorkScope empty_scope{WorkToken{}};
      EXPECT_FALSE(WorkScope::make_token(WorkKind::finite));
    }
    EXPECT_TRUE(is_in_scope());
  });
  EXPECT_FALSE(WorkScope::is_active());
}

TEST_P(WorkTokenTest, APostHoldsATokenAndPassesItsScopeOn) {
  const Remote remote = reactor.remote();
  run_in_scope([&] { remote.post([&] { CancellablePost{remote, [this] { EXPECT_TRUE(is_in_scope()); }}.detach(); }); });
  remote.post([] { EXPECT_FALSE(WorkScope::is_active()); });
  reactor.poll();
  EXPECT_TRUE(has_work());
  reactor.poll();
  EXPECT_FALSE(has_work());
}

TEST_P(WorkTokenTest, ADiscardedPostReleasesItsToken) {
  auto temporary = std::make_unique<Reactor>(ReactorOptions{.backend = GetParam()});
  const Remote remote = temporary->remote();
  run_in_scope([&] { remote.post([] {}); });
  EXPECT_TRUE(has_work());
  temporary.reset();
  EXPECT_FALSE(has_work());
}

TEST_P(WorkTokenTest, AWorkerJobHoldsATokenUntilItsCallbackOrItsCancellation) {
  ThreadLatch latch;
  WorkerPool pool{{.threads = 1}};
  const auto submit_job = [&] {
    const auto work = [&] { return latch.arrive_and_wait(), is_in_scope(); };
    return pool.submit(reactor, work,
                       [this](const Outcome<bool>& outcome) { EXPECT_TRUE(outcome.value() && is_in_scope()); });
  };
  WorkerJob job = run_in_scope(submit_job);
  ASSERT_TRUE(latch.wait_for_arrivals());
  EXPECT_TRUE(has_work());
  job.cancel();
  EXPECT_FALSE(has_work());

  job = run_in_scope(submit_job);
  latch.release();
  EXPECT_TRUE(has_work());
  ASSERT_TRUE(poll_until([&] { return !job.pending(); }));
  EXPECT_FALSE(has_work());
}

TEST_P(WorkTokenTest, ATaskRunsInItsOwnScopeWhateverResumesIt) {
  for (const bool has_token : {true, false}) {
    Waker waker;
    const auto spawn_task = [&] {
      return spawn(reactor, [&]() -> Task<> {
        co_await ExposeWaker{&waker};
        EXPECT_EQ(is_in_scope(), has_token);
      });
    };
    const TaskHandle task = has_token ? run_in_scope(spawn_task) : spawn_task();
    reactor.poll();
    EXPECT_EQ(has_work(), has_token);
    has_token ? waker.resume() : run_in_scope([&] { waker.resume(); });
    EXPECT_FALSE(task.pending());
    EXPECT_FALSE(has_work());
  }
}

}  // namespace
}  // namespace tactus::test
