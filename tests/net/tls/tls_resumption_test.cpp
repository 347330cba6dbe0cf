#include <gmock/gmock.h>

#include <atomic>
#include <ctime>

#include "net/tls/openssl_peer.hpp"
#include "net/tls/tls_server_fixture.hpp"

namespace {
std::atomic<std::time_t> time_offset_seconds{0};
}

/// Replaces the clock with which OpenSSL checks certificates, in this program only.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" std::time_t time(std::time_t* result) noexcept {
  const std::time_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()) + time_offset_seconds;
  if (result != nullptr) *result = now;
  return now;
}

namespace tactus::test {
namespace {

using testing::HasSubstr;

class TlsResumptionTest : public TlsServerFixture {
 protected:
  ~TlsResumptionTest() override { time_offset_seconds = 0; }

  static void advance_time(Duration interval) { time_offset_seconds += interval / 1s; }

  void start_greeting_server(const std::string& client_ca_file = {}) {
    TlsServerOptions tls = make_server_options(identity);
    tls.client_ca_file = client_ca_file;
    server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .tls = tls}, [](Connection peer) {
      peer.send("hello");
      peer.on_data([](Bytes) {});
    });
    session.reset();
  }

  /// Offers `session`, and replaces it with the new one. Returns "resumed", "full handshake" or the error message.
  std::string reconnect(int version, const TlsIdentity& client_identity = {}) {
    OpenSslPeer peer{RawPeer{server->address()},
                     {.max_version = version, .identity = client_identity, .session = session.get()}};
    EXPECT_TRUE(poll_until([&] { return peer.poll_for_data(); }));
    if (peer.result != "hello") return peer.result;
    session = peer.get_session();
    return peer.is_resumed() ? "resumed" : "full handshake";
  }

  /// A ticket begins with the name of its key.
  [[nodiscard]] std::string get_ticket_key_name() const {
    const unsigned char* ticket = nullptr;
    std::size_t size = 0;
    SSL_SESSION_get0_ticket(session.get(), &ticket, &size);
    return {ticket, ticket + std::min<std::size_t>(size, 16)};
  }

  static constexpr std::array versions{TLS1_2_VERSION, TLS1_3_VERSION};
  SslSession session{nullptr, &SSL_SESSION_free};
};
TEST_ON_BOTH_BACKENDS(TlsResumptionTest);

TEST_P(TlsResumptionTest, ATicketDoesNotOutliveAnyCertificateInTheClientsChain) {
  for (const int version : versions) {
    for (const bool is_issuer_expiring : {false, true}) {
      const CertificateAuthority issuer{&authority, is_issuer_expiring ? 30min : 12h};
      TlsIdentity alice = issuer.issue_certificate({.name = "alice", .lifetime = is_issuer_expiring ? 12h : 30min});
      alice.certificate_file = issuer.write_bundle({alice.certificate_file, issuer.get_certificate_file()});
      start_greeting_server(authority.get_certificate_file());
      EXPECT_EQ(reconnect(version, alice), "full handshake");
      // The second resumption uses a ticket from a resumed session, which had no chain to verify.
      EXPECT_EQ(reconnect(version, alice), "resumed");
      EXPECT_EQ(reconnect(version, alice), "resumed");
      advance_time(31min);
      EXPECT_THAT(reconnect(version, alice), HasSubstr("certificate expired"));
    }
  }
}

TEST_P(TlsResumptionTest, AClientThatIsRevokedByAReloadCannotResume) {
  const TlsIdentity alice = authority.issue_certificate({.name = "alice"});
  for (const int version : versions) {
    start_greeting_server(authority.write_bundle({authority.get_certificate_file()}));
    EXPECT_EQ(reconnect(version, alice), "full handshake");
    authority.write_bundle({authority.get_certificate_file(), authority.write_crl({alice.certificate_file})});
    EXPECT_EQ(reconnect(version, alice), "resumed");
    server->reload_tls();
    EXPECT_THAT(reconnect(version, alice), HasSubstr("certificate revoked"));
  }
}

TEST_P(TlsResumptionTest, TheTicketKeyRotatesAndThePreviousKeyStillDecrypts) {
  for (const int version : versions) {
    start_greeting_server();
    ASSERT_EQ(reconnect(version), "full handshake");
    const std::string first_key_name = get_ticket_key_name();

    advance_time(90min);
    session.reset();
    ASSERT_EQ(reconnect(version), "full handshake");
    EXPECT_EQ(get_ticket_key_name(), first_key_name);

    advance_time(40min);
    EXPECT_EQ(reconnect(version), "resumed");
    EXPECT_NE(get_ticket_key_name(), first_key_name);

    advance_time(5h);
    EXPECT_EQ(reconnect(version), "full handshake");
  }
}

TEST_P(TlsResumptionTest, ATicketDoesNotOutliveACrl) {
  const TlsIdentity alice = authority.issue_certificate({.name = "alice"});
  for (const int version : versions) {
    start_greeting_server(authority.write_bundle({authority.get_certificate_file(), authority.write_crl({}, 30min)}));
    EXPECT_EQ(reconnect(version, alice), "full handshake");
    EXPECT_EQ(reconnect(version, alice), "resumed");
    advance_time(31min);
    EXPECT_THAT(reconnect(version, alice), HasSubstr("expired"));
  }
}

TEST_P(TlsResumptionTest, RenewalDoesNotExtendASessionBeyondTwoHours) {
  for (const int version : versions) {
    start_greeting_server();
    EXPECT_EQ(reconnect(version), "full handshake");
    for (const char* expected : {"resumed", "resumed", "full handshake", "resumed"}) {
      advance_time(50min);
      EXPECT_EQ(reconnect(version), expected);
    }
  }
}

}  // namespace
}  // namespace tactus::test
