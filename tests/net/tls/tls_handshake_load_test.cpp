// Many handshakes at once, and the report of those that fail.

#include <algorithm>

#include "net/variant_fixture.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class HandshakeTest : public VariantFixture {
 protected:
  void listen_and_record_failures() {
    ServerOptions server_options = make_server_options();
    server_options.on_handshake_failure = [this](const Address& address, const CloseEvent& event) {
      failures.emplace_back(address, event);
    };
    server.emplace(reactor, server_options, echo);
  }

  /// Waits for one failure, which must name the local address of `client`.
  void expect_failure(const RawPeer& client, CloseReason expected) {
    sockaddr_storage storage{};
    socklen_t length = sizeof storage;
    ASSERT_EQ(::getsockname(client.fd(), reinterpret_cast<sockaddr*>(&storage), &length), 0);
    ASSERT_TRUE(poll_until([&] {
      clock.advance(10ms);
      return !failures.empty();
    }));
    EXPECT_EQ(failures[0].first, (Address{reinterpret_cast<sockaddr*>(&storage), length}));
    EXPECT_EQ(failures[0].second.reason, expected);
    EXPECT_EQ(server->stats().failed_handshakes, failures.size());
  }

  std::vector<std::pair<Address, CloseEvent>> failures;
};
TEST_ON_VARIANTS(HandshakeTest, .side = Side::server, .security = Security::tls, .form = Form::callback,
                 .needs_real_kernel = true);

TEST_P(HandshakeTest, InvalidHandshakeIsReportedWithItsPeerAndError) {
  listen_and_record_failures();
  RawPeer client{server->address()};
  client.send("GET / HTTP/1.1\r\n\r\n");
  expect_failure(client, CloseReason::tls_failed);
  EXPECT_TRUE(failures.at(0).second.error);
}

TEST_P(HandshakeTest, TimeoutIsReportedWithItsPeer) {
  listen_and_record_failures();
  expect_failure(RawPeer{server->address()}, CloseReason::handshake_timeout);
}

TEST_P(HandshakeTest, ResetIsReportedWithItsPeer) {
  listen_and_record_failures();
  RawPeer client{server->address()};
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 1; }));
  client.reset();
  ASSERT_TRUE(poll_until([&] { return !failures.empty(); }));
  EXPECT_EQ(failures[0].first.host(), "127.0.0.1");
  EXPECT_EQ(failures[0].second.reason, CloseReason::reset);
}

TEST_P(HandshakeTest, FailureAfterTheHandshakeIsNotReported) {
  listen_and_record_failures();
  peer = connect_peer(server->address());
  peer.write("ping");
  ASSERT_TRUE(peer_receives("ping"));
  peer.socket.reset();
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 0; }));
  EXPECT_TRUE(failures.empty());
}

TEST_P(HandshakeTest, BurstOfHandshakesIsSpreadOverIterations) {
  Reactor server_reactor{{.backend = GetParam().backend}};  // The budget is measured on the real clock.
  const TcpServer local_server{server_reactor, make_server_options(), echo};
  std::vector<StreamPeer> clients(60);
  for (StreamPeer& client : clients) client = make_peer(local_server.address());
  ASSERT_TRUE(wait_until([&] { return server_reactor.poll(), local_server.stats().active == clients.size(); }));
  for (StreamPeer& client : clients) client.exchange();

  std::ptrdiff_t answered_count = 0;
  std::ptrdiff_t max_per_iteration = 0;
  ASSERT_TRUE(wait_until([&] {
    server_reactor.poll();
    const auto count =
        std::ranges::count_if(clients, [](StreamPeer& client) { return client.exchange().is_established(); });
    max_per_iteration = std::max(max_per_iteration, count - std::exchange(answered_count, count));
    return count == std::ssize(clients);
  }));
  EXPECT_LT(max_per_iteration, std::ssize(clients) * 3 / 4);
}

}  // namespace
}  // namespace tactus::test
