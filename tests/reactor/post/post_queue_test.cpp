#include "post/post_queue.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <vector>

#include <tactus/reactor/reactor.hpp>

namespace tactus::test {
namespace {

TEST(PostQueueTest, PostsKeepTheirOrderAcrossTheBlockQueueAndTheOverflowQueue) {
  constexpr int post_count = 5000;
  Reactor reactor;
  detail::PostQueue queue;
  std::vector<int> order;
  std::minstd_rand random{1};
  const auto run_posts = [&](std::size_t max_count) {
    queue.collect();
    for (; max_count > 0 && queue.has_collected(); --max_count) {
      queue.consume_next([&](const detail::Post& post, const detail::WorkToken&) { post(reactor); });
    }
  };
  for (int i = 0; i < post_count; ++i) {
    detail::Post post{[&order, i](Reactor&) { order.push_back(i); }};
    if (random() % 3 == 0) {
      ASSERT_TRUE(queue.try_push_overflow(std::move(post), {}));
    } else {
      queue.push(std::move(post), {});
    }
    if (random() % 10 == 0) run_posts(random() % 20);
    ASSERT_EQ(queue.size(), i + 1 - order.size());
  }
  run_posts(post_count);
  std::vector<int> expected(post_count);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(order, expected);
  EXPECT_TRUE(queue.empty());
}

}  // namespace
}  // namespace tactus::test
