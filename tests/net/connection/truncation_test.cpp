// A stream ends with a FIN or close_notify only if it is complete.

#include <stdexcept>

#include "net/variant_fixture.hpp"

namespace tactus::test {
namespace {

class TruncationTest : public VariantFixture {
 protected:
  /// Answers each line with `reply`.
  Program answer_lines(Bytes reply) {
    return {
        [this, reply] { connection.on_frame(Framing::lines(10), [this, reply](Bytes) { connection.send(reply); }); },
        [this, reply]() -> Task<> {
          while (co_await connection.read(Framing::lines(10))) connection.send(reply);
        }};
  }

  /// Answers one request, after which the producer is at rest.
  void complete_one_exchange() {
    start(answer_lines("reply"));
    peer.write("request\n");
    ASSERT_TRUE(peer_receives("reply"));
  }

  /// Sends `first_part` after the peer's end, and never finishes the response.
  void start_unfinished_response(Bytes first_part) {
    start({[this, first_part] { connection.on_end([this, first_part] { connection.send(first_part); }); },
           [this, first_part]() -> Task<> {
             co_await connection.read();
             connection.send(first_part);
             co_await sleep(never);
           }});
    peer.shutdown();
    ASSERT_TRUE(poll_until([&] { return !peer.exchange(20 * kibibyte).received.empty(); }));
    send_pending_ack(peer.socket.fd());
  }

  /// Much larger than the socket buffers.
  const std::string download = make_random_bytes(mebibyte);
};
TEST_ON_VARIANTS(TruncationTest);

TEST_P(TruncationTest, CloseEndsTheStreamProperly) {
  start(send_and_close(download));
  EXPECT_TRUE(peer_receives(download, StreamEnd::complete));
}

TEST_P(TruncationTest, ShutdownEndsTheStreamProperlyEvenIfTheOwnerIsThenDestroyed) {
  start(collect_input());
  connection.send(download);
  connection.shutdown();
  destroy_owner();
  EXPECT_TRUE(peer_receives(download, StreamEnd::complete));
}

TEST_P(TruncationTest, ExceptionDeliversQueuedOutputAndThenResets) {
  const auto send_and_throw = [&](Bytes) {
    connection.send(download);
    throw std::runtime_error{"handler error"};
  };
  start({[&] { connection.on_data(send_and_throw); },
         [&]() -> Task<> {
           co_await connection.read();
           send_and_throw({});
         }});
  peer.write("request");
  EXPECT_TRUE(peer_receives(download, StreamEnd::aborted));
  EXPECT_TRUE(peer.socket.was_reset());
  EXPECT_EQ(take_errors(), std::vector<std::string>{"handler error"});
}

TEST_P(TruncationTest, IdleTimeoutAtRestEndsTheStreamProperly) {
  idle_timeout = 30s;
  complete_one_exchange();
  EXPECT_TRUE(closes_between(30s, 30s + options.write_timeout / 16, CloseReason::idle_timeout));
  EXPECT_TRUE(peer_receives("reply", StreamEnd::complete));
}

TEST_P(TruncationTest, ReadTimeoutAtRestEndsTheStreamProperly) {
  options.read_timeout = 30s;
  complete_one_exchange();
  EXPECT_TRUE(closes_between(30s, 30s, CloseReason::read_timeout));
  EXPECT_TRUE(peer_receives("reply", StreamEnd::complete));
}

TEST_P(TruncationTest, IdleTimeoutDuringAResponseResets) {
  idle_timeout = 30s;
  start_unfinished_response("first part");
  EXPECT_TRUE(closes_between(30s, 30s + options.write_timeout / 16, CloseReason::idle_timeout));
  EXPECT_TRUE(peer_receives("first part", StreamEnd::aborted));
}

TEST_P(TruncationTest, TimeoutWithQueuedOutputResets) {
  options.read_timeout = 30s;
  start(collect_input());
  connection.send(Bytes{download}.substr(0, options.high_water - 1));
  connection.read_while_backed_up();
  connection.send(download);
  ASSERT_TRUE(closes_between(30s, 30s, CloseReason::read_timeout));
  EXPECT_GT(close_event->unsent, 0U);
  EXPECT_TRUE(poll_until([&] { return peer.get_end() == StreamEnd::aborted; }));
}

TEST_P(TruncationTest, OversizedFrameAtRestDeliversEarlierRepliesAndEndsProperly) {
  const Bytes reply = Bytes{download}.substr(0, options.high_water - 1);
  start(answer_lines(reply));
  peer.write("request\nan oversized request\n");
  EXPECT_TRUE(peer_receives(reply, StreamEnd::complete));
  peer.shutdown().flush();
  EXPECT_TRUE(closes_as(CloseReason::frame_too_large));
}

TEST_P(TruncationTest, OwnerDestructionAtRestEndsProperlyUnlessItCancelsAClientTask) {
  complete_one_exchange();
  destroy_owner();
  EXPECT_TRUE(peer_receives("reply", is_task() && !is_server() ? StreamEnd::aborted : StreamEnd::complete));
}

TEST_P(TruncationTest, OwnerDestructionDuringAResponseDeliversQueuedOutputAndThenResets) {
  start_unfinished_response(download);
  destroy_owner();
  // Destroying a `TcpClient` is a way to close its one connection.
  EXPECT_TRUE(peer_receives(download, is_server() || is_task() ? StreamEnd::aborted : StreamEnd::complete));
}

class ProducerTruncationTest : public VariantFixture {};
TEST_ON_VARIANTS(ProducerTruncationTest, .side = Side::server, .form = Form::callback);

TEST_P(ProducerTruncationTest, ServerDestructionResetsAProducerBelowHighWater) {
  start({.callback = [&] { connection.on_drained([] {}); }});
  connection.send("chunk");
  destroy_owner();
  EXPECT_TRUE(peer_receives("chunk", StreamEnd::aborted));
}

TEST_P(ProducerTruncationTest, InputWithoutCloseNotifyResetsAReplyThatWaitsForOnEnd) {
  if (!is_tls()) GTEST_SKIP() << "a plain stream has no close_notify";
  start({.callback = [&] {
    connection.on_data([](Bytes) {});
    connection.on_end([] { ADD_FAILURE() << "the input is truncated"; });
  }});
  send_from_peer("request");
  peer.socket.shutdown();
  EXPECT_TRUE(peer_receives("", StreamEnd::aborted));
}

class ShutdownDeadlineTest : public TruncationTest {
 protected:
  void run_shutdown() {
    bool done = false;
    server->shutdown({.deadline = 10s}, [&] { done = true; });
    EXPECT_TRUE(closes_between(10s, 10s, CloseReason::server_shutdown));
    ASSERT_TRUE(poll_until([&] { return done; }));
  }
};
TEST_ON_VARIANTS(ShutdownDeadlineTest, .side = Side::server);

TEST_P(ShutdownDeadlineTest, ConnectionAtRestEndsProperly) {
  complete_one_exchange();
  run_shutdown();
  EXPECT_TRUE(peer_receives("reply", StreamEnd::complete));
}

TEST_P(ShutdownDeadlineTest, PacedDownloadIsResetThoughNothingIsQueued) {
  Timer pacer;
  start({[&] { pacer = connection.timers().every(3s, [&] { connection.send("chunk "); }); },
         [&]() -> Task<> {
           do {
             co_await sleep(3s);
           } while (co_await connection.write("chunk "));
         }});
  run_shutdown();
  EXPECT_TRUE(peer_receives("chunk chunk chunk ", StreamEnd::aborted));
}

TEST_P(ShutdownDeadlineTest, FeedIsResetThoughItsLastSendWasAReply) {
  start({[&] { connection.on_data([&](Bytes) { connection.send("pong"); }); },
         [&]() -> Task<> {
           while (co_await connection.read()) co_await connection.write("pong");
         }});
  connection.send("chunk ");
  send_from_peer("ping");
  ASSERT_TRUE(peer_receives("chunk pong"));
  run_shutdown();
  EXPECT_TRUE(peer_receives("chunk pong", StreamEnd::aborted));
}

TEST_P(ShutdownDeadlineTest, IdleTimeoutSparesAReplyThatIsBeingProduced) {
  Timer timer;
  start({[&] {
           connection.on_end([] {});
           connection.on_data([&](Bytes) { timer = connection.timers().after(2s, [&] { connection.send("reply"); }); });
         },
         [&]() -> Task<> {
           while (co_await connection.read()) {
             co_await sleep(2s);
             co_await connection.write("reply");
           }
         }});
  send_from_peer("request");
  poll_until_idle();
  server->shutdown({.deadline = 10s, .idle_timeout = 100ms}, [] {});
  poll_until_idle();
  clock.advance(2s);
  ASSERT_TRUE(peer_receives("reply"));
  EXPECT_FALSE(close_event);
}

TEST_P(ShutdownDeadlineTest, UnfinishedResponseIsReset) {
  start_unfinished_response("first part");
  run_shutdown();
  EXPECT_TRUE(peer_receives("first part", StreamEnd::aborted));
}

class DrainedHandlerTest : public VariantFixture {};
TEST_ON_VARIANTS(DrainedHandlerTest, .side = Side::server, .form = Form::callback);

TEST_P(DrainedHandlerTest, AStreamIsCutBetweenItsGreetingAndTheFirstOnDrained) {
  // On io_uring the write's result, and then a post, come before the update that calls the handler.
  TcpServer producer{reactor, make_server_options(), [&](Connection accepted) {
                       accepted.on_drained([accepted] { accepted.send("more"); });
                       accepted.send("greeting");
                       reactor.remote().post([&] { const TcpServer destroyed = std::move(producer); });
                     }};
  peer = connect_peer(producer.address());
  ASSERT_TRUE(poll_until([&] {
    clock.advance(10ms);
    return peer.get_end() != StreamEnd::open;
  }));
  EXPECT_EQ(peer.get_end(), StreamEnd::aborted);
}

}  // namespace
}  // namespace tactus::test
