#include <fcntl.h>

#include <atomic>
#include <memory>
#include <set>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <vector>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/reactor_thread.hpp>

#include "support/process_state.hpp"
#include "support/reactor_test.hpp"
#include "support/sandbox.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

std::thread::id get_thread_id(const Remote& remote) {
  return post_with_future(remote, [] { return std::this_thread::get_id(); }).get();
}

/// Calls `least_loaded` repeatedly, and returns how often it selected each reactor.
std::vector<int> count_selections(const ReactorPool& pool, int selection_count) {
  std::vector<int> counts(pool.size());
  for (int i = 0; i < selection_count; ++i) {
    const Remote& chosen = pool.least_loaded();
    for (std::size_t index = 0; index < pool.size(); ++index) counts[index] += pool[index] == chosen ? 1 : 0;
  }
  return counts;
}

/// Lowers the descriptor limit until just `count` more can be opened.
void limit_available_descriptors(std::size_t count) {
  std::vector<Descriptor> descriptors;
  while (descriptors.size() <= count) descriptors.emplace_back(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  set_resource_limit(RLIMIT_NOFILE, descriptors.back().get());
}

class ReactorPoolTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    count_resources();
  }

  void TearDown() override { expect_no_leak(); }

  void count_resources() {
    thread_count_ = count_threads();
    descriptor_count_ = count_open_descriptors();
  }

  void expect_no_leak() const {
    EXPECT_TRUE(wait_until([this] { return count_threads() <= thread_count_; }));
    EXPECT_EQ(count_open_descriptors(), descriptor_count_);
  }

  ReactorOptions options{.backend = GetParam()};
  ThreadLatch latch;

 private:
  std::size_t thread_count_ = 0;
  std::size_t descriptor_count_ = 0;
};
TEST_ON_BOTH_BACKENDS(ReactorPoolTest);

TEST_P(ReactorPoolTest, AThreadRunsAReactorWithTheGivenOptions) {
  const ReactorThread thread{options};
  EXPECT_NE(get_thread_id(thread.remote()), std::this_thread::get_id());
  EXPECT_EQ(post_with_future(thread.remote(), [](Reactor& reactor) { return reactor.backend(); }).get(), GetParam());
}

TEST_P(ReactorPoolTest, DestructionRunsEarlierPostsAndTearsDownOnTheReactorsThread) {
  options.budgets.posts = 1;
  LifetimeTracker tracker;
  int run_count = 0;
  auto thread = std::make_unique<ReactorThread>(options);
  const Remote remote = thread->remote();
  const std::thread::id id = get_thread_id(remote);
  remote.post(
      [&](Reactor& reactor) { reactor.on_error([token = tracker.make_token()](const std::exception_ptr&) {}); });
  for (int i = 0; i < 1000; ++i) remote.post([&] { ++run_count; });
  thread.reset();
  EXPECT_EQ(run_count, 1000);
  EXPECT_EQ(tracker.get_destructor_thread(), id);
  EXPECT_FALSE(remote.post([] {}));
}

TEST_P(ReactorPoolTest, AThreadMayBeDestroyedFromItsOwnCallback) {
  auto thread = std::make_unique<ReactorThread>(options);
  const Remote remote = thread->remote();
  // This replaces the join. TSan cannot see liburing unmap a ring, and would match it with the next test's.
  LifetimeTracker thread_exit;
  remote.post([&] {
    thread_local const auto token = thread_exit.make_token();
    thread.reset();
  });
  ASSERT_TRUE(wait_until([&] { return thread_exit.is_destroyed(); }));
  EXPECT_FALSE(remote.post([] {}));
}

TEST_P(ReactorPoolTest, BadOptionsThrowFromTheConstructor) {
  ManualClock clock;
  EXPECT_THROW(ReactorThread({.backend = GetParam(), .clock = &clock}), std::invalid_argument);
  EXPECT_THROW(ReactorThread({.backend = GetParam(), .read_size = 0}), std::invalid_argument);
  EXPECT_THROW(ReactorPool(0, options), std::invalid_argument);
}

TEST_P(ReactorPoolTest, NothingLeaksWhenTheThirdOfEightFailsToStart) {
  run_in_child_process([this] {
    count_resources();
    const std::size_t before = count_open_descriptors();
    auto sample = std::make_unique<Reactor>(options);
    const std::size_t descriptors_per_reactor = count_open_descriptors() - before;
    sample.reset();
    limit_available_descriptors(3 * descriptors_per_reactor - 1);
    EXPECT_NO_THROW(ReactorPool(2, options));
    EXPECT_THROW(ReactorPool(8, options), std::system_error);
    expect_no_leak();
  });
}

TEST_P(ReactorPoolTest, AThreadThatCannotStartNamesTheCallAndLeaksNothing) {
  run_in_child_process([this] {
    count_resources();
    fail_system_call("clone3", EAGAIN);
    fail_system_call("clone", EAGAIN);
    try {
      const ReactorThread thread{options};
      ADD_FAILURE() << "the thread started";
    } catch (const std::system_error& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, "pthread_create", error.what());
    }
    expect_no_leak();
  });
}

TEST_P(ReactorPoolTest, NextIsRoundRobin) {
  const ReactorPool pool{3, options};
  std::set<std::thread::id> threads;
  for (std::size_t i = 0; i < 7; ++i) {
    EXPECT_EQ(pool.next(), pool[i % 3]);
    threads.insert(get_thread_id(pool[i % 3]));
  }
  EXPECT_EQ(threads.size(), pool.size());
  EXPECT_THROW(static_cast<void>(pool[3]), std::out_of_range);
}

TEST_P(ReactorPoolTest, ABurstOfSelectionsIsDistributedAmongIdleReactors) {
  const ReactorPool pool{4, options};
  for (std::size_t i = 0; i < pool.size(); ++i) {
    get_thread_id(pool[i]);
    ASSERT_TRUE(wait_until([&] { return pool[i].load().awake == 0ns; }));
  }
  // On a busy machine, starting up may have counted as load. That expires within two samples.
  for (int sample = 0; sample < 2; ++sample) {
    std::this_thread::sleep_for(21ms);
    count_selections(pool, 1);
  }
  for (const int count : count_selections(pool, 400)) EXPECT_NEAR(count, 100, 20);
}

TEST_P(ReactorPoolTest, AReactorBlockedInACallbackIsNotSelected) {
  const ReactorPool pool{3, options};
  pool[1].post([this] { latch.arrive_and_wait(); });
  ASSERT_TRUE(latch.wait_for_arrivals());
  ASSERT_TRUE(wait_until([&] { return pool[1].load().awake > 20ms && pool[0].load().awake == 0ns; }));
  EXPECT_EQ(count_selections(pool, 1000)[1], 0);
  latch.release();
  EXPECT_TRUE(wait_until([&] { return count_selections(pool, 3)[1] > 0; }));
}

TEST_P(ReactorPoolTest, ABlockedReactorIsDistinguishedFromOneThatBusyPolls) {
  options.busy_poll = 10s;
  const ReactorPool pool{2, options};
  pool[0].post([this] { latch.arrive_and_wait(); });
  pool[1].post([] {});
  ASSERT_TRUE(latch.wait_for_arrivals());
  ASSERT_TRUE(wait_until([&] { return pool[1].load().awake > 20ms; }));
  EXPECT_TRUE(wait_until([&] { return count_selections(pool, 100)[0] == 0; }));
  latch.release();
}

TEST_P(ReactorPoolTest, ItsOwnThreadsMaySelectUntilItIsDestroyed) {
  std::atomic<int> selection_count{0};
  {
    const ReactorPool pool{3, options};
    for (int i = 0; i < 3000; ++i) {
      pool.next().post([&] {
        pool.least_loaded().post([] {});
        pool.next().post([] {});
        ++selection_count;
      });
    }
  }
  EXPECT_EQ(selection_count, 3000);
}

TEST_P(ReactorPoolTest, DestructionRunsEarlierUrgentPostsBeyondTheBudget) {
  options.budgets.posts = 1;
  int run_count = 0;
  auto thread = std::make_unique<ReactorThread>(options);
  const Remote remote = thread->remote();
  remote.post([this] { latch.arrive_and_wait(); });
  ASSERT_TRUE(latch.wait_for_arrivals());
  for (int i = 0; i < 10; ++i) remote.post([&] { ++run_count; }, Priority::urgent);
  const std::jthread releaser{[&] {
    EXPECT_TRUE(wait_until([&] { return remote.load().queued_posts == 11; }));
    latch.release();
  }};
  thread.reset();
  EXPECT_EQ(run_count, 10);
}

TEST_P(ReactorPoolTest, AStoppedReactorIsNotSelected) {
  const ReactorPool pool{3, options};
  pool[1].stop();
  ASSERT_TRUE(wait_until([&] { return !pool[1].is_alive(); }));
  for (std::size_t i = 0; i < 6; ++i) EXPECT_EQ(pool.next(), pool[i % 2 * 2]);
  EXPECT_EQ(count_selections(pool, 100)[1], 0);
}

}  // namespace
}  // namespace tactus::test
