// A close is clean only if the peer's TCP acknowledged every byte.

#include "net/variant_fixture.hpp"

namespace tactus::test {
namespace {

class AcknowledgementTest : public VariantFixture {
 protected:
  void start_outage() {
    establish();
    drop_incoming_packets(peer.socket.fd(), true);
  }

  /// Sends `large_reply` and closes. It fits in the local socket buffer, but not in the peer's.
  void close_with_output_in_the_kernel() {
    establish();
    connection.set_option(SOL_SOCKET, SO_SNDBUF, mebibyte);
    start(send_and_close(large_reply));
    ASSERT_TRUE(poll_until([&] { return connection.queued() == 0; }));
    poll_until_idle();
  }

  const std::string reply = make_random_bytes(10'000);
  const std::string large_reply = make_random_bytes(240 * kibibyte);
};
TEST_ON_VARIANTS(AcknowledgementTest);

TEST_P(AcknowledgementTest, CloseDuringAnOutageDeliversAfterIt) {
  start_outage();
  start(send_and_close(reply));
  clock.advance(options.linger_timeout + 1s);
  ASSERT_FALSE(close_event);
  drop_incoming_packets(peer.socket.fd(), false);
  peer.write("input that would make a closed socket send a reset").flush();
  EXPECT_TRUE(peer_receives(reply, StreamEnd::complete));
  peer.shutdown().flush();
  ASSERT_TRUE(closes_as(CloseReason::closed));
  EXPECT_EQ(close_event->unsent, 0U);
}

TEST_P(AcknowledgementTest, CloseDuringAPermanentOutageReportsTheUnacknowledgedBytes) {
  start_outage();
  start(send_and_close(reply));
  ASSERT_TRUE(closes_between(options.write_timeout, options.write_timeout, CloseReason::write_timeout));
  EXPECT_TRUE(reports_unsent(reply.size()));
}

TEST_P(AcknowledgementTest, PeerFinDoesNotMakeUnacknowledgedOutputClean) {
  start_outage();
  start(send_and_close(reply));
  peer.shutdown().flush();
  ASSERT_TRUE(closes_between(options.write_timeout, options.write_timeout, CloseReason::write_timeout));
  EXPECT_TRUE(reports_unsent(reply.size()));
}

TEST_P(AcknowledgementTest, HeartbeatsToADeadPeerEndAtTheWriteTimeout) {
  start_outage();
  Timer heartbeat;
  start({[&] {
           connection.send("ping");
           heartbeat = connection.timers().every(7s, [&] { connection.send("ping"); });
         },
         [&]() -> Task<> {
           while (co_await connection.write("ping")) co_await sleep(7s);
         }});
  ASSERT_TRUE(closes_between(options.write_timeout, options.write_timeout, CloseReason::write_timeout));
  EXPECT_TRUE(reports_unsent(9 * 4, 9));
}

TEST_P(AcknowledgementTest, AcknowledgedHeartbeatsNeverTimeOut) {
  start(collect_input());
  std::string expected;
  for (int round = 0; round < 5; ++round) {
    connection.send("ping");
    ASSERT_TRUE(peer_receives(expected += "ping"));
    clock.advance(options.write_timeout * 3 / 4);
  }
  clock.advance(10 * options.write_timeout);
  EXPECT_TRUE(connection.is_open());
}

TEST_P(AcknowledgementTest, LingerTimeoutStartsWhenEverythingIsAcknowledged) {
  close_with_output_in_the_kernel();
  clock.advance(options.write_timeout / 2);
  ASSERT_FALSE(close_event);
  ASSERT_TRUE(peer_receives(large_reply, StreamEnd::complete));
  ASSERT_TRUE(
      closes_between(options.linger_timeout, options.linger_timeout + options.write_timeout / 16, CloseReason::closed));
  EXPECT_EQ(close_event->unsent, 0U);
}

TEST_P(AcknowledgementTest, ResetCountsTheOutputThatWasStillInTheKernel) {
  close_with_output_in_the_kernel();
  const std::size_t peer_queue_size = peer.socket.get_queue_size(detail::SocketQueue::unread);
  peer.socket.reset();
  ASSERT_TRUE(closes_as(CloseReason::reset));
  EXPECT_GE(close_event->unsent, large_reply.size() - peer_queue_size);
  EXPECT_LT(close_event->unsent, large_reply.size());
}

TEST_P(AcknowledgementTest, PeerThatStopsReadingIsResetWithin17SixteenthsOfTheWriteTimeout) {
  close_with_output_in_the_kernel();
  send_pending_ack(peer.socket.fd());
  ASSERT_TRUE(closes_between(options.write_timeout, options.write_timeout * 17 / 16, CloseReason::write_timeout));
  EXPECT_GT(close_event->unsent, 0U);
  EXPECT_TRUE(poll_until([&] { return peer.get_end() == StreamEnd::aborted; }));
}

TEST_P(AcknowledgementTest, SlowReaderOfAClosingConnectionReceivesEverything) {
  const std::string download = make_random_bytes(mebibyte);
  start(send_and_close(download));
  for (std::size_t target = 2 * socket_buffer_size; target <= download.size() / 2; target += 2 * socket_buffer_size) {
    ASSERT_TRUE(poll_until([&] { return peer.exchange(16 * kibibyte).received.size() >= target; }));
    poll_until_idle();
    clock.advance(options.write_timeout * 3 / 4);
  }
  EXPECT_TRUE(peer_receives(download, StreamEnd::complete));
  peer.shutdown().flush();
  EXPECT_TRUE(closes_as(CloseReason::closed));
}

TEST_P(AcknowledgementTest, CloseReasonNamesTheTimeoutThatExpired) {
  options.write_timeout = 1h;
  idle_timeout = 10s;
  start_outage();
  start(collect_input());
  connection.send(reply);
  ASSERT_TRUE(closes_between(idle_timeout, idle_timeout, CloseReason::idle_timeout));
  EXPECT_TRUE(reports_unsent(reply.size()));
}

// Under TLS, the local close_notify reaches a closed socket, which answers with a reset.
TEST_P(AcknowledgementTest, PeerThatEndsItsStreamAndClosesItsSocketIsClean) {
  start(collect_input());
  connection.send(reply);
  ASSERT_TRUE(peer_receives(reply));
  peer.write("request").notify_close().flush();
  peer.socket.close();
  ASSERT_TRUE(closes_as(CloseReason::peer_closed));
  EXPECT_EQ(input, "request");
  EXPECT_EQ(close_event->unsent, 0U);
}

TEST_P(AcknowledgementTest, ReplyToAPeerThatHasClosedItsSocketIsNotClean) {
  establish();
  peer.write("request").notify_close().flush();
  peer.socket.close();
  start({[&] { connection.on_data([&](Bytes) { connection.send(reply); }); },
         [&]() -> Task<> {
           while (co_await connection.read()) co_await connection.write(reply);
         }});
  ASSERT_TRUE(closes_as(CloseReason::reset));
  EXPECT_TRUE(reports_unsent(reply.size()));
}

}  // namespace
}  // namespace tactus::test
