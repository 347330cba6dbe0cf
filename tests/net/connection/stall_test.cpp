// After the reactor has stalled, no timeout expires for an event that had already reached the kernel.
// While a connection waits, the reactor sleeps.

#include "net/variant_fixture.hpp"

namespace tactus::test {
namespace {

class ReactorStallTest : public VariantFixture {
 protected:
  /// Stalls for longer than the timeout while input arrives, and then polls timers before that input.
  void expect_input_to_prevent_the_timeout(CloseReason reason) {
    start(collect_input());
    send_from_peer("ping");
    clock.stall(31s);
    ASSERT_TRUE(poll_until([&] { return input == "ping" || close_event; }));
    EXPECT_TRUE(closes_between(30s, 30s, reason));
  }
};
TEST_ON_VARIANTS(ReactorStallTest, .needs_real_kernel = true);

TEST_P(ReactorStallTest, PendingInputPreventsTheReadTimeout) {
  options.read_timeout = 30s;
  expect_input_to_prevent_the_timeout(CloseReason::read_timeout);
}

TEST_P(ReactorStallTest, PendingInputPreventsTheIdleTimeout) {
  idle_timeout = 30s;
  expect_input_to_prevent_the_timeout(CloseReason::idle_timeout);
}

TEST_P(ReactorStallTest, AcknowledgementsPreventTheWriteTimeout) {
  const std::string download = make_random_bytes(mebibyte);
  start(send_and_close(download));
  poll_until_idle();
  peer.exchange();
  clock.stall(2 * options.write_timeout);
  EXPECT_TRUE(peer_receives(download, StreamEnd::complete));
}

/// With a read budget far below the number of connections, most input is still unread when the timers run.
class ServerStallTest : public VariantFixture {
 protected:
  ServerStallTest() : VariantFixture{{.budgets = {.reads = 2}, .read_buffers = 2}} {}

  std::vector<StreamPeer> peers{20};
};
TEST_ON_VARIANTS(ServerStallTest, .side = Side::server, .form = Form::callback, .needs_real_kernel = true);

TEST_P(ServerStallTest, InputBeyondTheReadBudgetPreventsTheReadTimeout) {
  options.read_timeout = 30s;
  server.emplace(reactor, make_server_options(), echo);
  for (StreamPeer& client : peers) client = connect_peer(server->address());
  poll_until_idle();
  for (StreamPeer& client : peers) client.write("ping").flush();
  clock.stall(31s);
  for (StreamPeer& client : peers) EXPECT_TRUE(poll_until([&] { return client.exchange().received == "ping"; }));
  EXPECT_EQ(server->stats().active, peers.size());
}

TEST_P(ServerStallTest, HandshakeWhoseLastMessageHasArrivedDoesNotTimeOut) {
  server.emplace(reactor, make_server_options(), echo);
  for (StreamPeer& client : peers) (client = make_peer(server->address())).exchange();
  ASSERT_TRUE(poll_until([&] { return server->stats().active == peers.size(); }));
  if (is_tls()) {
    for (StreamPeer& client : peers) ASSERT_TRUE(poll_until([&] { return !client.socket.receive().empty(); }));
  }
  poll_until_idle();
  for (StreamPeer& client : peers) client.exchange().write("ping").flush();
  clock.stall(1min);
  for (StreamPeer& client : peers) EXPECT_TRUE(poll_until([&] { return client.exchange().received == "ping"; }));
  EXPECT_EQ(server->stats().failed_handshakes, 0U);
}

/// In each of these states the socket is permanently readable or hung up, which must not keep the reactor awake.
class IdleWaitTest : public VariantFixture {
 protected:
  IdleWaitTest() { options.exit_timeout = 1ms; }
  ~IdleWaitTest() override { destroy_owner(); }

  void start_without_reading() {
    establish(real_reactor_);
    start({[this] {
             collect_input().callback();
             connection.pause_reading();
           },
           []() -> Task<> { co_await sleep(never); }});
  }

  void expect_no_spinning() {
    const Remote remote = real_reactor_.remote();
    for (int iteration = 0; iteration < 20; ++iteration) real_reactor_.poll();
    const std::uint64_t iterations_before = remote.load().turns;
    TimerGroup timers{real_reactor_};
    const Timer stop = timers.after(20ms, [&] { real_reactor_.stop(); });
    real_reactor_.run();
    EXPECT_LT(remote.load().turns - iterations_before, 60U);
    EXPECT_FALSE(close_event);
    connection.abort();
    real_reactor_.poll();
  }

 private:
  Reactor real_reactor_{{.backend = reactor.backend()}};
};
TEST_ON_VARIANTS(IdleWaitTest, .side = Side::server, .needs_real_kernel = true);

TEST_P(IdleWaitTest, PausedWithInputAndFinDoesNotSpin) {
  start_without_reading();
  peer.write("request").shutdown().flush();
  expect_no_spinning();
}

TEST_P(IdleWaitTest, PausedWithInputAndResetDoesNotSpin) {
  start_without_reading();
  send_from_peer("request");
  peer.socket.reset();
  expect_no_spinning();
}

TEST_P(IdleWaitTest, ClosingWithStalledOutputAfterThePeersFinDoesNotSpin) {
  for (const std::size_t size : {160 * kibibyte, mebibyte}) {
    start_without_reading();
    peer.shutdown().flush();
    connection.send(std::string(size, 'x'));
    connection.close();
    expect_no_spinning();
    disconnect();
  }
}

}  // namespace
}  // namespace tactus::test
