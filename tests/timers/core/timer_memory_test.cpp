#include <array>
#include <cstddef>
#include <new>
#include <vector>

#include "support/allocations.hpp"
#include "support/process_state.hpp"
#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class TimerMemoryTest : public GroupFixture {
 protected:
  /// Counts the allocations of 4,000 `start_one` calls and their expiries, after an equal warm-up.
  std::size_t count_steady_state_allocations(const std::function<Timer()>& start_one) {
    std::vector<Timer> held(500);
    const auto churn = [&] {
      for (int round = 0; round < 8; ++round) {
        for (Timer& timer : held) timer = start_one();
        for (std::size_t i = 0; i < held.size(); i += 3) held[i].restart(i % 2 == 0 ? 1ms : 1500ms);
        clock.advance(2s);
      }
    };
    churn();
    const int runs_before = run_count;
    const AllocationCounter counter;
    churn();
    const std::size_t count = counter.get_count();
    EXPECT_GE(run_count - runs_before, 4000);
    return count;
  }

  /// Runs `scenario` with its first allocation failing, then its second, until it returns that none failed.
  static void run_with_each_allocation_failing(const std::function<bool(std::size_t)>& scenario) {
    std::size_t failing_index = 1;
    for (; !HasFailure(); ++failing_index) {
      SCOPED_TRACE("allocation " + std::to_string(failing_index));
      if (!scenario(failing_index)) break;
    }
    EXPECT_GT(failing_index, 1U);
  }

  static constexpr std::ptrdiff_t kibibyte = 1024;

  int run_count = 0;
};
TEST_ON_BOTH_BACKENDS(TimerMemoryTest);

TEST_P(TimerMemoryTest, OneShotTimersAllocateNothingInTheSteadyState) {
  EXPECT_EQ(count_steady_state_allocations([&] { return timers.after(1s, [this] { ++run_count; }); }), 0U);
}

TEST_P(TimerMemoryTest, DetachedTimersAllocateNothingInTheSteadyState) {
  const auto start_one = [&] {
    timers.after(1s, [this] { ++run_count; }).detach();
    return Timer{};
  };
  EXPECT_EQ(count_steady_state_allocations(start_one), 0U);
}

TEST_P(TimerMemoryTest, RepeatingTimersAllocateNothingInTheSteadyState) {
  EXPECT_EQ(count_steady_state_allocations([&] { return timers.every(1s, [this] { ++run_count; }); }), 0U);
  EXPECT_EQ(
      count_steady_state_allocations([&] { return timers.repeat(1s, [this] { return ++run_count % 2 * 1s + 1s; }); }),
      0U);
}

TEST_P(TimerMemoryTest, CapturesOfUpTo200BytesAllocateNothingInTheSteadyState) {
  const auto medium = [this, bytes = std::array<char, 100>{1}] { run_count += bytes[0]; };
  const auto large = [this, bytes = std::array<char, 192>{1}] { run_count += bytes[0]; };
  const auto huge = [this, bytes = std::array<char, 1000>{1}] { run_count += bytes[0]; };
  EXPECT_EQ(count_steady_state_allocations([&] { return timers.after(1s, medium); }), 0U);
  EXPECT_EQ(count_steady_state_allocations([&] { return timers.every(1s, large); }), 0U);
  EXPECT_EQ(count_steady_state_allocations([&] { return timers.after(1s, huge); }), 4000U);
}

TEST_P(TimerMemoryTest, CancelledTimersHoldNoMemory) {
  const CaptureCounter captures;
  const Timer top = timers.after(1s, log_expiry());
  const AllocationCounter counter;
  for (int i = 0; i < 200'000; ++i) {
    const Timer cancelled = timers.after(
        1h, [capture = captures.make_capture(), bytes = std::array<char, kibibyte>{}] { return bytes[0]; });
  }
  EXPECT_LT(counter.get_live_bytes(), 64 * kibibyte);
  EXPECT_EQ(captures.get_count(), 0);
  EXPECT_EQ(timers.size(), 1U);
}

TEST_P(TimerMemoryTest, ABurstOfDetachedTimersFreesItsMemory) {
  const AllocationCounter counter;
  for (int i = 0; i < 100'000; ++i) timers.after(1s, [] {}).detach();
  EXPECT_GT(counter.get_live_bytes(), 6000 * kibibyte);
  clock.advance(1s);
  EXPECT_LT(counter.get_live_bytes(), 2500 * kibibyte);
}

TEST_P(TimerMemoryTest, AGroupWhoseConstructorFailsLeaksNothing) {
  const std::size_t descriptors = count_open_descriptors();
  run_with_each_allocation_failing([&](std::size_t failing_index) {
    bool threw = false;
    try {
      const FailingAllocation failing{failing_index};
      const TimerGroup group{reactor, {.measure_lateness = true}};
    } catch (const std::bad_alloc&) {
      threw = true;
    }
    clock.advance(1s);
    EXPECT_EQ(count_open_descriptors(), descriptors);
    return threw;
  });
}

TEST_P(TimerMemoryTest, AStartRestartOrDetachThatFailsChangesNothing) {
  run_with_each_allocation_failing([&](std::size_t failing_index) {
    const CaptureCounter captures;
    TimerGroup group{reactor};
    std::vector<Timer> held(600);
    std::array<int, 3> expected{};  // By the second in which they are due.
    bool failed = false;
    {
      const FailingAllocation failing{failing_index};
      for (std::size_t i = 0; i < held.size(); ++i) {
        std::size_t second = 0;
        try {
          held[i] = i % 100 == 0 ? group.after(2s, [this, capture = captures.make_capture()] { ++run_count; })
                                 : group.after(2s, [this] { ++run_count; });
          second = 2;
          if (i % 3 == 0) {
            held[i].restart(1s);
            second = 1;
          }
          if (i % 150 == 0) held[i].detach();
        } catch (const std::bad_alloc&) {
          failed = true;
        }
        ++expected.at(second);
      }
    }
    for (const std::size_t second : {1, 2}) {
      run_count = 0;
      clock.advance(1s);
      EXPECT_EQ(run_count, expected.at(second));
    }
    held.clear();
    EXPECT_EQ(captures.get_count(), 0);
    return failed;
  });
}

TEST_P(TimerMemoryTest, AFailureDuringExpiryLosesNoTimerAndNoTick) {
  reactor.on_error(
      [](const std::exception_ptr& error) { EXPECT_THROW(std::rethrow_exception(error), std::bad_alloc); });
  run_with_each_allocation_failing([&](std::size_t failing_index) {
    TimerGroup group{reactor};
    std::vector<Timer> held;
    for (int i = 0; i < 200; ++i) {
      held.push_back(group.every(1s, [] {}));
      held.push_back(group.repeat(1s, [] { return 1s; }));
      held.push_back(group.after(1s, [] {}));
      held.back().restart(2s);
    }
    const FailingAllocation failing{failing_index};
    clock.advance(3s);
    const bool failed = failing.has_failed();
    EXPECT_EQ(group.stats().fired, 200U * (3 + 3 + 1));
    EXPECT_EQ(group.size(), 400U);
    return failed;
  });
}

TEST_P(TimerMemoryTest, CancellingAndDestroyingNeverAllocate) {
  std::vector<Timer> held(3000);
  for (Timer& timer : held) timer = timers.every(1s, [] {});
  for (std::size_t i = 0; i < 1000; ++i) held[i].detach();
  const AllocationCounter counter;
  held.resize(2000);
  timers.cancel_all();
  held.clear();
  EXPECT_EQ(counter.get_count(), 0U);
}

}  // namespace
}  // namespace tactus::test
