// A connection's handle, and the connection's state, timers and socket options.

#include <linux/tcp.h>
#include <netinet/in.h>

#include <unordered_set>

#include "net/server_fixture.hpp"

namespace tactus::test {
namespace {

class HandleTest : public ServerFixture {};
TEST_ON_BOTH_BACKENDS(HandleTest);

void expect_inert(Connection stale) {
  stale.on_data([](Bytes) { ADD_FAILURE(); });
  stale.on_frame(Framing::lines(), [](Bytes) { ADD_FAILURE(); });
  stale.on_end([] { ADD_FAILURE(); });
  stale.on_drained([] { ADD_FAILURE(); });
  stale.on_close([](const CloseEvent&) { ADD_FAILURE(); });
  stale.resume_reading();
  stale.pause_reading();
  stale.read_while_backed_up();
  stale.set_idle_timeout(1ns);
  stale.set_option(SOL_SOCKET, SO_KEEPALIVE, 0);
  stale.shutdown();
  stale.close();
  stale.abort();
  EXPECT_FALSE(stale.send("x") || stale.send(Payload{"x"}) || stale.send(Framing::lines(), "x"));
  EXPECT_FALSE(stale.is_open() || stale.backed_up() || stale.tls() || stale.state<int>() || stale.remote().close());
  EXPECT_EQ(stale.queued() + stale.unread().size() + stale.bytes_received() + stale.bytes_sent(), 0U);
  EXPECT_EQ(stale.option(SOL_SOCKET, SO_KEEPALIVE), 0);
  EXPECT_EQ(stale.local_address().to_string() + stale.peer_address().to_string(), "");
  EXPECT_THROW(stale.emplace_state<int>(), std::logic_error);
  EXPECT_THROW(static_cast<void>(stale.timers()), std::logic_error);
  EXPECT_THROW(static_cast<void>(stale.reactor()), std::logic_error);
}

TEST_P(HandleTest, StaleHandleNeverReachesANewerConnection) {
  expect_inert(Connection{});
  start({}, echo);
  const Connection stale = peer;
  const RemoteConnection stale_remote = peer.remote();
  stale.abort();
  ASSERT_TRUE(closes_once(CloseReason::aborted));

  client = connect();
  expect_inert(stale);
  EXPECT_FALSE(stale_remote.send("stale"));
  EXPECT_TRUE(stale_remote.close());
  clock.advance(1s);
  client.send("fresh");
  EXPECT_TRUE(client_receives("fresh"));
  EXPECT_EQ((std::unordered_set<Connection>{stale, peer, peer, {}}.size()), 3U);
  EXPECT_NE(stale < peer, peer < stale);
  EXPECT_EQ(Connection{}.id(), 0U);
}

TEST_P(HandleTest, StateAddressesAndCountersAreValidInTheCloseHandler) {
  start({}, echo);
  const auto token = std::make_shared<int>();
  peer.emplace_state<std::shared_ptr<int>>(token);
  peer.emplace_state<std::string>(3, 'x') += "y";
  EXPECT_THROW(peer.emplace_state<std::string>(), std::logic_error);
  EXPECT_EQ(peer.state<int>(), nullptr);
  const Address address = peer.peer_address();
  peer.on_close([&, token](const CloseEvent& event) {
    closes.push_back(event);
    EXPECT_EQ(*peer.state<std::string>(), "xxxy");
    EXPECT_EQ(peer.peer_address().to_string(), address.to_string());
    EXPECT_EQ(peer.bytes_received(), 4U);
    EXPECT_EQ(peer.bytes_sent(), 4U);
    EXPECT_FALSE(peer.is_open());
  });
  client.send("ping");
  ASSERT_TRUE(client_receives("ping"));
  client.reset();
  EXPECT_TRUE(closes_once(CloseReason::reset));
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(HandleTest, UserTimersAreIndependentOfTimeouts) {
  start({.idle_timeout = 30s});
  EXPECT_EQ(&peer.reactor(), &reactor);
  peer.timers().after(1s, [&] { peer.send("tick"); }).detach();
  clock.advance(1s);
  EXPECT_TRUE(client_receives("tick"));
  peer.timers().cancel_all();
  peer.timers().pause();
  EXPECT_TRUE(closes_after(30s, CloseReason::idle_timeout));
}

TEST_P(HandleTest, NoDelayAndKeepaliveAreOnByDefault) {
  start();
  EXPECT_EQ(peer.option(IPPROTO_TCP, TCP_NODELAY), 1);
  EXPECT_EQ(peer.option(SOL_SOCKET, SO_KEEPALIVE), 1);
  EXPECT_EQ(peer.option(IPPROTO_TCP, TCP_KEEPIDLE), 60);
  EXPECT_FALSE(peer.tls());
}

TEST_P(HandleTest, SocketOptionsCanBeChanged) {
  start({.connection = {.no_delay = false, .keepalive = never}});
  EXPECT_EQ(peer.option(IPPROTO_TCP, TCP_NODELAY), 0);
  EXPECT_EQ(peer.option(SOL_SOCKET, SO_KEEPALIVE), 0);
  peer.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  EXPECT_EQ(peer.option(IPPROTO_TCP, TCP_NODELAY), 1);
  EXPECT_THROW(peer.set_option(SOL_SOCKET, -1, 1), std::system_error);
  EXPECT_THROW(static_cast<void>(peer.option(SOL_SOCKET, -1)), std::system_error);
}

}  // namespace
}  // namespace tactus::test
