// TLS options: certificates, names, ALPN protocols and their files.

#include <gmock/gmock.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <fstream>

#include <tactus/timers/timer_group.hpp>

#include "net/tls/tls_server_fixture.hpp"

namespace tactus::test {
namespace {

using testing::HasSubstr;

using TlsSetupTest = TlsServerFixture;
TEST_ON_BOTH_BACKENDS(TlsSetupTest);

TEST_P(TlsSetupTest, AClientVerifiesANameOrAnAddress) {
  start_server(make_server_options(identity));
  EXPECT_EQ(send_ping({}, "LocalHost"), "ping");
  EXPECT_EQ(server_info->server_name, "localhost");
  EXPECT_EQ(server_info->version, "TLSv1.3");
  EXPECT_EQ(client.connection().tls()->peer_subject, "CN=server");

  EXPECT_EQ(send_ping({}, "127.0.0.1"), "ping");
  EXPECT_EQ(server_info->server_name, "");
}

TEST_P(TlsSetupTest, AClientRejectsTheWrongName) {
  start_server(make_server_options(authority.issue_certificate({.name = "other", .alt_names = "DNS:other.test"})));
  EXPECT_THAT(send_ping({}), HasSubstr("hostname mismatch"));
  EXPECT_THAT(send_ping({}, "127.0.0.1"), HasSubstr("IP address mismatch"));
  EXPECT_FALSE(server_info);
  EXPECT_TRUE(poll_until([&] { return server->stats().failed_handshakes == 2; }));
  EXPECT_EQ(send_ping({.server_name = "other.test."}), "ping");
}

TEST_P(TlsSetupTest, AClientRejectsAnExpiredCertificate) {
  start_server(make_server_options(authority.issue_certificate({.name = "old", .lifetime = -24h})));
  EXPECT_THAT(send_ping({}), HasSubstr("certificate has expired"));
}

TEST_P(TlsSetupTest, AClientRejectsAnUnknownAuthorityUnlessVerificationIsDisabled) {
  const CertificateAuthority untrusted_authority;
  start_server(make_server_options(untrusted_authority.issue_certificate({.name = "server"})));
  EXPECT_THAT(send_ping({}), HasSubstr("unable to get local issuer"));
  EXPECT_THAT(send_ping({.ca_file = "system"}), HasSubstr("unable to get local issuer"));
  EXPECT_EQ(send_ping({.insecure_skip_verify = true}), "ping");
}

TEST_P(TlsSetupTest, EachClientReadsTheCurrentContentOfItsCaFile) {
  start_server(make_server_options(identity));
  const CertificateAuthority other;
  const TlsClientOptions tls{.ca_file = authority.get_path("bundle.pem")};
  authority.write_bundle({other.get_certificate_file(),
                          authority.issue_certificate({.name = "encrypted", .passphrase = "secret"}).key_file,
                          authority.get_certificate_file()});
  EXPECT_EQ(send_ping(tls), "ping");
  EXPECT_EQ(send_ping(tls), "ping");
  authority.write_bundle({other.get_certificate_file()});
  EXPECT_THAT(send_ping(tls), HasSubstr("certificate refused"));
  authority.write_bundle({});
  EXPECT_THROW(send_ping(tls), std::system_error);
  authority.write_bundle({authority.get_certificate_file()});
  EXPECT_EQ(send_ping(tls), "ping");
}

TEST_P(TlsSetupTest, AClientWithNoNameToVerifyIsAnError) {
  const ClientOptions options{.connect = "unix:@tactus-none", .tls = TlsClientOptions{}};
  EXPECT_THROW((TcpClient{reactor, options, [](Connection) {}}), std::invalid_argument);
}

TEST_P(TlsSetupTest, EmptyBracesEnableTls) {
  EXPECT_FALSE(ClientOptions{}.tls);
  EXPECT_TRUE(ClientOptions{.tls = {}}.tls);
  const ServerOptions options{.listen = "127.0.0.1:0", .tls = {}};
  EXPECT_THROW((TcpServer{reactor, options, [](Connection) {}}), std::system_error);
}

TEST_P(TlsSetupTest, TheOptionTakesDesignatorsOptionalsAndNullopt) {
  ClientOptions options{.tls = {.server_name = "a"}};
  ASSERT_TRUE(options.tls);
  EXPECT_EQ(options.tls->server_name, "a");
  options.tls = std::nullopt;
  EXPECT_FALSE(options.tls);
  options.tls = std::optional{TlsClientOptions{.server_name = "b"}};
  options.tls->ca_file = "c";
  ASSERT_TRUE(options.tls);
  EXPECT_EQ(*options.tls, (TlsClientOptions{.ca_file = "c", .server_name = "b"}));
#ifndef __clang__  // It does not elide braces after a designator.
  EXPECT_FALSE(ClientOptions{.tls = std::nullopt}.tls);
  const ClientOptions converted{.tls = std::optional{TlsClientOptions{.server_name = "d"}}};
  EXPECT_EQ(converted.tls->server_name, "d");
#endif
}

TEST_P(TlsSetupTest, FieldsSetWhileTlsIsOffAreRefusedRatherThanServedAsPlaintext) {
  ServerOptions server_options{.listen = "127.0.0.1:0"};
  server_options.tls.certificate_file = "cert.pem";
  EXPECT_THROW((TcpServer{reactor, server_options, [](Connection) {}}), std::invalid_argument);
  ClientOptions client_options{.connect = "127.0.0.1:1"};
  EXPECT_THROW(client_options.tls->ca_file.clear(), std::logic_error);
  client_options.tls.ca_file = "ca.pem";
  EXPECT_THROW((TcpClient{reactor, client_options, [](Connection) {}}), std::invalid_argument);
}

TEST_P(TlsSetupTest, TheServerSelectsACertificateBySni) {
  TlsServerOptions tls = make_server_options(identity);
  tls.other_identities = {authority.issue_certificate({.name = "a", .alt_names = "DNS:a.test"}),
                          authority.issue_certificate({.name = "b", .alt_names = "DNS:*.b.test"})};
  start_server(tls);
  for (const auto& [name, subject] : {std::pair{"a.test", "CN=a"}, {"x.b.test", "CN=b"}, {"localhost", "CN=server"}}) {
    ASSERT_EQ(send_ping({.server_name = name}), "ping");
    EXPECT_EQ(client.connection().tls()->peer_subject, subject);
  }
}

TEST_P(TlsSetupTest, TheServerSelectsItsPreferredAlpnProtocolOrRejectsTheClient) {
  TlsServerOptions tls = make_server_options(identity);
  tls.protocols = {"preferred", "fallback"};
  start_server(tls);
  ASSERT_EQ(send_ping({.protocols = {"other", "fallback", "preferred"}}), "ping");
  EXPECT_EQ(server_info->protocol, "preferred");
  EXPECT_EQ(client.connection().tls()->protocol, "preferred");
  ASSERT_EQ(send_ping({}), "ping");
  EXPECT_EQ(server_info->protocol, "");
  EXPECT_THAT(send_ping({.protocols = {"other"}}), HasSubstr("no application protocol"));
}

TEST_P(TlsSetupTest, ClientCaFileRequiresACertificateFromThatAuthority) {
  TlsServerOptions tls = make_server_options(identity);
  tls.client_ca_file = authority.get_certificate_file();
  tls.other_identities = {authority.issue_certificate({.name = "a", .alt_names = "DNS:a.test"})};
  start_server(tls);
  EXPECT_THAT(send_ping({}), HasSubstr("certificate required"));
  EXPECT_THAT(send_ping({.server_name = "a.test"}), HasSubstr("certificate required"));
  const CertificateAuthority untrusted_authority;
  const TlsIdentity untrusted = untrusted_authority.issue_certificate({.name = "untrusted"});
  EXPECT_THAT(send_ping({.certificate_file = untrusted.certificate_file, .key_file = untrusted.key_file}),
              HasSubstr("unknown ca"));
  EXPECT_FALSE(server_info);

  const TlsIdentity alice = authority.issue_certificate({.name = "alice"});
  ASSERT_EQ(send_ping({.certificate_file = alice.certificate_file, .key_file = alice.key_file}), "ping");
  EXPECT_EQ(server_info->peer_subject, "CN=alice");
}

TEST_P(TlsSetupTest, ReloadingServesNewClientsTheNewCertificateAndKeepsOldConnections) {
  start_server(make_server_options(identity));
  ASSERT_EQ(send_ping({}), "ping");
  const TcpClient old = std::exchange(client, {});

  authority.issue_certificate({.name = "server", .alt_names = "DNS:renewed.test"});
  server->reload_tls();
  EXPECT_EQ(send_ping({.server_name = "renewed.test"}), "ping");

  std::ofstream{identity.key_file} << "truncated key";
  EXPECT_THROW(server->reload_tls(), std::system_error);
  EXPECT_EQ(send_ping({.server_name = "renewed.test"}), "ping");

  response.clear();
  old.connection().send("after reload");
  EXPECT_TRUE(poll_until([&] { return response == "after reload"; }));
}

TEST_P(TlsSetupTest, AnInvalidFileIsAStartupErrorThatNamesIt) {
  const auto& [certificate, key] = identity;
  const std::string missing = authority.get_path("missing.pem");
  const std::string malformed = authority.get_path("malformed.pem");
  std::ofstream{malformed} << "not PEM";
  for (const std::string& invalid_path : {missing, malformed, authority.get_path("")}) {
    EXPECT_THAT(get_startup_error(make_server_options({invalid_path, key})),
                HasSubstr("certificate from " + invalid_path));
    EXPECT_THAT(get_startup_error(make_server_options({certificate, invalid_path})),
                HasSubstr("key from " + invalid_path));
    EXPECT_THAT(get_startup_error({.certificate_file = certificate, .key_file = key, .client_ca_file = invalid_path}),
                HasSubstr(invalid_path));
  }
  EXPECT_THAT(get_startup_error(make_server_options({missing, key})), HasSubstr("No such file"));
  EXPECT_THAT(get_startup_error(make_server_options({certificate, ""})), HasSubstr("key_file is empty"));

  const TlsIdentity other = authority.issue_certificate({.name = "other"});
  EXPECT_THAT(get_startup_error(make_server_options({certificate, other.key_file})),
              HasSubstr(other.key_file + " does not match"));
  const TlsIdentity encrypted = authority.issue_certificate({.name = "encrypted", .passphrase = "secret"});
  EXPECT_THAT(get_startup_error(make_server_options(encrypted)), HasSubstr(encrypted.key_file + " needs a passphrase"));
}

TEST_P(TlsSetupTest, IgnoresStaleErrorsOnTheOpenSslErrorQueue) {
  start_server(make_server_options(identity));
  TimerGroup timers{reactor};
  const Timer error_injector = timers.repeat(0s, []() -> std::optional<Duration> {
    ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
    return 0s;
  });
  EXPECT_EQ(send_ping({}), "ping");
}

}  // namespace
}  // namespace tactus::test
