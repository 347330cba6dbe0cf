#include "callback_slot.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>

#include "support/threads.hpp"

namespace tactus::test {
namespace {

using IntSlot = detail::CallbackSlot<int(int)>;

TEST(CallbackSlotTest, KeepsItsCallbackAcrossCallsAndExceptions) {
  IntSlot slot{[sum = 0](int value) mutable { return value < 0 ? throw std::range_error{"negative"} : sum += value; }};
  EXPECT_EQ(slot(2), 2);
  EXPECT_THROW(slot(-1), std::range_error);
  EXPECT_EQ(slot(3), 5);
}

TEST(CallbackSlotTest, ACallbackThatReplacesItselfKeepsItsCapturesUntilItReturns) {
  LifetimeTracker tracker;
  IntSlot slot;
  slot = [&slot, token = tracker.make_token()](int) {
    slot = [](int) { return 2; };
    EXPECT_FALSE(token->is_destroyed());
    return 1;
  };
  EXPECT_EQ(slot(0), 1);
  EXPECT_TRUE(tracker.is_destroyed());
  EXPECT_EQ(slot(0), 2);
}

TEST(CallbackSlotTest, ACallbackMayClearTheSlot) {
  IntSlot slot;
  slot = [&slot](int value) {
    EXPECT_TRUE(slot);
    slot = IntSlot::Function{};
    return value;
  };
  EXPECT_EQ(slot(1), 1);
  EXPECT_FALSE(slot);
}

TEST(CallbackSlotTest, ACallbackMayDestroyTheSlot) {
  LifetimeTracker tracker;
  auto slot = std::make_unique<IntSlot>();
  *slot = [&slot, token = tracker.make_token()](int value) {
    slot.reset();
    EXPECT_FALSE(token->is_destroyed());
    return value;
  };
  EXPECT_EQ((*slot)(1), 1);
  EXPECT_TRUE(tracker.is_destroyed());
}

TEST(CallbackSlotTest, ANestedCallRunsTheSameCallback) {
  IntSlot slot;
  slot = [&slot](int value) { return value == 0 ? 1 : value * slot(value - 1); };
  EXPECT_EQ(slot(4), 24);
  EXPECT_EQ(slot(3), 6);
}

}  // namespace
}  // namespace tactus::test
