// The timeouts of a connection: idle, read, write and linger.

#include "net/server_fixture.hpp"

namespace tactus::test {
namespace {

class TimeoutTest : public ServerFixture {
 protected:
  /// Much larger than the socket buffers that `start` configures.
  const std::string data = make_random_bytes(mebibyte);

  /// Reads `step_size` bytes every 40 s, for ten times the write timeout.
  void read_slowly(std::size_t step_size) {
    for (int round = 1; round <= 15; ++round) {
      ASSERT_TRUE(poll_until(
          [&] { return client.receive(step_size * round - client.received.size()).size() == step_size * round; }));
      poll_until_idle();
      clock.advance(40s);
      ASSERT_TRUE(closes.empty()) << to_string(closes[0]) << " in round " << round;
    }
  }
};
TEST_ON_BOTH_BACKENDS(TimeoutTest);

TEST_P(TimeoutTest, IdleConnectionHasNoTimeoutByDefault) {
  start();
  clock.advance(10'000h);
  EXPECT_TRUE(peer.is_open());
}

TEST_P(TimeoutTest, IdleTimeoutCountsFromTheLastByteInEitherDirection) {
  start({.idle_timeout = 30s});
  collect_input();
  clock.advance(20s);
  send_to_server("in");
  clock.advance(20s);
  peer.send("out");
  EXPECT_TRUE(closes_after(30s, CloseReason::idle_timeout));
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
}

TEST_P(TimeoutTest, PausingAndResumingIsNotActivity) {
  start({.idle_timeout = 30s});
  peer.pause_reading();
  clock.advance(20s);
  peer.resume_reading();
  EXPECT_TRUE(closes_after(10s, CloseReason::idle_timeout));
}

TEST_P(TimeoutTest, IdleTimeoutCanBeSetPerConnection) {
  start({.idle_timeout = 30s});
  EXPECT_THROW(peer.set_idle_timeout(-1s), std::invalid_argument);
  peer.set_idle_timeout(0s);
  clock.advance(1h);
  peer.set_idle_timeout(3h);
  EXPECT_TRUE(closes_after(2h, CloseReason::idle_timeout));
}

TEST_P(TimeoutTest, ReadTimeoutCountsFromTheLastInputAndIgnoresOutput) {
  start({.connection = {.read_timeout = 10s}});
  collect_input();
  clock.advance(9s);
  send_to_server("in");
  clock.advance(4s);
  peer.send("out");
  EXPECT_TRUE(closes_after(6s, CloseReason::read_timeout));
}

TEST_P(TimeoutTest, ReadTimeoutExcludesOnlyTheTimeSpentPaused) {
  start({.connection = {.read_timeout = 10s}});
  clock.advance(4s);
  peer.pause_reading();
  clock.advance(1h);
  peer.resume_reading();
  EXPECT_TRUE(closes_after(6s, CloseReason::read_timeout));
}

// A Unix-domain socket has no data in flight, so the stall begins at a known time.
TEST_P(TimeoutTest, WriteTimeoutCountsFromTheStallAndResets) {
  start({.listen = make_unique_unix_address()});
  clock.advance(1h);
  peer.send(data);
  poll_until_idle();
  clock.advance(20s);
  peer.send("more");
  ASSERT_TRUE(closes_after(40s, CloseReason::write_timeout));
  EXPECT_GT(closes[0].unsent, 0U);
}

TEST_P(TimeoutTest, AStalledTcpCloseEndsWithinTwiceTheWriteTimeout) {
  start();
  peer.send(data);
  peer.close();
  poll_until_idle();
  clock.advance(60s - 1ns);
  EXPECT_TRUE(closes.empty());
  clock.advance(60s + 1ns);
  EXPECT_TRUE(closes_once(CloseReason::write_timeout));
  EXPECT_TRUE(poll_until([&] { return client.was_reset(); }));
}

TEST_P(TimeoutTest, InputDoesNotPostponeTheWriteTimeout) {
  start({.listen = make_unique_unix_address()});
  peer.on_data([&](Bytes) { client.send("x"); });
  peer.read_while_backed_up();
  peer.send(data);
  client.send("x");
  poll_until_idle();
  clock.stall(60s);
  poll_until_idle();
  EXPECT_FALSE(peer.is_open());
  EXPECT_TRUE(closes_once(CloseReason::write_timeout));
}

TEST_P(TimeoutTest, ASlowTcpReaderIsNotTimedOut) {
  start({.idle_timeout = 60s});
  // The buffer is so large that the socket does not become writable between steps.
  peer.set_option(SOL_SOCKET, SO_SNDBUF, 4 * mebibyte);
  for (int i = 0; i < 16; ++i) peer.send(data);
  read_slowly(2 * small_buffer);
}

TEST_P(TimeoutTest, ASlowUnixReaderIsNotTimedOut) {
  start({.listen = make_unique_unix_address(), .idle_timeout = 60s});
  peer.set_option(SOL_SOCKET, SO_SNDBUF, 200 * kibibyte);
  peer.send(data);
  read_slowly(40 * kibibyte);
}

TEST_P(TimeoutTest, InputDoesNotPostponeTheLingerTimeout) {
  start({.connection = {.linger_timeout = 3s}});
  clock.advance(1h);
  peer.close();
  clock.advance(2s);
  send_to_server("late input");
  EXPECT_TRUE(closes_after(1s, CloseReason::closed));
}

class StallTest : public ServerFixture {
 protected:
  StallTest() : ServerFixture{{.budgets = {.reads = 2}, .read_buffers = 2}} {}
};
TEST_ON_BOTH_BACKENDS(StallTest);

TEST_P(StallTest, InputBeyondTheReadBudgetPreventsTheIdleTimeout) {
  listen({.idle_timeout = 30s}, echo);
  std::vector<RawPeer> clients(20);
  for (RawPeer& raw_client : clients) raw_client = connect();
  poll_until_idle();
  for (RawPeer& raw_client : clients) raw_client.send("x");
  clock.stall(31s);
  poll_until_idle();
  ASSERT_EQ(closes.size(), 0U);
  for (RawPeer& raw_client : clients) EXPECT_TRUE(poll_until([&] { return raw_client.receive() == "x"; }));
}

}  // namespace
}  // namespace tactus::test
