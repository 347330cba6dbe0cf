#pragma once

#include <optional>
#include <string>

#include <tactus/net/tcp_client.hpp>
#include <tactus/net/tcp_server.hpp>

#include "net/tls/certificates.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {

/// A TLS echo server and a client on one reactor, with a certificate authority.
class TlsServerFixture : public ManualClockTest {
 protected:
  static TlsServerOptions make_server_options(const TlsIdentity& identity) {
    return {.certificate_file = identity.certificate_file, .key_file = identity.key_file};
  }

  void start_server(const TlsServerOptions& tls, const std::string& listen = "127.0.0.1:0") {
    server.emplace(reactor, ServerOptions{.listen = listen, .tls = tls}, [this](Connection peer) {
      server_info = peer.tls();
      peer.on_data([peer](Bytes bytes) { peer.send(bytes); });
    });
  }

  /// Connects a new client. Returns "ping" if the server echoes that, and otherwise the error message.
  std::string send_ping(TlsClientOptions tls, const std::string& host = "localhost") {
    if (tls.ca_file.empty()) tls.ca_file = authority.get_certificate_file();
    if (tls.ca_file == "system") tls.ca_file.clear();
    response.clear();
    const auto on_connect = [this](Connection peer) {
      peer.send("ping");
      peer.on_data([this](Bytes bytes) { response += bytes; });
      peer.on_close([this](const CloseEvent& event) { response = to_string(event); });
    };
    client = TcpClient{reactor,
                       {.connect = host + ":" + std::to_string(server->port()), .tls = tls},
                       on_connect,
                       [this](const std::system_error& error) { response = error.what(); }};
    EXPECT_TRUE(poll_until([&] { return !response.empty(); }));
    return response;
  }

  std::string get_startup_error(const TlsServerOptions& tls) {
    try {
      start_server(tls);
      return "none";
    } catch (const std::system_error& error) {
      return error.what();
    }
  }

  CertificateAuthority authority;
  TlsIdentity identity = authority.issue_certificate({.name = "server", .alt_names = "DNS:localhost,IP:127.0.0.1"});
  std::optional<TcpServer> server;
  std::optional<TlsInfo> server_info;
  TcpClient client;
  std::string response;
};

}  // namespace tactus::test
