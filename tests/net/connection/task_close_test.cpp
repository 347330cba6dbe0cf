#include <stdexcept>

#include <tactus/net/connect.hpp>
#include <tactus/reactor/when.hpp>

#include "net/connection/connection_task_fixture.hpp"
#include "net/raw_port.hpp"

namespace tactus::test {
namespace {

class TaskCloseTest : public ConnectionTaskTest {
 protected:
  Task<> log_close(Connection connection) { log = to_string((co_await connection.wait_for_close()).reason); }
};
TEST_ON_BOTH_BACKENDS(TaskCloseTest);

TEST_P(TaskCloseTest, AfterCloseItSaysThatTheOutputWasDelivered) {
  RawPeer client = serve([&](Connection peer) -> Task<> {
    peer.send("bye");
    peer.close();
    EXPECT_TRUE((co_await peer.wait_for_close()).clean());
    log = "done";
  });
  expect_end(client, "bye", CloseReason::closed);
  expect_log("done");
}

TEST_P(TaskCloseTest, ThePeersEndClosesWhenTheOwnerWaitsForNothingElse) {
  serve([&](Connection peer) { return log_close(peer); }).close();
  expect_log(to_string(CloseReason::peer_closed));
}

TEST_P(TaskCloseTest, AHalfCloseCutsNoReplyThatRacesTheWaitOrIsMonitored) {
  TaskHandle monitor;
  const auto reply_late = [](Connection peer) -> Task<> {
    co_await sleep(1s);
    peer.send("late");
  };
  RawPeer client = serve([&](Connection peer) -> Task<> {
    monitor = spawn(reactor, log_close(peer));
    co_await when_any(reply_late(peer), peer.wait_for_close());
  });
  client.shutdown();
  poll_until_idle();
  clock.advance(1s);
  expect_end(client, "late", CloseReason::closed);
  expect_log(to_string(CloseReason::closed));
}

TEST_P(TaskCloseTest, ATimedOutWaitKeepsTheInputAndAHalfClosedConnection) {
  RawPeer client = serve([](Connection peer) -> Task<> {
    EXPECT_FALSE(co_await with_timeout(1s, peer.wait_for_close()));
    co_await echo(peer);
  });
  client.send("kept");
  client.shutdown();
  poll_until_idle();
  clock.advance(1s);
  expect_reply(client, "kept");
}

TEST_P(TaskCloseTest, TheHandlerGetsTheEventAfterTheConnectionIsDestroyed) {
  RawPeer client = serve([&](Connection peer) -> Task<> {
    co_await sleep(1s);
    co_await log_close(peer);
  });
  client.reset();
  ASSERT_TRUE(poll_until([&] { return reason.has_value(); }));
  clock.advance(1s);
  EXPECT_EQ(log, to_string(CloseReason::reset));
  run_task([&]() -> Task<> { EXPECT_EQ((co_await served.wait_for_close()).error, std::errc::not_connected); });
}

TEST_P(TaskCloseTest, AClientGetsTheEventAfterAFailedRead) {
  const TcpServer aborting{
      reactor, {.listen = "127.0.0.1:0"}, [](Connection peer) { peer.on_data([peer](Bytes) { peer.abort(); }); }};
  run_task([&]() -> Task<> {
    auto connection = co_await connect(aborting.address());
    connection.send("x");
    EXPECT_FALSE(co_await connection.read());
    co_await yield();
    EXPECT_EQ((co_await connection.wait_for_close()).reason, CloseReason::reset);
  });
}

TEST_P(TaskCloseTest, DestroyingTheServerEndsTheWait) {
  const RawPeer client = serve(echo);
  const TaskHandle monitor = start_task(log_close(served));
  server.reset();
  expect_log(to_string(CloseReason::aborted));
}

TEST_P(TaskCloseTest, AConnectionThatIsAParameterOfAFailedTaskEndsInAReset) {
  RawPort port;
  port.listen();
  const auto send_half = [](ClientConnection connection) -> Task<> {
    co_await connection.write("half");
    throw std::runtime_error{"failed"};
  };
  run_task([&]() -> Task<> { co_await catch_error_message(send_half(co_await connect(port.address()))); });
  std::optional<RawPeer> peer = port.accept();
  ASSERT_TRUE(poll_until([&] {
    clock.advance(10ms);
    return peer->was_reset() || peer->has_ended();
  }));
  EXPECT_TRUE(peer->was_reset());
  EXPECT_EQ(peer->received, "half");
}

TEST_P(TaskCloseTest, ThePeersEndWaitsForTheReplyThatAnotherTaskSends) {
  Timer reply_timer;
  RawPeer client = serve([&](Connection peer) -> Task<> {
    co_await peer.read();
    reply_timer = peer.timers().after(1s, [peer] { peer.send("late"); });
    co_await peer.wait_for_close();
  });
  client.send("request");
  client.shutdown();
  ASSERT_TRUE(poll_until([&] { return reply_timer.pending(); }));
  poll_until_idle();
  clock.advance(1s);
  expect_end(client, "late", CloseReason::peer_closed);
}

}  // namespace
}  // namespace tactus::test
