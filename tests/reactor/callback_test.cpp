#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include <tactus/reactor/callback.hpp>

namespace tactus::test {
namespace {

/// Counts its instances, and returns false if it was relocated by memcpy.
template <std::size_t Padding>
class TrackedCallable {
 public:
  explicit TrackedCallable(int& instance_count) noexcept : instance_count_{instance_count} { ++instance_count_; }
  TrackedCallable(TrackedCallable&& other) noexcept : TrackedCallable{other.instance_count_} {}
  ~TrackedCallable() { --instance_count_; }
  bool operator()() const { return self_[0] == this; }

 private:
  int& instance_count_;
  std::array<const TrackedCallable*, 1 + Padding> self_{this};
};

template <class Callable>
void expect_one_owner() {
  int instance_count = 0;
  {
    Callback<bool()> first{Callable{instance_count}};
    Callback<bool()> second{std::move(first)};
    EXPECT_FALSE(first);  // NOLINT(bugprone-use-after-move)
    EXPECT_TRUE(second());
    first = Callable{instance_count};
    EXPECT_EQ(instance_count, 2);
    first = std::move(second);
    EXPECT_TRUE(first());
    EXPECT_EQ(instance_count, 1);
  }
  EXPECT_EQ(instance_count, 0);
}

TEST(CallbackTest, MovesAndDestroysASmallCallableStoredInline) {
  static_assert(Callback<bool()>::fits<TrackedCallable<0>>);
  expect_one_owner<TrackedCallable<0>>();
}

TEST(CallbackTest, MovesAndDestroysALargeCallable) {
  static_assert(!Callback<bool()>::fits<TrackedCallable<8>>);
  expect_one_owner<TrackedCallable<8>>();
}

TEST(CallbackTest, PassesMoveOnlyValuesAndKeepsItsState) {
  using Number = std::unique_ptr<int>;
  const Callback<Number(Number)> add{[sum = std::make_unique<int>()](Number number) {
    *number = *sum += *number;
    return number;
  }};
  EXPECT_EQ(*add(std::make_unique<int>(2)), 2);
  EXPECT_EQ(*add(std::make_unique<int>(3)), 5);
  EXPECT_FALSE(Callback<void()>{});
}

TEST(CallbackTest, AlignsAnOverAlignedCapture) {
  struct alignas(128) Aligned {
    std::uintptr_t operator()() const { return reinterpret_cast<std::uintptr_t>(this); }
  };
  EXPECT_EQ(Callback<std::uintptr_t()>{Aligned{}}() % 128, 0U);
}

TEST(CallbackTest, MayBeAssignedFromACallbackThatItOwns) {
  auto inner = std::make_unique<Callback<int()>>([] { return 2; });
  Callback<int()>& owned = *inner;
  Callback<int()> outer{[inner = std::move(inner)] { return 1; }};
  outer = std::move(owned);
  EXPECT_EQ(outer(), 2);
}

TEST(CallbackTest, IsEmptyIfConstructedFromANullCallable) {
  void (*const null_pointer)() = nullptr;
  EXPECT_FALSE(Callback<void()>{nullptr});
  EXPECT_FALSE(Callback<void()>{null_pointer});
  EXPECT_FALSE(Callback<void()>{std::function<void()>{}});
  EXPECT_FALSE(Callback<void()>{Callback<int()>{}});
  EXPECT_TRUE(Callback<void()>{std::function<void()>{[] {}}});
  EXPECT_THROW(Callback<void()>{}(), std::bad_function_call);
}

}  // namespace
}  // namespace tactus::test
