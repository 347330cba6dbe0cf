#include "dns/combining_lock.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <thread>
#include <vector>

namespace tactus::test {
namespace {

TEST(CombiningLockTest, SubmitDoesNotWaitForTheHolderWhichProcessesTheItemsInOrder) {
  std::vector<int> processed;
  detail::CombiningLock<int> lock{[&](int item) { processed.push_back(item); }};
  lock.submit(1);
  lock.lock();
  std::jthread{[&] {
    lock.submit(2);
    lock.submit(3);
  }}.join();
  EXPECT_EQ(processed, std::vector{1});
  lock.unlock();
  EXPECT_EQ(processed, (std::vector{1, 2, 3}));
}

TEST(CombiningLockTest, LosesNoItemUnderContention) {
  constexpr int item_count = 20'000;
  int sum = 0;
  detail::CombiningLock<int> lock{[&](int item) { sum += item; }};
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      for (int i = 0; i < item_count; ++i) {
        lock.submit(1);
        const std::lock_guard guard{lock};
        ++sum;
      }
    }};
  }
  threads.clear();
  EXPECT_EQ(sum, 3 * 2 * item_count);
}

}  // namespace
}  // namespace tactus::test
