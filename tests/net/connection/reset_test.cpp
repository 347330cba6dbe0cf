// A reset is always noticed, and is reported after the input that preceded it.

#include "net/variant_fixture.hpp"

namespace tactus::test {
namespace {

class ResetTest : public VariantFixture {
 protected:
  /// `final_input` takes several reads.
  ResetTest() : VariantFixture{{.read_size = 4096}} {}

  /// Reads nothing for `delay`, and then collects the input.
  Program collect_input_after(Duration delay) {
    return {[this, delay] {
              collect_input().callback();
              connection.pause_reading();
              resume_timer = connection.timers().after(delay, [this] { connection.resume_reading(); });
            },
            [this, delay]() -> Task<> {
              co_await sleep(delay);
              const Program collector = collect_input();
              co_await collector.task();
            }};
  }

  void send_final_input_and_reset() {
    send_from_peer(final_input);
    peer.socket.reset();
  }

  void expect_input_and_then_reset() {
    connection.on_close([this](const CloseEvent& event) {
      close_event = event;
      EXPECT_EQ(input.size(), final_input.size());
    });
    if (!is_task()) connection.on_end([] { ADD_FAILURE() << "the reset was reported as a FIN"; });
    ASSERT_TRUE(closes_as(CloseReason::reset));
    EXPECT_TRUE(input == final_input);
  }

  const std::string final_input = make_random_bytes(30'000);
  Timer resume_timer;
};
TEST_ON_VARIANTS(ResetTest);

TEST_P(ResetTest, InputIsDeliveredWhenAReadMeetsTheReset) {
  start(collect_input());
  send_final_input_and_reset();
  expect_input_and_then_reset();
}

TEST_P(ResetTest, InputIsDeliveredWhenAQueuedWriteMeetsTheReset) {
  start(collect_input());
  send_final_input_and_reset();
  connection.send("upload");
  expect_input_and_then_reset();
  EXPECT_TRUE(reports_unsent(6));
}

TEST_P(ResetTest, InputIsDeliveredWhenAnImmediateWriteMeetsTheReset) {
  start(collect_input());
  send_final_input_and_reset();
  connection.send(std::string(64 * kibibyte, 'x'));
  expect_input_and_then_reset();
}

TEST_P(ResetTest, InputIsDeliveredWhenABlockedWriteMeetsTheReset) {
  const std::string upload(mebibyte, 'x');
  const Program collector = collect_input();
  start({[&] {
           collector.callback();
           connection.send(upload);
         },
         [&]() -> Task<> {
           EXPECT_FALSE(co_await connection.write(upload));
           co_await collector.task();
         }});
  poll_until_idle();
  send_final_input_and_reset();
  expect_input_and_then_reset();
  EXPECT_GT(close_event.value().unsent, upload.size() / 2);
}

TEST_P(ResetTest, PausedConnectionWithoutInputClosesImmediately) {
  // It pauses while it consumes input, so that no read is pending.
  start({[&] { connection.on_data([&](Bytes) { connection.pause_reading(); }); },
         [&]() -> Task<> {
           co_await connection.read();
           co_await sleep(1h);
         }});
  send_from_peer("request");
  poll_until_idle();
  peer.socket.reset();
  EXPECT_TRUE(closes_as(CloseReason::reset));
}

TEST_P(ResetTest, PausedConnectionWithInputStopsSendingAndWaitsForTheReader) {
  start(collect_input_after(30s));
  send_from_peer(final_input);
  poll_until_idle();
  peer.socket.reset();
  ASSERT_TRUE(poll_until([&] { return !connection.is_open(); }));
  EXPECT_FALSE(connection.send("x"));
  clock.advance(30s - 1ns);
  ASSERT_FALSE(close_event);
  EXPECT_EQ(input, "");
  clock.stall(1ns);
  expect_input_and_then_reset();
}

TEST_P(ResetTest, UnreadInputDelaysTheCloseByAtMostTheWriteTimeout) {
  start(collect_input_after(1h));
  send_final_input_and_reset();
  ASSERT_TRUE(poll_until([&] { return !connection.is_open(); }));
  EXPECT_TRUE(closes_between(options.write_timeout, options.write_timeout, CloseReason::reset));
}

TEST_P(ResetTest, HalfOpenConnectionNoticesAReset) {
  bool ended = false;
  start({[&] { connection.on_end([&] { ended = true; }); },
         [&]() -> Task<> {
           ended = !co_await connection.read();
           co_await sleep(1h);
         }});
  peer.shutdown().flush();
  ASSERT_TRUE(poll_until([&] { return ended; }));
  poll_until_idle();
  peer.socket.reset();
  // TLS allows a peer to close its socket right after its close_notify, and no output is lost.
  EXPECT_TRUE(closes_as(is_tls() ? CloseReason::peer_closed : CloseReason::reset));
}

class CallbackResetTest : public ResetTest {};
TEST_ON_VARIANTS(CallbackResetTest, .form = Form::callback);

TEST_P(CallbackResetTest, ConnectionWithoutADataHandlerClosesImmediately) {
  establish();
  send_final_input_and_reset();
  EXPECT_TRUE(closes_as(CloseReason::reset));
}

}  // namespace
}  // namespace tactus::test
