// Destroying a connection's server or reactor.

#include "net/server_fixture.hpp"

namespace tactus::test {
namespace {

class DestructionTest : public ServerFixture {
 protected:
  const std::string data = make_random_bytes(mebibyte);
};
TEST_ON_BOTH_BACKENDS(DestructionTest);

TEST_P(DestructionTest, EachCallbackCanDestroyTheServer) {
  const auto token = std::make_shared<std::string>("intact");
  const auto destroy = [this, token](auto&&...) {
    server.reset();
    input += *token;
  };
  const std::vector<Setup> setups{
      destroy,
      [&](Connection connection) { connection.on_data(destroy); },
      [&](Connection connection) { connection.on_frame(Framing::lines(), destroy); },
      [&](Connection connection) { connection.on_end(destroy); },
      [&](Connection connection) {
        connection.on_end([] {});
        connection.on_drained(destroy);
      },
      [&](Connection connection) { connection.on_close(destroy); },
  };
  const long initial_use_count = token.use_count();
  for (const Setup& setup : setups) {
    listen({}, [&](Connection connection) {
      connection.send("reply");
      connection.on_data([](Bytes) {});
      setup(connection);
    });
    client = RawPeer{server->address()};
    client.send("a\nb\n");
    client.shutdown();
    ASSERT_TRUE(poll_until([&] { return !server && client.has_ended(); }));
    EXPECT_EQ(client.received, "reply");
    EXPECT_EQ(std::exchange(input, {}), "intact");
    EXPECT_EQ(token.use_count(), initial_use_count);
    EXPECT_TRUE(closes.empty());
  }
}

TEST_P(DestructionTest, NoFrameFollowsAnAbortFromItsHandler) {
  start();
  peer.on_frame(Framing::lines(), [this, tail = std::string(40, '!')](Bytes line) {
    peer.abort();
    input.append(line).append(tail);
  });
  client.send("a\nb\n");
  EXPECT_TRUE(closes_once(CloseReason::aborted));
  EXPECT_EQ(input, "a" + std::string(40, '!'));
}

TEST_P(DestructionTest, OutputOutlivesItsServer) {
  start();
  peer.send(data);
  server.reset();
  EXPECT_FALSE(peer.is_open());
  EXPECT_TRUE(client_receives(data));
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_TRUE(closes.empty());
}

TEST_P(DestructionTest, ReplySentJustBeforeStopIsDelivered) {
  const Bytes reply = Bytes{data}.substr(0, 200 * kibibyte);
  int error_count = 0;
  {
    Reactor local_reactor{{.backend = GetParam()}};
    // The client does not read during the exit, so the remainder is reported. The kernel still delivers it.
    local_reactor.on_error([&](const std::exception_ptr&) { ++error_count; });
    const TcpServer local_server{
        local_reactor, {.listen = "127.0.0.1:0", .connection = {.linger_timeout = 1ms}}, [&](Connection accepted) {
          accepted.set_option(SOL_SOCKET, SO_SNDBUF, mebibyte);
          accepted.on_data([&, accepted](Bytes) {
            accepted.send(reply);
            local_reactor.stop();
          });
        }};
    client = RawPeer{local_server.address(), small_buffer / 2};
    client.send("request");
    local_reactor.run();
    // Only part of the reply fits in the client's buffer. A reset caused by this unread input would discard the rest.
    client.send("pipelined");
  }
  EXPECT_EQ(error_count, 1);
  EXPECT_TRUE(client_receives(reply));
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
}

TEST_P(DestructionTest, UndeliverableOutputAtExitEndsInAReset) {
  auto local_reactor = std::make_unique<Reactor>(ReactorOptions{.backend = GetParam()});
  TcpServer outliving_server{
      *local_reactor, {.listen = "127.0.0.1:0", .connection = {.linger_timeout = 1ms}}, [&](Connection accepted) {
        peer = accepted;
        peer.set_option(SOL_SOCKET, SO_SNDBUF, small_buffer);
        peer.send(data);
        local_reactor->stop();
      }};
  client = RawPeer{outliving_server.address(), small_buffer};
  local_reactor->on_error([](const std::exception_ptr&) {});
  local_reactor->run();
  local_reactor.reset();
  EXPECT_TRUE(poll_until([&] { return client.was_reset(); }));
  EXPECT_FALSE(peer.send("x"));
  outliving_server.shutdown({}, [] { ADD_FAILURE(); });
}

}  // namespace
}  // namespace tactus::test
