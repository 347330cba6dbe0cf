#include <future>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tactus/reactor/cancellable_post.hpp>
#include <tactus/reactor/future_post.hpp>

#include "support/allocations.hpp"
#include "support/reactor_test.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class RemoteTest : public ReactorTest {
 protected:
  auto make_logger(char letter) {
    return [this, letter] { log += letter; };
  }

  Remote remote = reactor.remote();
  std::string log;
};
TEST_ON_BOTH_BACKENDS(RemoteTest);

TEST_P(RemoteTest, PostsFromEachThreadRunInOrderOnTheReactorsThread) {
  constexpr int post_count = 5000;
  const auto reactor_thread = std::this_thread::get_id();
  std::vector<std::vector<int>> received(3);
  std::size_t finished_count = 0;
  std::vector<std::jthread> senders;
  senders.reserve(received.size());
  for (std::vector<int>& numbers : received) {
    senders.emplace_back([&, copy = remote] {
      for (int i = 0; i < post_count; ++i) copy.post([&numbers, i] { numbers.push_back(i); });
      copy.post([&](Reactor& argument) {
        EXPECT_EQ(&argument, &reactor);
        EXPECT_EQ(std::this_thread::get_id(), reactor_thread);
        if (++finished_count == received.size()) argument.stop();
      });
    });
  }
  reactor.run();
  std::vector<int> expected(post_count);
  std::iota(expected.begin(), expected.end(), 0);
  for (const std::vector<int>& numbers : received) EXPECT_EQ(numbers, expected);
}

TEST_P(RemoteTest, UrgentPostsOvertakeABacklogAndKeepTheirOwnOrder) {
  Reactor limited{{.backend = GetParam(), .budgets = {.posts = 3}}};
  for (const char letter : std::string{"abcdef"}) limited.remote().post(make_logger(letter));
  limited.poll();
  limited.remote().post(make_logger('X'), Priority::urgent);
  limited.remote().post(make_logger('Y'), Priority::urgent);
  limited.poll();
  limited.poll();
  EXPECT_EQ(log, "abcXYdef");
}

TEST_P(RemoteTest, UrgentPostsDoNotStarveNormalPosts) {
  Reactor limited{{.backend = GetParam(), .budgets = {.posts = 2}}};
  limited.remote().post(make_logger('a'));
  for (int iteration = 0; iteration < 3; ++iteration) {
    for (int i = 0; i < 2; ++i) limited.remote().post(make_logger('U'), Priority::urgent);
    limited.poll();
  }
  EXPECT_EQ(log.substr(0, 4), "UUaU");
}

TEST_P(RemoteTest, AStopRequestedBeforeRunCountsOnce) {
  std::jthread{[this] { remote.stop(); }}.join();
  reactor.run();
  remote.post([this] { remote.post([this] { make_logger('a')(), remote.stop(); }); });
  reactor.run();
  EXPECT_EQ(log, "a");
}

TEST_P(RemoteTest, AStopWakesASleepingReactor) {
  const std::jthread stopper{[this] {
    EXPECT_TRUE(wait_until([this] { return remote.load().turns > 0 && remote.load().awake == 0ns; }));
    remote.stop();
  }};
  remote.post([] {});
  reactor.run();
}

TEST_P(RemoteTest, ADestroyedReactorDiscardsQueuedPostsAndRejectsLaterOnes) {
  LifetimeTracker tracker;
  Remote stale_remote;
  EXPECT_FALSE(stale_remote.post(make_logger('a')));
  {
    const Reactor temporary{{.backend = GetParam()}};
    stale_remote = temporary.remote();
    EXPECT_TRUE(stale_remote == temporary.remote() && stale_remote != remote);
    EXPECT_TRUE(stale_remote.post([this, token = tracker.make_token()] { log += 'b'; }));
  }
  EXPECT_TRUE(tracker.is_destroyed());
  EXPECT_FALSE(stale_remote.post(make_logger('c')));
  stale_remote.stop();
  EXPECT_EQ(stale_remote.load().queued_posts, 0U);
  EXPECT_EQ(log, "");
}

TEST_P(RemoteTest, APolledReactorFreesTheMemoryOfABurst) {
  constexpr int count = 200'000;
  const AllocationCounter memory;
  int run_count = 0;
  for (int i = 0; i < count; ++i) reactor.remote().post([&run_count] { ++run_count; });
  const std::ptrdiff_t peak = memory.get_live_bytes();
  ASSERT_TRUE(poll_until([&] { return run_count == count; }));
  reactor.poll();
  EXPECT_LT(memory.get_live_bytes(), peak / 10);
}

TEST_P(RemoteTest, LoadCountsIterationsPostsAndTimeAwakeButNotTimeOutside) {
  Load inside;
  remote.post([&] {
    std::this_thread::sleep_for(5ms);
    inside = remote.load();
  });
  remote.post([] {});
  EXPECT_EQ(remote.load().queued_posts, 2U);
  reactor.stop();
  reactor.run();
  EXPECT_EQ(inside.queued_posts, 1U);
  EXPECT_GE(inside.awake, 5ms);
  EXPECT_GE(inside.busy, 5ms);

  const Load after = remote.load();
  EXPECT_EQ(after.turns, 1U);
  EXPECT_EQ(after.queued_posts, 0U);
  EXPECT_EQ(after.awake, 0ns);
  EXPECT_GE(after.busy, inside.busy);
  std::this_thread::sleep_for(1ms);
  EXPECT_EQ(remote.load().busy, after.busy);
}

TEST_P(RemoteTest, ACancelledPostDoesNotRunAndARunOneCannotBeCancelled) {
  const CancellablePost cancelled{remote, make_logger('a')};
  const CancellablePost kept{remote, make_logger('b')};
  const CancellablePost urgent{remote, [this](Reactor&) { log += 'c'; }, Priority::urgent};
  EXPECT_TRUE(cancelled.cancel());
  EXPECT_FALSE(cancelled.cancel());
  EXPECT_TRUE(kept.pending());
  reactor.poll();
  EXPECT_EQ(log, "cb");
  EXPECT_FALSE(kept.pending());
  EXPECT_FALSE(kept.cancel());
}

TEST_P(RemoteTest, DestroyingOrReplacingACancellablePostCancelsUnlessItIsDetached) {
  static_cast<void>(CancellablePost{remote, make_logger('a')});
  CancellablePost post{remote, make_logger('b')};
  post = {remote, make_logger('c')};
  CancellablePost{remote, make_logger('d')}.detach();
  reactor.poll();
  EXPECT_EQ(log, "cd");
}

TEST_P(RemoteTest, FuturesAndCancellablePostsReportADestroyedReactor) {
  std::optional<Reactor> temporary{ReactorOptions{.backend = GetParam()}};
  const Remote stale_remote = temporary->remote();
  const CancellablePost dropped{stale_remote, make_logger('a')};
  auto future = post_with_future(stale_remote, make_logger('b'));
  temporary.reset();
  EXPECT_FALSE(dropped.cancel());
  EXPECT_FALSE((CancellablePost{stale_remote, make_logger('c')}.pending()));
  EXPECT_THROW(future.get(), std::future_error);
  EXPECT_THROW(post_with_future(stale_remote, make_logger('d')).get(), std::future_error);
}

TEST_P(RemoteTest, AnExceptionGoesToTheFutureIfThereIsOneAndElseToTheErrorHandler) {
  auto future = post_with_future(remote, []() -> int { throw std::range_error{"future"}; });
  const CancellablePost post{remote, [] { throw std::range_error{"post"}; }};
  reactor.poll();
  EXPECT_THROW(future.get(), std::range_error);
  EXPECT_EQ(take_errors(), std::vector<std::string>{"post"});
  EXPECT_FALSE(post.running());
}

}  // namespace
}  // namespace tactus::test
