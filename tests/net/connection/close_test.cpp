// Closing a connection, and each close reason other than the timeouts.

#include <csignal>

#include "net/server_fixture.hpp"
#include "support/allocations.hpp"
#include "support/process_state.hpp"

namespace tactus::test {
namespace {

class CloseTest : public ServerFixture {
 protected:
  /// Much larger than the socket buffers that `start` configures.
  const std::string data = make_random_bytes(mebibyte);
};
TEST_ON_BOTH_BACKENDS(CloseTest);

TEST_P(CloseTest, DeliversEverythingAfterAHalfClose) {
  listen({}, echo);
  client = connect();
  const std::string stream = make_random_bytes(16 * mebibyte);
  std::size_t sent = 0;
  ASSERT_TRUE(poll_until([&] {
    sent += client.send(Bytes{stream}.substr(sent, mebibyte));
    client.receive(32 * kibibyte);
    return sent == stream.size();
  }));
  client.shutdown();
  EXPECT_TRUE(client_receives(stream));
  ASSERT_TRUE(closes_once(CloseReason::peer_closed));
  EXPECT_TRUE(closes[0].clean());
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
}

TEST_P(CloseTest, EndHandlerKeepsTheConnectionHalfOpen) {
  start();
  int end_count = 0;
  peer.on_end([&] { ++end_count; });
  client.shutdown();
  ASSERT_TRUE(poll_until([&] { return end_count > 0; }));
  clock.advance(1h);
  EXPECT_TRUE(peer.is_open());
  peer.send(data);
  peer.close();
  EXPECT_TRUE(client_receives(data));
  EXPECT_TRUE(closes_once(CloseReason::peer_closed));
  EXPECT_EQ(end_count, 1);
}

TEST_P(CloseTest, ShutdownFlushesAndKeepsReading) {
  start();
  collect_input();
  peer.send(data);
  peer.shutdown();
  EXPECT_FALSE(peer.send("late"));
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_TRUE(client.received == data);
  send_to_server("still here");
  EXPECT_TRUE(peer.is_open());
  client.shutdown();
  EXPECT_TRUE(closes_once(CloseReason::closed));
  EXPECT_EQ(input, "still here");
}

TEST_P(CloseTest, FinIsSentBeforeTheLingerTimeout) {
  start();
  peer.send("bye");
  peer.close();
  EXPECT_FALSE(peer.is_open());
  EXPECT_FALSE(peer.send("late"));
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(client.received, "bye");
  EXPECT_TRUE(closes.empty());
  client.close();
  EXPECT_TRUE(closes_once(CloseReason::closed));
}

TEST_P(CloseTest, InputAfterCloseDoesNotDiscardTheReply) {
  start();
  collect_input();
  peer.send(data);
  peer.close();
  ASSERT_TRUE(poll_until([&] {
    client.send("late input");
    return client.receive(16 * kibibyte).size() == data.size();
  }));
  EXPECT_TRUE(client.received == data);
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(input, "");
}

TEST_P(CloseTest, AbortDropsOutputAndResets) {
  start();
  peer.send("never");
  peer.abort();
  peer.close();
  peer.abort();
  EXPECT_TRUE(closes.empty());
  ASSERT_TRUE(closes_once(CloseReason::aborted));
  EXPECT_EQ(closes[0].unsent, 5U);
  EXPECT_TRUE(poll_until([&] { return client.was_reset(); }));
  EXPECT_EQ(client.received, "");
}

TEST_P(CloseTest, ResetDuringCloseReportsTheUnsentByteCount) {
  start();
  peer.send(data);
  peer.close();
  poll_until_idle();
  client.reset();
  ASSERT_TRUE(closes_once(CloseReason::reset));
  EXPECT_GT(closes[0].unsent, data.size() - server->stats().bytes_sent);
  EXPECT_LT(closes[0].unsent, data.size());
  EXPECT_TRUE(closes[0].error);
}

TEST_P(CloseTest, FinInsideAFrameReportsTruncation) {
  start();
  peer.on_frame(Framing::lines(), [&](Bytes line) { peer.send(line); });
  client.send("whole\npart");
  client.shutdown();
  EXPECT_TRUE(closes_once(CloseReason::truncated));
  EXPECT_TRUE(client_receives("whole"));
}

TEST_P(CloseTest, UnconsumedInputOverMaxInputCloses) {
  start({.connection = {.max_input = 100}});
  peer.on_data([](Bytes) { return std::size_t{0}; });
  send_to_server(std::string(100, 'x'));
  EXPECT_TRUE(peer.is_open());
  send_to_server("x");
  EXPECT_TRUE(closes_after(5s, CloseReason::input_overflow));
}

TEST_P(CloseTest, OversizedFrameClosesAfterEarlierReplies) {
  start();
  peer.on_frame(Framing::lines(4), [&](Bytes line) { peer.send(line); });
  client.send("fits\ntoo long\nok\n");
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(client.received, "fits");
  client.close();
  EXPECT_TRUE(closes_once(CloseReason::frame_too_large));
}

TEST_P(CloseTest, SendOverMaxOutputResets) {
  start({.connection = {.max_output = data.size()}});
  EXPECT_TRUE(peer.send(data));
  EXPECT_FALSE(peer.send("x"));
  ASSERT_TRUE(closes_once(CloseReason::output_overflow));
  EXPECT_EQ(closes[0].unsent, data.size());
  EXPECT_TRUE(poll_until([&] { return client.was_reset(); }));
}

TEST_P(CloseTest, AllocationFailureInSendFailsTheConnection) {
  start();
  {
    const FailingAllocation failing{2};
    EXPECT_FALSE(peer.send(data));
  }
  ASSERT_TRUE(closes_once(CloseReason::failed));
  EXPECT_EQ(closes[0].error, std::errc::not_enough_memory);
  EXPECT_TRUE(poll_until([&] { return client.was_reset(); }));
}

TEST_P(CloseTest, ACallbackThatThrowsClosesOnlyItsOwnConnection) {
  start({}, echo);
  const auto throw_error = [](auto&&...) { throw std::runtime_error{"broken"}; };
  const std::vector<Setup> failing_setups{
      [&](Connection connection) { connection.on_data(throw_error); },
      [&](Connection connection) { connection.on_end(throw_error); },
      [&](Connection connection) {
        connection.on_end([] {});
        connection.on_drained(throw_error);
      },
      [&](Connection connection) { connection.on_data([](Bytes bytes) { return bytes.size() + 1; }); }};
  for (const Setup& failing_setup : failing_setups) {
    RawPeer other = connect();
    failing_setup(peer);
    peer.send("x");
    other.send("x");
    other.shutdown();
    EXPECT_TRUE(closes_once(CloseReason::handler_failed));
    EXPECT_EQ(take_errors().size(), 1U);
    closes.clear();
  }
  client.send("ping");
  EXPECT_TRUE(client_receives("ping"));
}

TEST_P(CloseTest, ExceptionsFromTheAcceptAndCloseHandlersAreReported) {
  listen({}, [&](Connection accepted) {
    accepted.on_close([&](const CloseEvent& event) {
      closes.push_back(event);
      throw std::runtime_error{"on_close"};
    });
    throw std::runtime_error{"handler"};
  });
  client = connect();
  EXPECT_TRUE(closes_once(CloseReason::handler_failed));
  EXPECT_EQ(take_errors(), (std::vector<std::string>{"handler", "on_close"}));
  EXPECT_EQ(server->stats().active, 0U);
}

TEST_P(CloseTest, WritingToClosedPeersRaisesNoSigpipe) {
  const auto previous_handler = std::signal(SIGPIPE, SIG_DFL);
  const Payload reply{data};
  for (const std::string& address : {std::string{"127.0.0.1:0"}, make_unique_unix_address()}) {
    listen({.listen = address}, [&](Connection accepted) {
      accepted.set_option(SOL_SOCKET, SO_SNDBUF, small_buffer);
      accepted.send(reply);
    });
    for (int i = 0; i < 100; ++i) RawPeer{server->address()}.close();
    ASSERT_TRUE(poll_until([&] { return closes.size() == 100; }));
    for (const CloseEvent& event : std::exchange(closes, {})) EXPECT_EQ(event.reason, CloseReason::reset);
  }
  EXPECT_EQ(std::signal(SIGPIPE, previous_handler), SIG_DFL);
}

TEST_P(CloseTest, ATimerCanEndConnectionsWithAReadOrAWriteInFlight) {
  listen();
  const std::size_t descriptor_count = count_open_descriptors();
  RawPeer idle_client = connect();
  const Connection idle_connection = peer;
  RawPeer stalled_client = connect(small_buffer);
  peer.set_option(SOL_SOCKET, SO_SNDBUF, small_buffer);
  peer.send(data);
  poll_until_idle();
  const Timer timer = peer.timers().after(1s, [&] {
    idle_connection.close();
    peer.abort();
  });
  clock.advance(1s);
  EXPECT_TRUE(poll_until([&] { return idle_client.has_ended() && stalled_client.was_reset(); }));
  clock.advance(5s);
  EXPECT_EQ(closes.size(), 2U);
  EXPECT_EQ(count_open_descriptors(), descriptor_count + 2);
}

}  // namespace
}  // namespace tactus::test
