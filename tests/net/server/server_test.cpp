// The server: connection limits, fairness and shutdown.

#include <algorithm>

#include <tactus/timers/sleep.hpp>

#include "net/server_fixture.hpp"

namespace tactus::test {
namespace {

class ServerTest : public ServerFixture {
 protected:
  void start_shutdown(const ShutdownOptions& options) {
    server->shutdown(options, [this] { ++shutdown_count; });
  }

  int shutdown_count = 0;
};
TEST_ON_BOTH_BACKENDS(ServerTest);

TEST_P(ServerTest, RefusesConnectionsOverTheLimitUntilOneCloses) {
  start({.max_connections = 1}, echo);
  RawPeer extra{server->address()};
  EXPECT_TRUE(poll_until([&] { return extra.has_ended(); }));
  client.send("ping");
  ASSERT_TRUE(client_receives("ping"));
  client.close();
  ASSERT_TRUE(closes_once(CloseReason::peer_closed));
  client = connect();
  peer.send("hi");
  ASSERT_TRUE(client_receives("hi"));

  const ServerStats stats = server->stats();
  EXPECT_EQ(std::tuple(stats.active, stats.accepted, stats.refused), std::tuple(1U, 2U, 1U));
  EXPECT_EQ(std::tuple(stats.bytes_received, stats.bytes_sent), std::tuple(4U, 6U));
}

TEST_P(ServerTest, ATaskThatOutlivesItsConnectionCountsAgainstTheLimit) {
  server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .max_connections = 1},
                 [this](Connection accepted) -> Task<> {
                   peer = accepted;
                   accepted.abort();
                   co_await sleep(1s);
                 });
  client = connect();
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 0; }));
  RawPeer second{server->address()};
  ASSERT_TRUE(poll_until([&] { return second.has_ended() || second.was_reset(); }));
  EXPECT_EQ(server->stats().refused, 1U);
  clock.advance(1s);
  poll_until_idle();
  client = connect();
}

TEST_P(ServerTest, HandlerCanMoveTheServer) {
  std::optional<TcpServer> moved;
  listen({}, [&](Connection accepted) {
    moved = std::move(server);
    echo(accepted);
  });
  client = connect();
  *server = std::move(*moved);
  client.send("ping");
  EXPECT_TRUE(client_receives("ping"));
  EXPECT_EQ(server->stats().active, 1U);
}

TEST_P(ServerTest, ShutdownFreesTheAddressAndWaitsForTheLastConnection) {
  start({.listen = make_unique_unix_address()}, echo);
  start_shutdown({});
  EXPECT_THROW(RawPeer{server->address()}, std::system_error);
  client.send("ping");
  EXPECT_TRUE(client_receives("ping"));
  EXPECT_EQ(shutdown_count, 0);
  client.close();
  EXPECT_TRUE(closes_once(CloseReason::peer_closed));
  clock.advance(1h);
  EXPECT_EQ(shutdown_count, 1);
}

TEST_P(ServerTest, ShutdownOfAnEmptyServerReportsLaterAndMayDestroyIt) {
  listen();
  server->shutdown({}, [&] { server.reset(); });
  EXPECT_TRUE(server);
  EXPECT_TRUE(poll_until([&] { return !server; }));
}

TEST_P(ServerTest, ShutdownClosesRemainingConnectionsAtTheEarliestDeadline) {
  start();
  server->shutdown({.deadline = 10s}, [] { ADD_FAILURE(); });
  server->shutdown({.deadline = 3s}, [] { ADD_FAILURE(); });
  start_shutdown({.deadline = 1h});
  EXPECT_TRUE(closes_after(3s, CloseReason::server_shutdown));
  EXPECT_EQ(shutdown_count, 1);
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
}

TEST_P(ServerTest, ShutdownResetsAConnectionWithQueuedOutput) {
  start();
  peer.send(make_random_bytes(mebibyte));
  start_shutdown({});
  ASSERT_TRUE(closes_after(10s, CloseReason::server_shutdown));
  EXPECT_GT(closes[0].unsent, 0U);
  EXPECT_TRUE(poll_until([&] { return client.was_reset(); }));
}

TEST_P(ServerTest, ShutdownIdleTimeoutAppliesToEveryIdleConnection) {
  start({.listen = make_unique_unix_address()});
  const RawPeer lingering = connect();
  peer.close();
  const RawPeer long_timeout_client = connect();
  start_shutdown({.idle_timeout = 1s});
  peer.set_idle_timeout(1h);
  poll_until_idle();
  clock.advance(1s - 1ns);
  EXPECT_EQ(closes.size(), 0U);
  clock.advance(1ns);
  poll_until_idle();
  EXPECT_EQ(closes.size(), 3U);
  EXPECT_EQ(shutdown_count, 1);
}

TEST_P(ServerTest, ShutdownIdleTimeoutExemptsConnectionsWithQueuedOutput) {
  const std::string reply = make_random_bytes(8 * mebibyte);
  start();
  peer.send(reply);
  RawPeer closing = connect();
  peer.send(reply);
  peer.close();
  poll_until_idle();
  start_shutdown({.deadline = 10s, .idle_timeout = 1s});
  clock.advance(9s);
  ASSERT_TRUE(closes.empty());
  EXPECT_TRUE(poll_until([&] { return client.receive() == reply && closing.receive() == reply; }));
}

TEST_P(ServerTest, ZeroDelayTimersAndPostsDoNotStarveConnections) {
  start({}, echo);
  std::uint64_t expiry_count = 0;
  Timer timer = peer.timers().after(0s, [&] {
    ++expiry_count;
    timer.restart(0s);
  });
  std::function<void()> repost = [&] { reactor.remote().post([&] { repost(); }); };
  repost();
  const std::uint64_t iterations_before = reactor.remote().load().turns;
  std::string expected;
  for (int exchange = 0; exchange < 100; ++exchange) {
    client.send("x");
    ASSERT_TRUE(client_receives(expected += "x"));
  }
  reactor.stop();
  reactor.run();
  EXPECT_GE(expiry_count, 100U);
  EXPECT_LE(expiry_count, reactor.remote().load().turns - iterations_before);
}

TEST_P(ServerTest, StaleEventNeverReachesAReusedDescriptor) {
  std::vector<Connection> candidates;
  listen({.idle_timeout = 1h}, [&](Connection accepted) {
    candidates.push_back(accepted);
    accepted.on_data([&, accepted](Bytes bytes) {
      accepted.send(bytes);
      if (std::count(candidates.begin(), candidates.end(), accepted) == 0) return;
      for (const Connection candidate : std::exchange(candidates, {})) {
        if (candidate != accepted) candidate.abort();
      }
    });
  });
  for (int round = 0; round < 100; ++round) {
    std::vector<RawPeer> old_clients(2);
    for (RawPeer& raw_client : old_clients) raw_client = connect();
    reactor.poll();
    for (RawPeer& raw_client : old_clients) raw_client.send("old");
    ASSERT_TRUE(poll_until([&] { return candidates.empty(); }));
    for (RawPeer& raw_client : old_clients) raw_client.send("stale");
    client = connect();
    client.send("new");
    ASSERT_TRUE(client_receives("new")) << "round " << round;
    ASSERT_TRUE(poll_until([&] { return old_clients[0].was_reset() || old_clients[1].was_reset(); }));
  }
}

}  // namespace
}  // namespace tactus::test
