// Certificate verification: intermediate CAs, CRLs and name matching.

#include <gmock/gmock.h>

#include <stdexcept>

#include "net/tls/tls_server_fixture.hpp"

namespace tactus::test {
namespace {

using testing::HasSubstr;

class TlsTrustTest : public TlsServerFixture {
 protected:
  /// Checks that a client accepts `peer` from a server, and that a server accepts it from a client.
  void expect_accepted(const TlsIdentity& peer, const std::string& ca_file) {
    EXPECT_EQ(verify_server(peer, ca_file), "ping");
    EXPECT_EQ(verify_client(peer, ca_file), "ping");
  }

  /// A client reports OpenSSL's verification error, and a server sends a TLS alert.
  void expect_rejected(const TlsIdentity& peer, const std::string& ca_file, const char* error, const char* alert) {
    EXPECT_THAT(verify_server(peer, ca_file), HasSubstr(error));
    EXPECT_THAT(verify_client(peer, ca_file), HasSubstr(alert));
    EXPECT_FALSE(server_info);
  }

  std::string get_load_error(const std::string& ca_file) {
    TlsServerOptions tls = make_server_options(identity);
    tls.client_ca_file = ca_file;
    return get_startup_error(tls);
  }

  CertificateAuthority root;
  CertificateAuthority intermediate{&root};
  std::string root_file = root.get_certificate_file();
  std::string intermediate_file = intermediate.get_certificate_file();

 private:
  std::string verify_server(const TlsIdentity& peer, const std::string& ca_file) {
    server_info.reset();
    start_server(make_server_options(peer));
    return send_ping({.ca_file = ca_file});
  }

  std::string verify_client(const TlsIdentity& peer, const std::string& ca_file) {
    start_server(
        {.certificate_file = identity.certificate_file, .key_file = identity.key_file, .client_ca_file = ca_file});
    return send_ping({.certificate_file = peer.certificate_file, .key_file = peer.key_file});
  }
};
TEST_ON_BOTH_BACKENDS(TlsTrustTest);

TEST_P(TlsTrustTest, AnIntermediateCaIsTrustedWithoutItsRoot) {
  expect_accepted(intermediate.issue_certificate({.name = "peer"}), intermediate_file);
}

TEST_P(TlsTrustTest, AnIntermediateCaDoesNotMakeItsRootOrSiblingsTrusted) {
  const CertificateAuthority sibling{&root};
  TlsIdentity peer = sibling.issue_certificate({.name = "peer"});
  peer.certificate_file = sibling.write_bundle({peer.certificate_file, sibling.get_certificate_file()});
  expect_accepted(peer, root_file);
  expect_rejected(peer, intermediate_file, "unable to get local issuer", "unknown ca");
  expect_rejected(root.issue_certificate({.name = "peer"}), intermediate_file, "unable to get local issuer",
                  "unknown ca");
}

TEST_P(TlsTrustTest, AnExpiredIntermediateCaIsNotTrusted) {
  const CertificateAuthority expired{&root, -1h};
  expect_rejected(expired.issue_certificate({.name = "peer"}), expired.get_certificate_file(), "has expired",
                  "expired");
}

TEST_P(TlsTrustTest, ACrlRejectsOnlyTheCertificatesThatItLists) {
  for (const CertificateAuthority* issuer : {&root, &intermediate}) {
    const TlsIdentity revoked = issuer->issue_certificate({.name = "revoked"});
    const std::string ca_file =
        issuer->write_bundle({issuer->get_certificate_file(), issuer->write_crl({revoked.certificate_file})});
    expect_rejected(revoked, ca_file, "certificate revoked", "certificate revoked");
    expect_accepted(issuer->issue_certificate({.name = "valid"}), ca_file);
  }
}

TEST_P(TlsTrustTest, ARootsCrlRevokesAnIntermediateCaInTheSameFile) {
  const TlsIdentity peer = intermediate.issue_certificate({.name = "peer"});
  // The intermediate CA has no CRL of its own.
  expect_accepted(peer, root.write_bundle({root_file, intermediate_file, root.write_crl({})}));
  expect_rejected(peer, root.write_bundle({root_file, intermediate_file, root.write_crl({intermediate_file})}),
                  "certificate revoked", "certificate revoked");
}

TEST_P(TlsTrustTest, AnExpiredCrlRejectsEveryCertificateOfItsCa) {
  expect_rejected(root.issue_certificate({.name = "peer"}), root.write_bundle({root_file, root.write_crl({}, -1h)}),
                  "CRL has expired", "expired");
}

TEST_P(TlsTrustTest, AnUnsupportedCrlIsRefusedAtLoad) {
  const auto load_crl = [&](const char* name, const char* value) {
    return get_load_error(root.write_bundle({root_file, root.write_crl({}, 24h, {{name, value}})}));
  };
  EXPECT_THAT(load_crl("deltaCRL", "critical,DER:02:01:01"), HasSubstr("is a delta CRL"));
  EXPECT_THAT(load_crl("issuingDistributionPoint", "critical,indirectCRL:TRUE"), HasSubstr("has indirectCRL"));
  EXPECT_THAT(load_crl("issuingDistributionPoint", "critical,onlysomereasons:keyCompromise"),
              HasSubstr("has onlySomeReasons"));
}

TEST_P(TlsTrustTest, ACrlThatCannotBeAppliedRejectsEveryCertificateOfItsCa) {
  // It identifies its issuer by the serial number 0, which no certificate has.
  const std::string crl_file = root.write_crl({}, 24h, {{"authorityKeyIdentifier", "DER:30:03:82:01:00"}});
  expect_rejected(root.issue_certificate({.name = "peer"}), root.write_bundle({root_file, crl_file}),
                  "unable to get certificate CRL", "unknown ca");
}

TEST_P(TlsTrustTest, ACrlNeedsItsIssuerInTheFileUnlessThePeerCanSendIt) {
  EXPECT_THAT(get_load_error(root.write_bundle({intermediate_file, root.write_crl({})})),
              HasSubstr("needs its issuer's certificate"));

  TlsIdentity peer = intermediate.issue_certificate({.name = "peer"});
  peer.certificate_file = intermediate.write_bundle({peer.certificate_file, intermediate_file});
  expect_accepted(peer, root.write_bundle({root_file, intermediate.write_crl({})}));
  expect_rejected(peer, root.write_bundle({root_file, intermediate.write_crl({peer.certificate_file})}),
                  "certificate revoked", "certificate revoked");
}

TEST_P(TlsTrustTest, AClientNeverMatchesTheCommonName) {
  start_server(
      make_server_options(authority.issue_certificate({.name = "localhost", .alt_names = "email:user@db.test"})));
  EXPECT_THAT(send_ping({}), HasSubstr("hostname mismatch"));
}

TEST_P(TlsTrustTest, AWildcardMatchesExactlyOneWholeLabel) {
  start_server(
      make_server_options(authority.issue_certificate({.name = "peer", .alt_names = "DNS:*.a.test,DNS:x*.b.test"})));
  EXPECT_EQ(send_ping({.server_name = "x.a.test"}), "ping");
  for (const char* name : {"a.test", "x.y.a.test", "xy.b.test"}) {
    EXPECT_THAT(send_ping({.server_name = name}), HasSubstr("hostname mismatch")) << name;
  }
  for (const char* name : {".a.test", "*.a.test", "x..a.test"}) {
    EXPECT_THAT([&] { send_ping({.server_name = name}); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr(name)));
  }
}

TEST_P(TlsTrustTest, SniSelectionUsesTheSameNameMatching) {
  TlsServerOptions tls = make_server_options(identity);
  tls.other_identities = {authority.issue_certificate({.name = "a.test", .alt_names = "email:user@a.test"}),
                          authority.issue_certificate({.name = "b", .alt_names = "DNS:x*.b.test,DNS:x.c.test"})};
  start_server(tls);
  for (const char* name : {"a.test", "xy.b.test", ".c.test"}) {
    ASSERT_EQ(send_ping({.server_name = name, .insecure_skip_verify = true}), "ping");
    EXPECT_EQ(client.connection().tls().value().peer_subject, "CN=server") << name;
  }
}

TEST_P(TlsTrustTest, AnIpv4MappedAddressIsVerifiedAsIpv4) {
  start_server(make_server_options(identity));
  EXPECT_EQ(send_ping({}, "[::ffff:127.0.0.1]"), "ping");
}

}  // namespace
}  // namespace tactus::test
