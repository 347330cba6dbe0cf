#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include <tactus/timers/detail/timer_heap.hpp>

namespace tactus::detail {
namespace {

/// A heap and a sorted map, given the same operations.
class CheckedHeap {
 public:
  explicit CheckedHeap(std::size_t count) : nodes_(count) {}

  void schedule(std::size_t index, Duration deadline) {
    TimerNode& node = nodes_[index];
    if (node.is_pending() && deadline >= node.deadline) {
      model_.erase({node.deadline, node.sequence});
      heap.postpone(node, deadline);
      is_earliest_exact_ = false;
    } else {
      cancel(index);
      heap.reserve_slot();
      node.flags.is_postponed = false;
      heap.insert(node, deadline);
    }
    model_[{node.deadline, node.sequence}] = &node;
  }

  void cancel(std::size_t index) {
    TimerNode& node = nodes_[index];
    if (!node.is_pending()) return;
    model_.erase({node.deadline, node.sequence});
    heap.erase(node);
    is_earliest_exact_ = false;
  }

  /// Expires up to `budget` nodes, calling `callback` after each. Returns how many.
  template <class Function>
  std::size_t expire(Duration now, std::size_t budget, std::ptrdiff_t work_budget, Function callback) {
    TimerHeap::ExpiryPass pass{now, heap.get_next_sequence(), work_budget};
    std::size_t fired_count = 0;
    for (; fired_count < budget; ++fired_count) {
      const TimerNode* node = heap.pop_due(pass);
      if (node == nullptr && pass.work_budget <= 0) break;
      const auto first = std::find_if(model_.begin(), model_.end(), [&](const auto& entry) {
        return entry.first.second < pass.sequence_limit || entry.first.first > now;
      });
      EXPECT_EQ(node, first == model_.end() || first->first.first > now ? nullptr : first->second);
      if (node == nullptr) break;
      model_.erase({node->deadline, node->sequence});
      callback();
    }
    heap.end_pass();
    return fired_count;
  }

  void check_state() {
    ASSERT_EQ(heap.size(), model_.size());
    const Duration earliest = model_.empty() ? Duration::max() : model_.begin()->first.first;
    ASSERT_LE(heap.get_earliest_deadline(), earliest);
    if (is_earliest_exact_) {
      ASSERT_EQ(heap.get_earliest_deadline(), earliest);
    }
  }

  void check_invariants() const {
    const auto result = heap.check_invariants();
    ASSERT_TRUE(result) << result.error();
  }

  TimerHeap heap;

 private:
  std::vector<TimerNode> nodes_;
  std::map<std::pair<Duration, std::uint64_t>, TimerNode*> model_;
  bool is_earliest_exact_ = true;
};

TEST(TimerHeapTest, MatchesASortedModelUnderRandomOperations) {
  for (unsigned seed = 0; seed < 36 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random{seed};
    const std::size_t count = std::size_t{5} << (seed % 4 * 3);
    const std::uint64_t spread = std::uint64_t{4} << (seed % 3 * 10);  // The narrowest makes many ties.
    CheckedHeap checked{count};
    Duration now{};

    const auto change_random_node = [&] {
      const std::size_t index = random() % count;
      if (random() % 4 == 0) return checked.cancel(index);
      const Duration delay{random() % 50 == 0 ? random() % (spread << 20U) : random() % spread};
      checked.schedule(index, now + delay - Duration{spread / 4});
    };
    for (int step = 0; step < 150 && !HasFailure(); ++step) {
      for (std::uint64_t changes = random() % (random() % 8 == 0 ? 1000 : 20); changes > 0; --changes)
        change_random_node();
      now += Duration{random() % (spread / 16 + 2)};
      checked.expire(now, 1 + random() % 300, static_cast<std::ptrdiff_t>(1 + random() % 2000), [&] {
        if (random() % 3 == 0) change_random_node();
        if (random() % 64 == 0) checked.check_invariants();  // In mid-pass, when runs may be deferred.
      });
      if (random() % 8 == 0) checked.heap.compact();
      checked.check_state();
      checked.check_invariants();
    }
    while (checked.heap.size() > 0 && !HasFailure()) checked.expire(Duration::max(), 1000, 1000, [] {});
    checked.check_state();
  }
}

TEST(TimerHeapTest, TheInvariantCheckDetectsANodeThatWasChangedDirectly) {
  TimerHeap heap;
  TimerNode node;
  heap.reserve_slot();
  heap.insert(node, 2s);
  EXPECT_TRUE(heap.check_invariants());
  node.deadline = 1s;
  EXPECT_FALSE(heap.check_invariants());
  node.deadline = 2s;
  ++node.slot_index;
  EXPECT_FALSE(heap.check_invariants());
}

TEST(TimerHeapTest, KnowsTheEarliestDeadlineExactlyIfNothingWasCancelledOrPostponed) {
  std::mt19937_64 random{1};
  CheckedHeap checked{5000};
  for (std::size_t index = 0; index < 5000 && !HasFailure(); ++index) {
    const Duration now{index * 10};
    checked.schedule(index, now + Duration{random() % 30'000});
    if (index % 7 == 0) checked.expire(now, 1000, 100'000, [] {});
    checked.check_state();
  }
}

TEST(TimerHeapTest, KeepsItsOrderWhenAThirdOfManyTiesAreCancelled) {
  constexpr std::size_t count = 100'000;
  std::mt19937_64 random{2};
  CheckedHeap checked{count};
  for (std::size_t index = 0; index < count; ++index) checked.schedule(index, Duration{random() % 1000});
  for (std::size_t index = 0; index < count; ++index) {
    if (random() % 3 == 0) checked.cancel(index);
  }
  const std::size_t remaining_count = checked.heap.size();
  EXPECT_EQ(checked.expire(1us, count, 10 * count, [] {}), remaining_count);
}

TEST(TimerHeapTest, DoesNotGrowWhileFewOfManyNodesSurvive) {
  constexpr std::size_t count = 200'000;
  CheckedHeap checked{count};
  for (std::size_t index = 0; index < count; ++index) {
    checked.schedule(index, 1h);
    if (index % 200 != 0) checked.cancel(index);
  }
  EXPECT_LE(checked.heap.capacity(), 4 * checked.heap.size() + 1024);
  checked.check_invariants();
}

TEST(TimerHeapTest, CompactingFreesBlocksAfterAMassCancel) {
  constexpr std::size_t count = 100'000;
  CheckedHeap checked{count};
  for (std::size_t index = 0; index < count; ++index) checked.schedule(index, Duration{count - index});
  for (std::size_t index = 0; index < count; ++index) {
    if (index % 200 != 0) checked.cancel(index);
  }
  checked.heap.compact();
  checked.check_invariants();
  EXPECT_LT(checked.heap.capacity(), count / 7);
  EXPECT_EQ(checked.expire(1h, count, count, [] {}), count / 200);
}

}  // namespace
}  // namespace tactus::detail
