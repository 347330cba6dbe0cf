#include <stdexcept>

#include <tactus/net/relay.hpp>
#include <tactus/net/tcp_server.hpp>

#include "net/client_fixture.hpp"
#include "net/tls/certificates.hpp"

namespace tactus::test {
namespace {

class TlsClientTest : public ClientFixture {
 protected:
  TcpClient connect_with_tls(const std::string& host, const Address& address) {
    return connect({.connect = host + ":443",
                    .resolver = make_fixed_resolver({address}),
                    .tls = TlsClientOptions{.ca_file = authority.get_certificate_file()}});
  }

  CertificateAuthority authority;
  TlsIdentity identity = authority.issue_certificate({.name = "db.test", .alt_names = "DNS:db.test"});
  Connection server_connection;
  TcpServer server{
      reactor,
      {.listen = "127.0.0.1:0",
       .tls = TlsServerOptions{.certificate_file = identity.certificate_file, .key_file = identity.key_file}},
      [this](Connection peer) { server_connection = peer; }};
  RawPort port;
};
TEST_ON_BOTH_BACKENDS(TlsClientTest);

TEST_P(TlsClientTest, ConnectsToTheNameThatItVerified) {
  const TcpClient client = connect_with_tls("db.test", server.address());
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(client.connection().tls().value().peer_subject, "CN=db.test");
  EXPECT_EQ(server_connection.tls().value().server_name, "db.test");
}

TEST_P(TlsClientTest, AVerificationFailureNamesItsCause) {
  const TcpClient client = connect_with_tls("other.test", server.address());
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(get_last_failure(), "TLS handshake with other.test:443");
  EXPECT_NE(failures.at(0).code().message().find("mismatch"), std::string::npos) << failures[0].what();
}

TEST_P(TlsClientTest, TheHandshakeFailsIfTheServerClosesOrDoesNotRespond) {
  port.listen();
  const TcpClient dropped = connect_with_tls("db.test", port.address());
  RawPeer peer = accept(port);
  peer.shutdown();
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(failures.at(0).code(), std::errc::connection_aborted);
  EXPECT_TRUE(get_last_failure().starts_with("TLS handshake with db.test:443 (")) << get_last_failure();

  const TcpClient ignored = connect_with_tls("db.test", port.address());
  peer = accept(port);
  ASSERT_TRUE(poll_until([&] { return !peer.receive().empty(); }));
  clock.advance(10s - 1ns);
  EXPECT_EQ(count_results(), 1U);
  clock.advance(1ns);
  EXPECT_EQ(failures.at(1).code(), std::errc::timed_out);
}

TEST_P(TlsClientTest, ARelayDistinguishesTruncationFromACleanClose) {
  port.listen();
  for (const bool truncated : {false, true}) {
    const TcpClient secure = connect_with_tls("db.test", server.address());
    const TcpClient plain = connect({.connect = port.format_address()});
    ASSERT_TRUE(wait_for_results(count_results() + 2));
    RawPeer peer = accept(port);
    relay(secure.connection(), plain.connection());
    server_connection.send("reply");
    ASSERT_TRUE(poll_until([&] { return peer.receive() == "reply"; }));
    // A connection whose handler has failed sends a FIN without close_notify.
    server_connection.on_data(
        [&](Bytes) { truncated ? throw std::runtime_error{"handler failed"} : server_connection.close(); });
    peer.send("end");
    ASSERT_TRUE(poll_until([&] { return peer.has_ended() || peer.was_reset(); }));
    EXPECT_EQ(peer.was_reset(), truncated);
  }
  EXPECT_EQ(take_errors(), std::vector<std::string>{"handler failed"});
}

}  // namespace
}  // namespace tactus::test
