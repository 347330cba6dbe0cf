#include "timer_load/timer_oracle.hpp"

#include "support/reactor_test.hpp"
#include "timer_load/timer_load.hpp"
#include "violation_counts.hpp"

namespace tactus::stress {
namespace {

constexpr TimePoint to_time_point(Duration since_start) { return TimePoint{1h + since_start}; }

/// Even slots are in one group, and odd ones in another.
class TimerOracleTest : public testing::Test {
 protected:
  TimerOracleTest() { oracle.set_measurement_start(to_time_point(0ms)); }

  void start_timer(std::uint32_t slot, Duration deadline) {
    oracle.record_start({slot, 0}, {to_time_point(deadline), to_time_point(deadline)});
  }
  void fire_timer(std::uint32_t slot, Duration now) { oracle.record_fire({slot, 0}, to_time_point(now)); }
  void cancel_timer(std::uint32_t slot, bool was_pending, Duration now = 0ms) {
    oracle.record_cancel(slot, was_pending, oracle.take_snapshot(slot, to_time_point(now)));
  }
  bool deliver_tick(std::uint64_t index, std::uint64_t missed, Duration now) {
    return oracle.record_tick({0, 0}, to_time_point(now), {.scheduled = {}, .index = index, .missed = missed},
                              {10ms, 10ms, 5});
  }
  [[nodiscard]] ViolationCounts get_violations() const { return count_violations(oracle.get_counters()); }

  TimerOracle oracle{8, 2};
};

TEST_F(TimerOracleTest, AccountsForEveryStart) {
  start_timer(0, 5ms);
  start_timer(1, 5ms);
  cancel_timer(1, true);
  oracle.record_restart(1, {to_time_point(9ms), to_time_point(9ms)});
  fire_timer(0, 5ms);
  fire_timer(1, 12ms);
  cancel_timer(0, false);
  EXPECT_EQ(get_violations(), ViolationCounts{});
  EXPECT_EQ(oracle.get_counters().started, 3);
  EXPECT_EQ(oracle.get_counters().fired, 2);
  EXPECT_EQ(oracle.get_counters().cancelled, 1);
  EXPECT_EQ(oracle.get_lateness().max(), 3ms);
}

TEST_F(TimerOracleTest, CatchesATimerOneNanosecondEarly) {
  start_timer(0, 5ms);
  fire_timer(0, 5ms - 1ns);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"early", 1}}));
}

TEST_F(TimerOracleTest, AnEarlyTimerDoesNotMakeOthersOutOfOrder) {
  start_timer(0, 5ms);
  start_timer(2, 9ms);
  fire_timer(2, 1ms);
  fire_timer(0, 5ms);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"early", 1}}));
}

TEST_F(TimerOracleTest, CatchesADuplicateEvenAfterItsSlotIsReused) {
  start_timer(0, 5ms);
  fire_timer(0, 5ms);
  fire_timer(0, 6ms);
  oracle.record_start({0, 1}, {to_time_point(7ms), to_time_point(7ms)});
  fire_timer(0, 8ms);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"duplicated", 2}}));
}

TEST_F(TimerOracleTest, CatchesAFireAfterCancelEvenAfterItsSlotIsReused) {
  start_timer(0, 5ms);
  cancel_timer(0, true);
  fire_timer(0, 5ms);
  oracle.record_start({0, 1}, {to_time_point(7ms), to_time_point(7ms)});
  fire_timer(0, 8ms);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"fired_after_cancel", 2}}));
}

TEST_F(TimerOracleTest, CatchesASuccessfulCancelOfAFiredTimer) {
  start_timer(0, 5ms);
  fire_timer(0, 5ms);
  cancel_timer(0, true);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"fired_after_cancel", 1}}));
}

TEST_F(TimerOracleTest, CatchesDeadlinesOutOfOrder) {
  start_timer(0, 5ms + 1ns);
  start_timer(2, 5ms);
  fire_timer(0, 9ms);
  fire_timer(2, 9ms);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"out_of_order", 1}}));
}

TEST_F(TimerOracleTest, CatchesEqualDeadlinesOutOfStartOrder) {
  start_timer(0, 5ms);
  start_timer(2, 5ms);
  fire_timer(2, 5ms);
  fire_timer(0, 5ms);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"out_of_order", 1}}));
}

TEST_F(TimerOracleTest, RequiresNoOrderAcrossGroupsOrForOverlappingBounds) {
  start_timer(1, 1ms);
  oracle.record_start({0, 0}, {to_time_point(2ms), to_time_point(8ms)});
  start_timer(2, 5ms);
  for (const std::uint32_t slot : {2, 0, 1}) fire_timer(slot, 9ms);
  EXPECT_EQ(get_violations(), ViolationCounts{});
}

TEST_F(TimerOracleTest, CatchesATimerThatIsNeitherPendingNorFired) {
  start_timer(0, 5ms);
  cancel_timer(0, false);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"lost", 1}}));
}

TEST_F(TimerOracleTest, CatchesATimerThatItsGroupSkipped) {
  start_timer(0, 5ms);
  start_timer(2, 6ms);
  fire_timer(2, 6ms);
  cancel_timer(0, true, 7ms);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"lost", 1}}));
}

TEST_F(TimerOracleTest, ATimerCancelledInAStallIsLateAndNotLost) {
  start_timer(0, 5ms);
  cancel_timer(0, true, 1005ms);
  EXPECT_EQ(get_violations(), ViolationCounts{});
  EXPECT_EQ(oracle.get_lateness().max(), 1s);
}

TEST_F(TimerOracleTest, LatenessExcludesSetUpAndTearDown) {
  oracle.set_measurement_start(to_time_point(2ms));
  oracle.set_measurement_end(to_time_point(3ms));
  for (const std::uint32_t slot : {1, 2, 3}) {
    start_timer(slot, slot * 1ms);
    fire_timer(slot, 9ms);
  }
  EXPECT_EQ(oracle.get_counters().fired, 3);
  EXPECT_EQ(oracle.get_lateness().count(), 1);
  EXPECT_EQ(oracle.get_lateness().max(), 7ms);
}

TEST_F(TimerOracleTest, SkippedTicksAreCountedAndDoNotHideTheStall) {
  start_timer(0, 10ms);
  EXPECT_TRUE(deliver_tick(1, 0, 10ms));
  EXPECT_TRUE(deliver_tick(4, 2, 45ms));
  EXPECT_FALSE(deliver_tick(5, 0, 50ms));
  EXPECT_EQ(get_violations(), ViolationCounts{});
  EXPECT_EQ(oracle.get_counters().skipped_ticks, 2);
  EXPECT_EQ(oracle.get_counters().started, oracle.get_counters().fired + oracle.get_counters().cancelled);
  EXPECT_EQ(oracle.get_lateness().max(), 25ms);
}

TEST_F(TimerOracleTest, CatchesDuplicatedLostAndEarlyTicks) {
  start_timer(0, 10ms);
  deliver_tick(1, 0, 10ms);
  deliver_tick(1, 0, 11ms);
  deliver_tick(3, 0, 30ms);
  deliver_tick(5, 1, 49ms);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"duplicated", 1}, {"lost", 1}, {"early", 1}}));
}

enum class Fault : std::uint8_t { none, early, lost, duplicated, out_of_order, fired_after_cancel, paused_group };

/// Injects a fault by giving the oracle and a real group different deadlines or calls.
class FaultyTimerLoad final : public TimerLoad {
 public:
  FaultyTimerLoad(Reactor& reactor, const Settings& settings, const LoadPlan& plan, Fault fault)
      : TimerLoad{reactor, settings, plan} {
    const TimePoint deadline = std::chrono::steady_clock::now();
    const auto start_timer = [&](std::uint32_t slot, TimePoint recorded, TimePoint actual) {
      oracle_.record_start({slot, 0}, {recorded, recorded});
      timers_.push_back(groups_[0].at(actual, make_callback({slot, 0})));
    };
    start_timer(0, fault == Fault::early ? deadline + 1h : deadline, fault == Fault::lost ? deadline + 1h : deadline);
    start_timer(1, deadline, fault == Fault::out_of_order ? deadline - 1ns : deadline);
    if (fault == Fault::duplicated) groups_[0].at(deadline, make_callback({0, 0})).detach();
    if (fault == Fault::fired_after_cancel) oracle_.record_cancel(0, true, oracle_.take_snapshot(0, deadline));
    if (fault == Fault::paused_group) groups_[0].pause();
  }

  void execute_step(const LoadStep& /*step*/) override {}

 private:
  bool cancel_timer(std::uint32_t slot) noexcept override { return timers_[slot].cancel(); }

  std::vector<Timer> timers_;
};

class TimerLoadTest : public test::ReactorTest {
 protected:
  ViolationCounts run_with_fault(Fault fault) {
    const Settings settings{.timers = 2, .groups = 1};
    const LoadPlan plan{settings, 0};
    FaultyTimerLoad load{reactor, settings, plan, fault};
    bool drained = false;
    load.start_drain([&] { drained = true; });
    if (fault == Fault::paused_group) {
      poll_until_idle();
      EXPECT_FALSE(drained);
      load.abort_drain();
    }
    EXPECT_TRUE(poll_until([&] { return drained; }));
    const TimerCounters& counters = load.get_oracle().get_counters();
    EXPECT_EQ(counters.started, counters.fired + counters.cancelled + counters.lost);
    return count_violations(counters);
  }
};
TEST_ON_BOTH_BACKENDS(TimerLoadTest);

TEST_P(TimerLoadTest, FindsEachFaultOfARealGroupAndNoOther) {
  EXPECT_EQ(run_with_fault(Fault::none), ViolationCounts{});
  EXPECT_EQ(run_with_fault(Fault::early), (ViolationCounts{{"early", 1}}));
  EXPECT_EQ(run_with_fault(Fault::lost), (ViolationCounts{{"lost", 1}}));
  EXPECT_EQ(run_with_fault(Fault::duplicated), (ViolationCounts{{"duplicated", 1}}));
  EXPECT_EQ(run_with_fault(Fault::out_of_order), (ViolationCounts{{"out_of_order", 1}}));
  EXPECT_EQ(run_with_fault(Fault::fired_after_cancel), (ViolationCounts{{"fired_after_cancel", 1}}));
  EXPECT_EQ(run_with_fault(Fault::paused_group), (ViolationCounts{{"lost", 3}}));
}

}  // namespace
}  // namespace tactus::stress
