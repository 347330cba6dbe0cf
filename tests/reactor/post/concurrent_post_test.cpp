#include <array>
#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include <tactus/reactor/cancellable_post.hpp>
#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/reactor_thread.hpp>

#include "support/reactor_test.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

/// Spins for up to 20 µs, so that repeated rounds cover every interleaving of a race.
void spin_randomly(std::minstd_rand& random) {
  const TimePoint end = std::chrono::steady_clock::now() + Duration{random() % 20'000};
  while (std::chrono::steady_clock::now() < end) continue;
}

class ConcurrentPostTest : public BackendTest {
 protected:
  [[nodiscard]] static ReactorOptions get_options() { return {.backend = GetParam()}; }

  std::minstd_rand random{1};
};
TEST_ON_BOTH_BACKENDS(ConcurrentPostTest);

TEST_P(ConcurrentPostTest, NoWakeUpIsLost) {
  const ReactorThread thread{get_options()};
  for (int round = 0; round < 5000; ++round) {
    spin_randomly(random);
    auto done = post_with_future(thread.remote(), [] {}, round % 3 == 0 ? Priority::urgent : Priority::normal);
    ASSERT_EQ(done.wait_for(20s), std::future_status::ready) << "round " << round;
  }
}

/// A capture whose move constructor blocks on a latch, in the move with the given index.
struct BlockingCapture {
  BlockingCapture(ThreadLatch& latch, int blocking_move_index)
      : latch{&latch}, blocking_move_index{blocking_move_index} {}
  BlockingCapture(BlockingCapture&& other) noexcept
      : latch{other.latch}, blocking_move_index{other.blocking_move_index - 1} {
    if (other.blocking_move_index == 0) latch->arrive_and_wait();
  }

  ThreadLatch* latch;
  int blocking_move_index;
};

/// The moves of a capture up to and including the one into the queue, which the sender makes under its lock.
constexpr int move_count = 3;

TEST_P(ConcurrentPostTest, AStalledSenderBlocksNeitherTheReactorNorOtherSenders) {
  for (int move_index = 0; move_index < move_count; ++move_index) {
    SCOPED_TRACE(move_index);
    ThreadLatch latch;
    std::atomic<int> run_count = 0;
    const ReactorThread thread{get_options()};
    const Remote& remote = thread.remote();
    const std::jthread stalled{
        [&] { remote.post([&run_count, capture = BlockingCapture{latch, move_index}] { ++run_count; }); }};
    ASSERT_TRUE(latch.wait_for_arrivals());
    for (int i = 0; i < 1000; ++i) remote.post([&run_count, i] { EXPECT_EQ(run_count++, i); });
    remote.post([&] { remote.post([&run_count] { ++run_count; }); });
    EXPECT_TRUE(wait_until([&] { return run_count == 1001; }));
    EXPECT_TRUE(wait_until([&] { return remote.load().awake == 0ns; })) << "the reactor does not sleep";
    latch.release();
    EXPECT_TRUE(wait_until([&] { return run_count == 1002; }));
  }
}

TEST_P(ConcurrentPostTest, AReactorIsDestroyedWithoutWaitingForAStalledSender) {
  for (int move_index = 0; move_index < move_count; ++move_index) {
    SCOPED_TRACE(move_index);
    ThreadLatch latch;
    LifetimeTracker tracker;
    auto thread = std::make_unique<ReactorThread>(get_options());
    const Remote remote = thread->remote();
    std::jthread stalled{
        [&] { remote.post([token = tracker.make_token(), capture = BlockingCapture{latch, move_index}] {}); }};
    ASSERT_TRUE(latch.wait_for_arrivals());
    thread.reset();
    EXPECT_FALSE(remote.is_alive());
    EXPECT_FALSE(remote.post([] {}));
    latch.release();
    stalled.join();
    EXPECT_TRUE(tracker.is_destroyed());
  }
}

TEST_P(ConcurrentPostTest, ReactorsAndThreadsThatContendKeepEachSendersOrder) {
  constexpr int post_count = 20'000;
  std::array<int, 4> run_counts{};
  {
    const ReactorThread target{get_options()};
    const auto send_posts = [&](int& run_count) {
      for (int i = 0; i < post_count; ++i) target.remote().post([&run_count, i] { ASSERT_EQ(run_count++, i); });
    };
    const std::array reactors{ReactorThread{get_options()}, ReactorThread{get_options()}};
    reactors[0].remote().post([&] { send_posts(run_counts[0]); });
    reactors[1].remote().post([&] { send_posts(run_counts[1]); });
    const std::jthread sender{send_posts, std::ref(run_counts[2])};
    send_posts(run_counts[3]);
  }
  for (const int run_count : run_counts) EXPECT_EQ(run_count, post_count);
}

TEST_P(ConcurrentPostTest, PostingDuringDestructionLeaksNothing) {
  const auto capture = std::make_shared<int>();
  for (int round = 0; round < 20; ++round) {
    const ReactorThread thread{get_options()};
    thread.remote().stop();
    EXPECT_TRUE(wait_until([&] {
      for (int i = 0; i < 50; ++i) thread.remote().post([capture] {});
      return !thread.remote().post([capture] {});
    }));
  }
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_P(ConcurrentPostTest, CancelReturnsWhetherItPreventedThePost) {
  constexpr std::size_t round_count = 5000;
  std::vector<bool> has_run(round_count);
  std::vector<bool> was_not_cancelled(round_count);
  {
    const ReactorThread thread{get_options()};
    for (std::size_t i = 0; i < round_count; ++i) {
      const CancellablePost post{thread.remote(), [&has_run, i] { has_run[i] = true; }};
      spin_randomly(random);
      was_not_cancelled[i] = !post.cancel();
    }
  }
  EXPECT_EQ(has_run, was_not_cancelled);
}

TEST_P(ConcurrentPostTest, CancelDoesNotWaitForARunningPostButWaitDoes) {
  ThreadLatch latch;
  bool is_finished = false;
  const ReactorThread thread{get_options()};
  const CancellablePost post{thread.remote(), [&] {
                               latch.arrive_and_wait();
                               std::this_thread::sleep_for(2ms);
                               is_finished = true;
                             }};
  ASSERT_TRUE(latch.wait_for_arrivals());
  EXPECT_FALSE(post.cancel());
  EXPECT_TRUE(post.running());
  latch.release();
  post.wait();
  EXPECT_TRUE(is_finished);
}

TEST_P(ConcurrentPostTest, AFutureHoldsAMoveOnlyResultButNotTheCaptures) {
  LifetimeTracker tracker;
  const ReactorThread thread{get_options()};
  auto future = post_with_future(thread.remote(), [token = tracker.make_token()] {
    return std::make_unique<std::thread::id>(std::this_thread::get_id());
  });
  ASSERT_TRUE(wait_until([&] { return tracker.is_destroyed(); }));
  EXPECT_EQ(*future.get(), tracker.get_destructor_thread());
}

}  // namespace
}  // namespace tactus::test
