// Backoff, and a client that reconnects.

#include <cmath>
#include <set>
#include <stdexcept>

#include "net/client_fixture.hpp"

namespace tactus::test {
namespace {

TEST(BackoffTest, DelaysGrowToTheMaximumAndRestartOnReset) {
  Backoff backoff{{.first = 100ms, .factor = 3, .longest = 2s}};
  for (int round = 0; round < 100; ++round) {
    for (const Duration ceiling : {100ms, 300ms, 900ms, 2000ms, 2000ms}) {
      const Duration delay = backoff.next();
      ASSERT_TRUE(delay >= ceiling / 2 && delay <= ceiling) << delay.count() << " for " << ceiling.count();
    }
    backoff.reset();
  }
}

TEST(BackoffTest, ClientsThatFailTogetherGetDifferentDelays) {
  std::set<Duration> delays;
  for (int client = 0; client < 100; ++client) delays.insert(Backoff{}.next());
  EXPECT_GT(delays.size(), 90U);
}

TEST(BackoffTest, DelayNeverOverflowsAndIsNeverZero) {
  Backoff unbounded{{.first = 1ns, .longest = never}};
  for (int retry = 0; retry < 200; ++retry) ASSERT_GT(unbounded.next(), 0ns);
  EXPECT_GE(unbounded.next(), never / 2);
  EXPECT_THROW(Backoff{{.first = 0s}}, std::invalid_argument);
  EXPECT_THROW(Backoff{{.factor = 0.5}}, std::invalid_argument);
  EXPECT_THROW(Backoff{{.factor = std::nan("")}}, std::invalid_argument);
}

class ReconnectTest : public ClientFixture {
 protected:
  /// Accepts the client's next connection, and closes it after `lifetime`.
  void drop_next_connection(Duration lifetime = 0s) {
    RawPeer peer = accept(port);
    ASSERT_TRUE(poll_until([&] { return client.connection().is_open(); }));
    clock.advance(lifetime);
    peer.close();
    ASSERT_TRUE(poll_until([&] { return client.connection() == Connection{}; }));
  }

  /// Checks that the next attempt starts after half of `ceiling`, and moves the clock to `ceiling`.
  void expect_no_attempt_before_half_of(Duration ceiling) {
    const std::size_t before = count_results();
    clock.advance(ceiling / 2 - 1ns);
    poll_until_idle();
    EXPECT_EQ(count_results(), before);
    clock.stall(ceiling / 2 + 1ns);
  }

  RawPort port;
  TcpClient client;
};
TEST_ON_BOTH_BACKENDS(ReconnectTest);

TEST_P(ReconnectTest, RetriesWithBackoffUntilTheServerListens) {
  client = connect({.connect = port.format_address(), .reconnect = BackoffOptions{.first = 1s}});
  for (const Duration ceiling : {1s, 2s, 4s}) {
    ASSERT_TRUE(wait_for_results(count_results() + 1));
    expect_no_attempt_before_half_of(ceiling);
  }
  port.listen();
  ASSERT_TRUE(wait_for_results(4));
  EXPECT_EQ(connections, std::vector{client.connection()});
}

TEST_P(ReconnectTest, OnlyALongLivedConnectionResetsTheBackoff) {
  port.listen();
  client = connect({.connect = port.format_address(), .reconnect = BackoffOptions{.first = 1s, .longest = 8s}});
  for (const Duration ceiling : {1s, 2s, 4s, 8s, 8s}) {
    drop_next_connection();
    expect_no_attempt_before_half_of(ceiling);
  }
  drop_next_connection(8s);
  clock.advance(1s);
  EXPECT_TRUE(wait_for_results(7));
  EXPECT_TRUE(failures.empty());
}

TEST_P(ReconnectTest, DoesNotReconnectAfterTheProgramEndedTheConnection) {
  port.listen();
  for (const auto end : {&Connection::close, &Connection::shutdown, &Connection::abort}) {
    client = connect({.connect = port.format_address(), .reconnect = BackoffOptions{}});
    const std::size_t expected = count_results() + 1;
    ASSERT_TRUE(wait_for_results(expected));
    RawPeer peer = accept(port);
    (client.connection().*end)();
    ASSERT_TRUE(poll_until([&] { return peer.has_ended() || peer.was_reset(); }));
    peer.close();
    ASSERT_TRUE(poll_until([&] { return client.connection() == Connection{}; }));
    clock.advance(1h);
    EXPECT_TRUE(wait_for_results(expected));
  }
}

TEST_P(ReconnectTest, WorkOfTheDataHandlerDelaysTheReconnectByAtMostTwoSeconds) {
  port.listen();
  client = connect({.connect = port.format_address(), .reconnect = BackoffOptions{.first = 1s}});
  ASSERT_TRUE(wait_for_results(1));
  RemoteConnection remote;
  client.connection().on_data([&](Bytes) { remote = client.connection().remote(); });
  RawPeer peer = accept(port);
  peer.send("event");
  peer.close();
  poll_until_idle();
  clock.advance(2s);
  ASSERT_TRUE(poll_until([&] { return client.connection() == Connection{}; }));
  clock.advance(1s);
  EXPECT_TRUE(wait_for_results(2));
}

TEST_P(ReconnectTest, AFailureHandlerThatThrowsIsCalledAgain) {
  client = {reactor,
            {.connect = "unix:/dev/null/socket", .reconnect = BackoffOptions{.first = 1s, .factor = 100}},
            [](Connection) {},
            [](const std::system_error&) { throw std::runtime_error{"handler error"}; }};
  clock.advance(1s);
  EXPECT_EQ(take_errors(), (std::vector<std::string>{"handler error", "handler error"}));
}

}  // namespace
}  // namespace tactus::test
