// Protocol versions and cipher suites, of a tactus server and of a tactus client against a plain OpenSSL peer.

#include <gmock/gmock.h>

#include "net/raw_port.hpp"
#include "net/tls/openssl_peer.hpp"
#include "net/tls/tls_server_fixture.hpp"

namespace tactus::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class TlsCipherTest : public TlsServerFixture {
 protected:
  /// Returns the suite that a tactus server and a tactus client each negotiate with `peer_options`, or "rejected".
  std::array<std::string, 2> negotiate(TlsServerOptions tls, OpenSslPeer::Options peer_options) {
    const auto send_greeting = [](Connection connection) { connection.send("hello"); };
    tls.certificate_file = identity.certificate_file;
    tls.key_file = identity.key_file;
    server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .tls = tls}, send_greeting);
    const std::string server_suite = run_handshake(RawPeer{server->address()}, peer_options);

    RawPort port;
    port.listen();
    const TlsClientOptions client_tls{.ca_file = authority.get_certificate_file(),
                                      .min_version = tls.min_version,
                                      .cipher_list = tls.cipher_list,
                                      .tls_1_3_cipher_suites = tls.tls_1_3_cipher_suites};
    client = {reactor, {.connect = port.format_address(), .tls = client_tls}, send_greeting, [](const auto&) {}};
    std::optional<RawPeer> accepted;
    EXPECT_TRUE(poll_until([&] { return (accepted = port.accept()).has_value(); }));
    peer_options.role = OpenSslPeer::Role::server;
    peer_options.identity = identity;
    return {server_suite, run_handshake(std::move(accepted).value(), peer_options)};
  }

 private:
  std::string run_handshake(RawPeer socket, const OpenSslPeer::Options& options) {
    OpenSslPeer peer{std::move(socket), options};
    EXPECT_TRUE(poll_until([&] { return peer.poll_for_data(); }));
    return peer.result == "hello" ? peer.get_cipher_name() : "rejected";
  }
};
TEST_ON_BOTH_BACKENDS(TlsCipherTest);

TEST_P(TlsCipherTest, TheDefaultAllowsOnlyEcdheWithAead) {
  const std::string suite = "ECDHE-ECDSA-AES128-GCM-SHA256";
  EXPECT_THAT(negotiate({}, {.max_version = TLS1_2_VERSION, .cipher_list = suite}), Each(suite));
  EXPECT_THAT(negotiate({}, {.max_version = TLS1_2_VERSION, .cipher_list = "ALL:!ECDHE+AESGCM:!ECDHE+CHACHA20"}),
              Each("rejected"));
}

TEST_P(TlsCipherTest, TheCipherOptionsReplaceTheDefaults) {
  const std::string cbc_suite = "ECDHE-ECDSA-AES128-SHA256";
  EXPECT_THAT(negotiate({.cipher_list = cbc_suite}, {.max_version = TLS1_2_VERSION}), Each(cbc_suite));
  const std::string tls_1_3_suite = "TLS_CHACHA20_POLY1305_SHA256";
  EXPECT_THAT(negotiate({.tls_1_3_cipher_suites = tls_1_3_suite}, {}), Each(tls_1_3_suite));
}

TEST_P(TlsCipherTest, AnonymousSuitesAreNeverEnabled) {
  EXPECT_THAT(negotiate({.cipher_list = "ALL:@SECLEVEL=0"},
                        {.max_version = TLS1_2_VERSION, .cipher_list = "aNULL:@SECLEVEL=0"}),
              Each("rejected"));
}

TEST_P(TlsCipherTest, MinVersionRejectsAnOlderPeer) {
  EXPECT_THAT(negotiate({.min_version = TlsVersion::tls_1_3}, {.max_version = TLS1_2_VERSION}), Each("rejected"));
  EXPECT_THAT(negotiate({.min_version = TlsVersion::tls_1_3}, {}), Each(testing::StartsWith("TLS_")));
}

TEST_P(TlsCipherTest, AnOptionThatMatchesNoSuiteIsAStartupError) {
  EXPECT_THAT(get_startup_error({.cipher_list = "UNKNOWN"}), HasSubstr("cipher_list to UNKNOWN"));
  EXPECT_THAT(get_startup_error({.tls_1_3_cipher_suites = "UNKNOWN"}), HasSubstr("tls_1_3_cipher_suites to UNKNOWN"));
}

}  // namespace
}  // namespace tactus::test
