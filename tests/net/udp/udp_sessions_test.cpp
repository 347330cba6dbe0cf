#include <optional>
#include <string>
#include <vector>

#include <tactus/net/udp_sessions.hpp>

#include "net/udp/raw_udp_client.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

class UdpSessionsTest : public ManualClockTest {
 protected:
  static UdpPeer make_peer(int port) { return Address::parse("127.0.0.1:" + std::to_string(port)); }

  std::vector<int> expired;
  std::optional<UdpSessions<int>> sessions{std::in_place, reactor, SessionOptions{10s, 3},
                                           [this](const UdpPeer&, int& state) { expired.push_back(state); }};
};
TEST_ON_BOTH_BACKENDS(UdpSessionsTest);

TEST_P(UdpSessionsTest, EachSessionExpiresAfterItsOwnIdleTimeout) {
  sessions->touch(make_peer(1), 100);
  sessions->touch(make_peer(2), 200);
  clock.advance(6s);
  EXPECT_EQ(*sessions->touch(make_peer(1), 999), 100);
  clock.advance(4s);
  EXPECT_EQ(expired, std::vector{200});
  EXPECT_EQ(sessions->find(make_peer(2)), nullptr);
  clock.advance(6s - 1ns);
  EXPECT_EQ(sessions->size(), 1U);
  clock.advance(1ns);
  EXPECT_EQ(expired, (std::vector{200, 100}));
}

TEST_P(UdpSessionsTest, MaxSessionsRejectsOnlyNewPeers) {
  for (int port = 1; port <= 3; ++port) sessions->touch(make_peer(port));
  EXPECT_EQ(sessions->touch(make_peer(4)), nullptr);
  EXPECT_NE(sessions->touch(make_peer(3)), nullptr);
  EXPECT_TRUE(sessions->erase(make_peer(1)));
  EXPECT_FALSE(sessions->erase(make_peer(1)));
  EXPECT_NE(sessions->touch(make_peer(4)), nullptr);
  clock.advance(10s);
  EXPECT_EQ(expired.size(), 3U);
}

TEST_P(UdpSessionsTest, ForEachMayEraseAnySession) {
  for (int port = 1; port <= 3; ++port) sessions->touch(make_peer(port), port);
  std::vector<int> visited_states;
  sessions->for_each([&](const UdpPeer& visited, int& state) {
    visited_states.push_back(state);
    sessions->erase(visited);
    sessions->erase(make_peer(2));
  });
  EXPECT_EQ(visited_states, (std::vector{1, 3}));
}

TEST_P(UdpSessionsTest, TheExpiryHandlerMayDestroyTheSessions) {
  sessions.emplace(reactor, SessionOptions{1s}, [this](const UdpPeer&, int& state) {
    sessions.reset();
    expired.push_back(state);
  });
  sessions->touch(make_peer(1), 1);
  sessions->touch(make_peer(2), 2);
  clock.advance(1s);
  EXPECT_EQ(expired, std::vector{1});
}

TEST_P(UdpSessionsTest, ForEachMayDestroyTheSessions) {
  for (int port = 1; port <= 3; ++port) sessions->touch(make_peer(port));
  int visit_count = 0;
  sessions->for_each([&](const UdpPeer&, int&) {
    ++visit_count;
    sessions.reset();
  });
  EXPECT_EQ(visit_count, 1);
}

TEST_P(UdpSessionsTest, AStallDoesNotExpireASessionWhoseDatagramIsWaiting) {
  const UdpSocket socket{reactor, {.listen = "127.0.0.1:0"}, [&](const Datagram& datagram) {
                           if (datagram.bytes == "active") sessions->touch(datagram.peer, 1);
                         }};
  const RawUdpClient client{"127.0.0.1", socket.port()};
  client.send("active");
  ASSERT_TRUE(poll_until([&] { return sessions->size() == 1; }));
  sessions->touch(make_peer(2), 2);

  // The datagram is in the third batch.
  for (int i = 0; i < 150; ++i) client.send("other");
  client.send("active");
  clock.stall(11s);
  ASSERT_TRUE(poll_until([&] { return socket.stats().received == 152 && !expired.empty(); }));
  EXPECT_EQ(expired, std::vector{2});
  clock.advance(10s);
  EXPECT_EQ(expired, (std::vector{2, 1}));
}

TEST_P(UdpSessionsTest, ASocketThatIsNeverEmptyDoesNotPreventExpiry) {
  // Each datagram is replaced by another, so every batch is full.
  std::optional<RawUdpClient> client;
  const UdpSocket socket{reactor, {.listen = "127.0.0.1:0"}, [&](const Datagram&) { client->send("x"); }};
  client.emplace("127.0.0.1", socket.port());
  for (int i = 0; i < 100; ++i) client->send("x");
  sessions->touch(make_peer(1), 1);
  clock.stall(11s);
  EXPECT_TRUE(poll_until([&] { return !expired.empty(); }));
}

TEST_P(UdpSessionsTest, ADestroyedSocketDoesNotPreventExpiry) {
  std::optional<UdpSocket> socket{std::in_place, reactor, UdpOptions{.listen = "127.0.0.1:0"}, [](const Datagram&) {}};
  const RawUdpClient client{"127.0.0.1", socket->port()};
  for (int i = 0; i < 150; ++i) client.send("x");
  sessions->touch(make_peer(1), 1);
  clock.stall(11s);
  reactor.poll();
  ASSERT_TRUE(expired.empty());
  socket.reset();
  EXPECT_TRUE(poll_until([&] { return !expired.empty(); }));
}

}  // namespace
}  // namespace tactus::test
