// Connects and lookups that finish while the reactor is stalled past `connect_timeout`.

#include <optional>
#include <vector>

#include "net/client_fixture.hpp"

namespace tactus::test {
namespace {

class ConnectorTest : public ClientFixture {
 protected:
  ConnectorTest() { port.listen(); }

  /// Returns a resolver that stores its lookup in `pending_lookup`.
  Resolver make_deferred_resolver() {
    return [this](Lookup lookup) { pending_lookup = std::move(lookup); };
  }

  RawPort port;
  std::optional<Lookup> pending_lookup;
};
TEST_ON_BOTH_BACKENDS(ConnectorTest);

TEST_P(ConnectorTest, ConnectsThatFinishDuringAStallDoNotTimeOut) {
  // More connects than one iteration's budget of events.
  std::vector<TcpClient> clients(300);
  for (TcpClient& client : clients) client = connect({.connect = port.format_address()});
  std::vector<RawPeer> peers;
  peers.push_back(accept(port));
  clock.stall(11s);
  while (peers.size() < clients.size()) peers.push_back(accept(port));
  ASSERT_TRUE(wait_for_results(clients.size()));
  EXPECT_EQ(get_last_failure(), "no failure");
}

TEST_P(ConnectorTest, AnAnswerThatIsQueuedDuringAStallDoesNotTimeOut) {
  const TcpClient client = connect({.connect = "db.test:1", .resolver = make_deferred_resolver()});
  ASSERT_TRUE(poll_until([&] { return pending_lookup.has_value(); }));
  // More posts precede the answer than one iteration runs.
  for (int i = 0; i < 3000; ++i) reactor.remote().post([] {});
  pending_lookup.value().answer({port.address()});
  clock.stall(11s);
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(get_last_failure(), "no failure");
}

TEST_P(ConnectorTest, AConnectThatHangsAfterAStalledLookupStillTimesOut) {
  port.fill_backlog();
  const TcpClient client = connect({.connect = "db.test:1", .resolver = make_deferred_resolver()});
  ASSERT_TRUE(poll_until([&] { return pending_lookup.has_value(); }));
  pending_lookup.value().answer({port.address()});
  clock.stall(11s);
  poll_until_idle();
  clock.advance(10s - 1ns);
  EXPECT_EQ(count_results(), 0U);
  clock.advance(1ns);
  EXPECT_EQ(failures.at(0).code(), std::errc::timed_out);
}

TEST_P(ConnectorTest, ARefusalDuringAStallLeadsToTheNextAddress) {
  const RawPort closed_port;
  const TcpClient client = connect({.connect = "db.test:1", .resolver = make_deferred_resolver()});
  ASSERT_TRUE(poll_until([&] { return pending_lookup.has_value(); }));
  pending_lookup.value().answer({closed_port.address(), port.address()});
  reactor.remote().post([&] { clock.stall(11s); });  // It runs just after the first connect starts.
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(client.connection().peer_address(), port.address()) << get_last_failure();
}

TEST_P(ConnectorTest, AStallStartsNoSecondConnectIfTheFirstHasFinished) {
  // More connects than one iteration's budget of events, so some attempt delays expire before their events.
  std::vector<TcpClient> clients(300);
  const Resolver resolver = make_fixed_resolver({port.address(), port.address()});
  for (TcpClient& client : clients) client = connect({.connect = "db.test:1", .resolver = resolver});
  std::vector<RawPeer> peers;
  peers.push_back(accept(port));
  clock.stall(1s);
  while (peers.size() < clients.size()) peers.push_back(accept(port));
  ASSERT_TRUE(wait_for_results(clients.size()));
  EXPECT_FALSE(port.accept());
}

}  // namespace
}  // namespace tactus::test
