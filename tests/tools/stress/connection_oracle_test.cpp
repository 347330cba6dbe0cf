#include "traffic/connection_oracle.hpp"

#include <gtest/gtest.h>

#include "violation_counts.hpp"

namespace tactus::stress {
namespace {

using enum CloseReason;

/// `record` starts as a connection that echoed 100 bytes and closed in order.
class ConnectionOracleTest : public testing::Test {
 protected:
  [[nodiscard]] ViolationCounts get_violations() const {
    TrafficCounters counters;
    const bool is_valid = verify_connection(record, counters);
    ViolationCounts violations = count_violations({}, counters);
    EXPECT_EQ(is_valid, violations.empty()) << describe_connection(record);
    return violations;
  }

  void set_reasons(CloseReason client, CloseReason server) {
    record.client.close_event = CloseEvent{.reason = client};
    record.server.close_event = CloseEvent{.reason = server};
  }

  ConnectionRecord record{
      .client = {.bytes_sent = 100, .bytes_received = 100, .close_event = CloseEvent{.reason = closed}},
      .server = {.bytes_sent = 100, .bytes_received = 100, .close_event = CloseEvent{.reason = peer_closed}},
      .called_shutdown = true};
};

TEST_F(ConnectionOracleTest, AcceptsAnOrderlyClose) { EXPECT_EQ(get_violations(), ViolationCounts{}); }

TEST_F(ConnectionOracleTest, AcceptsAResetThatLosesOnlyUnacknowledgedBytes) {
  record.server.called_abort = true;
  record.server.bytes_received = 80;
  record.server.bytes_sent = 80;
  record.server.close_event = CloseEvent{.reason = aborted, .unsent = 30};
  record.client.bytes_received = 50;
  record.client.close_event = CloseEvent{.reason = reset};
  EXPECT_EQ(get_violations(), ViolationCounts{});

  record.client.bytes_received = 43;
  EXPECT_EQ(get_violations(), (ViolationCounts{{"lost_bytes", 7}}));
}

TEST_F(ConnectionOracleTest, CatchesInputThatAServerDiscardsAtAReset) {
  record.client.called_abort = true;
  record.server.bytes_received = 60;
  set_reasons(aborted, reset);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"lost_bytes", 40}}));
}

TEST_F(ConnectionOracleTest, CatchesATruncatedStreamThatEndsCleanly) {
  record.client.bytes_received = 99;
  EXPECT_EQ(get_violations(),
            (ViolationCounts{{"lost_bytes", 1}, {"misreported_closes", 1}, {"dropped_connections", 1}}));
}

TEST_F(ConnectionOracleTest, CatchesAResetThatIsReportedAsACleanClose) {
  record.client.called_abort = true;
  set_reasons(aborted, peer_closed);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"misreported_closes", 1}}));
  set_reasons(closed, reset);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"misreported_closes", 1}}));
}

TEST_F(ConnectionOracleTest, CatchesAnImpossibleUnsentCountOrTheWrongCleanReason) {
  record.server.close_event = CloseEvent{.reason = peer_closed, .unsent = 1};
  EXPECT_EQ(get_violations(), (ViolationCounts{{"misreported_closes", 1}}));
  set_reasons(peer_closed, peer_closed);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"misreported_closes", 1}}));
  record.server.called_abort = true;
  set_reasons(reset, aborted);
  record.server.close_event = CloseEvent{.reason = aborted, .unsent = 101};
  EXPECT_EQ(get_violations(), (ViolationCounts{{"misreported_closes", 1}}));
}

TEST_F(ConnectionOracleTest, CatchesACloseOrAFailureWithoutACause) {
  record.called_shutdown = false;
  EXPECT_EQ(get_violations(), (ViolationCounts{{"dropped_connections", 1}}));
  record.called_shutdown = true;
  set_reasons(reset, output_overflow);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"dropped_connections", 1}}));
}

TEST_F(ConnectionOracleTest, AcceptsOnlyTheEvictionOfAStalledConnectionThatSeesAReset) {
  set_reasons(reset, memory_limit);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"dropped_connections", 1}}));
  record.has_stalled = true;
  EXPECT_EQ(get_violations(), ViolationCounts{});
  set_reasons(closed, memory_limit);
  EXPECT_EQ(get_violations(), (ViolationCounts{{"misreported_closes", 1}}));
}

TEST(MemoryOracleTest, CatchesMemoryOverTheLimitOrMissingFromTheStats) {
  TrafficCounters counters;
  verify_memory({.limit = 1600, .held_bytes = 1700, .reported_bytes = 1700}, counters);
  EXPECT_EQ(counters.budget_violations, 0);
  verify_memory({.limit = 1600, .held_bytes = 1701, .reported_bytes = 2000}, counters);
  verify_memory({.limit = 1600, .held_bytes = 500, .reported_bytes = 499}, counters);
  EXPECT_EQ(count_violations({}, counters), (ViolationCounts{{"budget_violations", 2}}));
  EXPECT_EQ(counters.peak_buffered_bytes, 1701);
}

}  // namespace
}  // namespace tactus::stress
