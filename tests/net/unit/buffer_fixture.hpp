#pragma once

#include <gtest/gtest.h>

#include "buffer/memory_account.hpp"

namespace tactus::detail {

/// An account that must be back at zero when the test ends.
class BufferFixture : public testing::Test {
 protected:
  ~BufferFixture() override { EXPECT_EQ(usage.get(), 0U); }

  BufferPool pool;
  SingleWriterCounter usage;
  MemoryAccount account{pool, usage};
};

}  // namespace tactus::detail
