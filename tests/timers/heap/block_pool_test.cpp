#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include <tactus/timers/detail/block_pool.hpp>

namespace tactus::detail {
namespace {

/// A pool with one full, closed block, and an empty open one.
class BlockPoolTest : public testing::Test {
 protected:
  static constexpr std::uint32_t block_size = BlockPool::block_size;

  BlockPoolTest() {
    pool.open_block();
    fill_and_open_next();
  }

  void fill_and_open_next() {
    for (TimerNode& node : nodes.emplace_back(block_size)) pool.append(node);
    pool.open_block();
  }

  void clear_slots(std::uint32_t first, std::uint32_t end) {
    for (std::uint32_t slot_index = first; slot_index < end; ++slot_index) pool.clear_slot(slot_index);
  }

  std::vector<std::vector<TimerNode>> nodes;
  BlockPool pool;
};

TEST_F(BlockPoolTest, ABlockIsSparseAtAQuarterFullAndFreedWhenEmpty) {
  constexpr std::uint32_t three_quarters = block_size / 4 * 3;
  clear_slots(0, three_quarters - 1);
  EXPECT_EQ(pool.find_sparse_block(), std::nullopt);
  pool.clear_slot(three_quarters - 1);
  EXPECT_EQ(pool.find_sparse_block(), 0U);
  EXPECT_EQ(pool.get_capacity(), 2 * block_size);
  clear_slots(three_quarters, block_size);
  EXPECT_EQ(pool.find_sparse_block(), std::nullopt);
  EXPECT_EQ(pool.get_capacity(), block_size);
  EXPECT_TRUE(pool.check_invariants({}));
}

TEST_F(BlockPoolTest, AFreedBlockIsReusedOnlyAfterItsLastReference) {
  pool.add_reference(7);
  clear_slots(0, block_size);
  fill_and_open_next();
  EXPECT_FALSE(pool.is_allocated(7));
  EXPECT_EQ(pool.get_stale_reference_count(), 1U);
  EXPECT_TRUE(pool.check_invariants(std::array{std::uint32_t{7}}));
  EXPECT_FALSE(pool.check_invariants({}));

  pool.remove_reference(7);
  fill_and_open_next();
  EXPECT_EQ(pool.get_next_slot_index(), 0U);
  EXPECT_TRUE(pool.check_invariants({}));
}

}  // namespace
}  // namespace tactus::detail
