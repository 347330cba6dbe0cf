#pragma once

#include <optional>
#include <string>

#include <tactus/net/tcp_server.hpp>

#include "reactor/coroutine/task_fixture.hpp"
#include "support/raw_peer.hpp"

namespace tactus::test {

inline const Framing lines = Framing::lines(100);

inline Task<> echo(Connection peer) {
  while (auto bytes = co_await peer.read()) co_await peer.write(*bytes);
}

class ConnectionTaskTest : public TaskFixture {
 protected:
  /// Starts a server, and returns a client for which the handler has started.
  template <class F>
  RawPeer serve(const F& handler, ConnectionOptions options = {}) {
    const auto observed_handler = [this, handler](Connection peer) {
      served = peer;
      peer.on_close([this](const CloseEvent& event) { reason = event.reason; });
      return handler(peer);
    };
    server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .connection = options}, observed_handler);
    return connect_client();
  }

  RawPeer connect_client() {
    served = {};
    RawPeer client{server->address()};
    EXPECT_TRUE(poll_until([&] { return served != Connection{}; }));
    return client;
  }

  void expect_reply(RawPeer& client, Bytes reply) {
    EXPECT_TRUE(poll_until([&] { return client.receive().size() >= reply.size() || client.has_ended(); }));
    EXPECT_EQ(client.received, reply);
  }

  void expect_end(RawPeer& client, Bytes reply, CloseReason expected) {
    EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
    EXPECT_EQ(client.received, reply);
    client.close();
    EXPECT_TRUE(poll_until([&] { return reason.has_value(); }));
    EXPECT_EQ(reason, expected);
  }

  void expect_log(Bytes expected) {
    EXPECT_TRUE(poll_until([&] { return log.size() >= expected.size(); }));
    EXPECT_EQ(log, expected);
  }

  std::string log;
  Connection served;
  std::optional<CloseReason> reason;
  std::optional<TcpServer> server;
};

}  // namespace tactus::test
