#include <array>
#include <cstddef>
#include <memory>

#include <tactus/timers/interval.hpp>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class IntervalLifetimeTest : public GroupFixture {};
TEST_ON_BOTH_BACKENDS(IntervalLifetimeTest);

TEST_P(IntervalLifetimeTest, AWaitDoesNotAccessAnIntervalThatWasDestroyed) {
  alignas(Interval) std::array<std::byte, sizeof(Interval)> storage{};
  Interval* interval = std::construct_at(reinterpret_cast<Interval*>(storage.data()), timers, 1s);
  TaskHandle task = spawn(reactor, [&]() -> Task<> { co_await interval->next(); });
  reactor.poll();
  const auto bytes_during_wait = storage;
  std::destroy_at(interval);
  storage = bytes_during_wait;  // So that a write by the wait's destructor is visible without a sanitizer.
  clock.advance(2s);
  EXPECT_TRUE(task.cancel());
  EXPECT_EQ(storage, bytes_during_wait);
}

}  // namespace
}  // namespace tactus::test
