#include "traffic/traffic.hpp"

#include <tactus/net/tls.hpp>

#include "support/reactor_test.hpp"
#include "traffic/echo_verifier.hpp"
#include "violation_counts.hpp"

namespace tactus::stress {
namespace {

class TrafficTest : public test::ReactorTest {
 protected:
  /// Returns the violations after a drain that is aborted before any connection can close.
  ViolationCounts abort_drain(Traffic& traffic) {
    bool drained = false;
    traffic.start_drain([&] { drained = true; });
    traffic.abort_drain();
    poll_until_idle();
    EXPECT_TRUE(drained);
    return count_violations({}, traffic.get_counters());
  }
};
TEST_ON_BOTH_BACKENDS(TrafficTest);

TEST_P(TrafficTest, ConnectionsThatNeverFinishAreDropped) {
  const auto traffic = make_echo_traffic(reactor, {.connections = 3}, 0);
  ASSERT_TRUE(poll_until([&] { return traffic->get_counters().opened == 3; }));
  EXPECT_EQ(abort_drain(*traffic), (ViolationCounts{{"dropped_connections", 3}}));
}

TEST_P(TrafficTest, AFloodSendsAgainAfterEachEchoAndDrainsCompletely) {
  const auto traffic = make_echo_traffic(reactor, {.scenario = Scenario::tcp_flood, .connections = 3}, 0);
  const TrafficCounters& counters = traffic->get_counters();
  ASSERT_TRUE(poll_until([&] { return counters.messages >= 300; }));
  bool drained = false;
  traffic->start_drain([&] { drained = true; });
  ASSERT_TRUE(poll_until([&] { return drained; }));
  EXPECT_EQ(counters.opened, 3);
  EXPECT_EQ(counters.bytes_echoed, 64 * counters.messages);
  EXPECT_EQ(count_violations({}, counters), ViolationCounts{});
}

TEST_P(TrafficTest, StormClientsThatNeverFinishAreDropped) {
  const Settings settings{.scenario = Scenario::tls_storm, .connections = 3};
  if (!tls_available()) {
    EXPECT_THROW(static_cast<void>(make_handshake_storm(reactor, settings, 0)), std::runtime_error);
    return;
  }
  const auto traffic = make_handshake_storm(reactor, settings, 0);
  ASSERT_TRUE(poll_until([&] { return traffic->get_counters().opened >= 9; }));
  // The server may also count the connections that their resets interrupt.
  EXPECT_GE(abort_drain(*traffic)["dropped_connections"], 3);
}

/// Returns the violations found in 100 bytes whose echo `corrupt` has modified.
template <class Corrupt>
ViolationCounts verify_corrupted_echo(Corrupt corrupt) {
  TrafficCounters counters;
  EchoVerifier verifier{1, counters};
  std::string bytes = verifier.generate_bytes(37);
  bytes += verifier.generate_bytes(63);
  corrupt(bytes);
  verifier.verify_echo(Bytes{bytes}.substr(0, 11));
  verifier.verify_echo(Bytes{bytes}.substr(11));
  return count_violations({}, counters);
}

TEST(EchoVerifierTest, CatchesBytesThatAreChangedMovedOrAdded) {
  using Text = std::string&;
  EXPECT_EQ(verify_corrupted_echo([](Text) {}), ViolationCounts{});
  EXPECT_EQ(verify_corrupted_echo([](Text bytes) { bytes[99] ^= 1; }), (ViolationCounts{{"wrong_bytes", 1}}));
  EXPECT_EQ(verify_corrupted_echo([](Text bytes) { std::swap(bytes[0], bytes[8]); }),
            (ViolationCounts{{"wrong_bytes", 2}}));
  EXPECT_EQ(verify_corrupted_echo([](Text bytes) { bytes += "abc"; }), (ViolationCounts{{"wrong_bytes", 3}}));
}

TEST(EchoVerifierTest, CatchesAnotherConnectionsBytes) {
  TrafficCounters counters;
  EchoVerifier first{1, counters};
  EchoVerifier second{2, counters};
  first.verify_echo(second.generate_bytes(first.generate_bytes(100).size()));
  EXPECT_GT(counters.wrong_bytes, 90);
}

}  // namespace
}  // namespace tactus::stress
