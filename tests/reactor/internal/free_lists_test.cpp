#include <gtest/gtest.h>

#include <array>
#include <cstddef>

#include <tactus/reactor/detail/free_lists.hpp>

namespace tactus::test {
namespace {

/// Size classes of 16 and 32 bytes, which count the bytes that they have allocated.
struct CountingClasses {
  static constexpr std::size_t class_count = 2;
  static inline std::size_t allocated_bytes = 0;

  static std::size_t get_size(std::size_t size_class) { return std::size_t{16} << size_class; }

  static void* allocate(std::size_t size) {
    allocated_bytes += size;
    return detail::HeapAllocation::allocate(size);
  }

  static void deallocate(void* memory, std::size_t size) noexcept {
    allocated_bytes -= size;
    detail::HeapAllocation::deallocate(memory, size);
  }
};

class FreeListsTest : public testing::Test {
 protected:
  void TearDown() override {
    lists.close();
    EXPECT_EQ(CountingClasses::allocated_bytes, 0U);
  }

  detail::FreeLists<CountingClasses> lists{64};
};

TEST_F(FreeListsTest, ReusesABlockOnlyForItsOwnSizeClass) {
  void* small = lists.allocate(0);
  lists.deallocate(small, 0);
  void* large = lists.allocate(1);
  EXPECT_EQ(lists.allocate(0), small);
  EXPECT_EQ(CountingClasses::allocated_bytes, 48U);
  lists.deallocate(small, 0);
  lists.deallocate(large, 1);
}

TEST_F(FreeListsTest, CachesUpToItsLimitInEveryCycle) {
  for (int cycle = 0; cycle < 2; ++cycle) {
    std::array<void*, 5> blocks{};
    for (void*& block : blocks) block = lists.allocate(1);
    for (void* block : blocks) lists.deallocate(block, 1);
    EXPECT_EQ(CountingClasses::allocated_bytes, 64U);
  }
}

TEST_F(FreeListsTest, StaysUsableAfterCloseButCachesNothing) {
  lists.close();
  lists.deallocate(lists.allocate(0), 0);
  EXPECT_EQ(CountingClasses::allocated_bytes, 0U);
}

}  // namespace
}  // namespace tactus::test
