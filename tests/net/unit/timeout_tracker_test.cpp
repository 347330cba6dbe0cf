#include "connection/timeout_tracker.hpp"

#include <gtest/gtest.h>

#include <utility>

namespace tactus::detail {
namespace {

class TimeoutTrackerTest : public testing::Test {
 protected:
  static TimePoint get_time(Duration offset) { return TimePoint{1h + offset}; }

  [[nodiscard]] std::pair<Duration, CloseReason> get_deadline() const {
    const auto [time, reason] = tracker.get_deadline(settings, settings.idle_timeout, never);
    return {time == TimePoint::max() ? never : time - get_time(0s), reason};
  }

  void write_at(Duration offset, WaitKind wait = WaitKind::nothing) {
    tracker.record_output();
    tracker.update(get_time(offset), wait);
  }

  void sample_at(Duration offset, std::uint32_t progress, std::size_t unacknowledged, std::size_t unsent) {
    tracker.record_sample(get_time(offset), {unacknowledged, unsent, unacknowledged > 0, progress}, settings);
  }

  ConnectionSettings settings{ConnectionSettings::Role::server, {.read_timeout = 10s, .write_timeout = 16s}, never, 3s};
  TimeoutTracker tracker;
};

TEST_F(TimeoutTrackerTest, TheReadTimeoutLeavesOutTheTimeSpentPaused) {
  tracker.update(get_time(0s), WaitKind::input);
  tracker.update(get_time(4s), WaitKind::nothing);
  EXPECT_EQ(get_deadline().first, never);
  tracker.update(get_time(100s), WaitKind::input);
  EXPECT_EQ(get_deadline(), std::pair(Duration{106s}, CloseReason::read_timeout));
}

TEST_F(TimeoutTrackerTest, FurtherWritesDoNotPostponeTheDetectionOfADeadPeer) {
  write_at(0s);
  EXPECT_EQ(tracker.get_sample_time(settings), get_time(1s));
  for (Duration offset = 1s; offset < 16s; offset += 1s) {
    write_at(offset);
    sample_at(offset, 0, 100, 0);
  }
  EXPECT_EQ(get_deadline(), std::pair(Duration{16s}, CloseReason::write_timeout));
}

TEST_F(TimeoutTrackerTest, ProgressIsDatedEarlyForBytesInFlightAndLateForAClosedWindow) {
  write_at(0s);
  sample_at(1s, 10, 100, 0);
  EXPECT_EQ(get_deadline().first, 16s);
  sample_at(2s, 20, 100, 100);
  EXPECT_EQ(get_deadline().first, 18s);
  sample_at(100s, 30, 100, 0);  // After a stall of the loop.
  EXPECT_EQ(get_deadline().first, 115s);
}

TEST_F(TimeoutTrackerTest, AcknowledgedOutputNeedsNoTimer) {
  write_at(0s);
  sample_at(1s, 100, 0, 0);
  EXPECT_EQ(get_deadline().first, never);
  EXPECT_EQ(tracker.get_sample_time(settings), TimePoint::max());
}

TEST_F(TimeoutTrackerTest, OnlyASlowReadersAcknowledgementsPostponeTheIdleTimeout) {
  settings.idle_timeout = 5s;
  write_at(0s);
  sample_at(1s, 100, 0, 0);
  EXPECT_EQ(get_deadline(), std::pair(Duration{5s}, CloseReason::idle_timeout));
  write_at(2s);
  sample_at(3s, 150, 50, 50);
  EXPECT_EQ(get_deadline(), std::pair(Duration{8s}, CloseReason::idle_timeout));
}

TEST_F(TimeoutTrackerTest, LingeringCountsFromTheLastAcknowledgement) {
  write_at(0s, WaitKind::peer_end);
  sample_at(5s, 0, 100, 0);
  sample_at(6s, 100, 0, 0);
  EXPECT_EQ(get_deadline(), std::pair(Duration{11s}, CloseReason::closed));
}

TEST_F(TimeoutTrackerTest, AHandshakeIsExtendedOnlyOnce) {
  tracker.update(get_time(0s), WaitKind::handshake);
  tracker.extend_handshake(get_time(3s));
  tracker.extend_handshake(get_time(6s));
  EXPECT_EQ(get_deadline(), std::pair(Duration{6s}, CloseReason::handshake_timeout));
}

}  // namespace
}  // namespace tactus::detail
