#include <algorithm>
#include <map>
#include <random>
#include <stdexcept>

#include <tactus/net/relay.hpp>
#include <tactus/net/tcp_server.hpp>

#include "net/client_fixture.hpp"
#include "support/process_state.hpp"

namespace tactus::test {
namespace {

/// The proxy that relay.hpp documents, with a raw socket at each end.
class RelayTest : public ClientFixture {
 protected:
  struct Session {
    RawPeer client;
    RawPeer server;
  };

  RelayTest() { origin.listen(); }

  void serve(Connection peer) {
    downstream = peer;
    peer.pause_reading();
    peer.on_close([this](const CloseEvent& event) { closes.push_back(event.reason); });
    peer.emplace_state<TcpClient>(reactor, ClientOptions{.connect = upstream_address},
                                  [this, peer](Connection connected) {
                                    upstream = connected;
                                    relay(peer, connected);
                                  });
  }

  Session open_session() {
    upstream = {};
    RawPeer client{proxy->address()};
    RawPeer server = accept(origin);
    EXPECT_TRUE(poll_until([&] { return upstream.is_open(); }));
    return {std::move(client), std::move(server)};
  }

  /// Sends until the relay stops reading, and returns the number of bytes sent.
  std::size_t send_until_blocked(RawPeer& sender, Connection sink) {
    std::size_t sent = 0;
    for (int blocked_count = 0; blocked_count < 50 && sent < data.size();) {
      const std::size_t count = sender.send(Bytes{data}.substr(sent, mebibyte));
      sent += count;
      blocked_count = count == 0 && sink.backed_up() ? blocked_count + 1 : 0;
      reactor.poll();
    }
    EXPECT_LT(sent, data.size()) << "the sender never blocked";
    EXPECT_LE(sink.queued(), ConnectionOptions{}.high_water + ReactorOptions{}.read_size);
    return sent;
  }

  /// Sends 16 MiB and a FIN, and checks that they arrive at a slower reader.
  void expect_complete_stream(RawPeer& from, RawPeer& to) {
    const Bytes stream = Bytes{data}.substr(0, 16 * mebibyte);
    std::size_t sent = 0;
    ASSERT_TRUE(poll_until([&] {
      sent += from.send(stream.substr(sent, mebibyte));
      to.receive(32 * kibibyte);
      return sent == stream.size();
    }));
    from.shutdown();
    ASSERT_TRUE(poll_until([&] { return to.has_ended(); }));
    EXPECT_TRUE(to.received == stream);
  }

  /// Sends until `sink` has a backlog below `high_water`. Returns the number of bytes sent.
  std::size_t build_backlog(RawPeer& sender, Connection sink) {
    sink.set_option(SOL_SOCKET, SO_SNDBUF, 4096);
    std::size_t sent = 0;
    while (sink.queued() < 64 * kibibyte) {
      sent += sender.send(Bytes{data}.substr(sent, 32 * kibibyte));
      poll_until_idle();
    }
    return sent;
  }

  std::size_t half_close_behind_backlog(RawPeer& sender, Connection sink) {
    const std::size_t sent = build_backlog(sender, sink);
    sender.shutdown();
    poll_until_idle();
    EXPECT_GT(sink.queued(), 0U);
    return sent;
  }

  /// Resets `sender` while output remains only in the socket buffer of `sink`. Returns the number of bytes sent.
  std::size_t reset_behind_socket_backlog(RawPeer& sender, Connection sink) {
    const std::size_t sent = build_backlog(sender, sink);
    sink.set_option(SOL_SOCKET, SO_SNDBUF, mebibyte);
    EXPECT_TRUE(poll_until([&] { return sink.queued() == 0; }));
    sender.reset();
    poll_until_idle();
    return sent;
  }

  static const std::string& get_shared_data() {
    static const std::string bytes = make_random_bytes(64 * mebibyte);
    return bytes;
  }

  const std::string& data = get_shared_data();
  RawPort origin;
  std::string upstream_address = origin.format_address();
  Connection downstream;
  Connection upstream;
  std::vector<CloseReason> closes;
  std::optional<TcpServer> proxy{
      TcpServer{reactor, {.listen = "127.0.0.1:0"}, [this](Connection peer) { serve(peer); }}};
};
TEST_ON_BOTH_BACKENDS(RelayTest);

TEST_P(RelayTest, ReplyAfterAHalfCloseIsDelivered) {
  Session session = open_session();
  expect_complete_stream(session.client, session.server);
  expect_complete_stream(session.server, session.client);
  ASSERT_TRUE(poll_until([&] { return !closes.empty(); }));
  EXPECT_EQ(closes, std::vector{CloseReason::peer_closed});
}

TEST_P(RelayTest, StalledSinkBlocksOnlyItsOwnSource) {
  Session session = open_session();
  const std::size_t upload_size = send_until_blocked(session.client, upstream);
  const std::size_t download_size = send_until_blocked(session.server, downstream);
  // The client reads nothing until the server has received everything.
  ASSERT_TRUE(poll_until([&] { return session.server.receive().size() == upload_size; }));
  ASSERT_TRUE(poll_until([&] { return session.client.receive().size() == download_size; }));
  EXPECT_TRUE(data.starts_with(session.server.received));
  EXPECT_TRUE(data.starts_with(session.client.received));
}

TEST_P(RelayTest, InputAndFinBeforeTheRelayAreForwarded) {
  RawPeer client{proxy->address()};
  client.send("early");
  client.shutdown();
  RawPeer server = accept(origin);
  ASSERT_TRUE(poll_until([&] { return server.has_ended(); }));
  EXPECT_EQ(server.received, "early");
  server.send("late");
  server.close();
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(client.received, "late");
}

TEST_P(RelayTest, UnconsumedInputIsForwardedFirst) {
  const TcpServer tunnel{reactor, {.listen = "127.0.0.1:0"}, [this](Connection peer) {
                           peer.on_frame(Framing::lines(), [this, peer](Bytes) { serve(peer); });
                         }};
  RawPeer client{tunnel.address()};
  client.send("CONNECT\nfirst ");
  RawPeer server = accept(origin);
  client.send("second");
  EXPECT_TRUE(poll_until([&] { return server.receive() == "first second"; }));
}

TEST_P(RelayTest, ShutdownWaitsForOutputQueuedUpstream) {
  Session session = open_session();
  const std::size_t sent = half_close_behind_backlog(session.client, upstream);
  session.server.shutdown();
  bool drained = false;
  proxy->shutdown({}, [&] { drained = true; });
  ASSERT_TRUE(poll_until([&] { return session.client.has_ended(); }));
  poll_until_idle();
  EXPECT_FALSE(drained);
  ASSERT_TRUE(poll_until([&] { return session.server.has_ended() && drained; }));
  EXPECT_TRUE(session.server.received == data.substr(0, sent));
  EXPECT_EQ(closes, std::vector{CloseReason::peer_closed});
}

TEST_P(RelayTest, CompleteStreamIsDeliveredAfterItsSourceTimesOut) {
  Session session = open_session();
  const std::size_t sent = half_close_behind_backlog(session.client, upstream);
  downstream.set_idle_timeout(1s);
  clock.advance(1s);
  EXPECT_EQ(closes, std::vector{CloseReason::idle_timeout});
  ASSERT_TRUE(poll_until([&] { return session.server.has_ended(); }));
  EXPECT_TRUE(session.server.received == data.substr(0, sent));
}

TEST_P(RelayTest, ResetIsForwardedInEitherDirection) {
  Session first = open_session();
  first.client.reset();
  EXPECT_TRUE(poll_until([&] { return first.server.was_reset(); }));
  Session second = open_session();
  second.server.reset();
  EXPECT_TRUE(poll_until([&] { return second.client.was_reset(); }));
}

TEST_P(RelayTest, FinalInputIsForwardedBeforeTheReset) {
  Session session = open_session();
  poll_until_idle();
  session.server.send("too large");
  session.server.reset();
  EXPECT_TRUE(poll_until([&] { return session.client.was_reset(); }));
  EXPECT_EQ(session.client.received, "too large");
}

TEST_P(RelayTest, BacklogIsDeliveredBeforeTheReset) {
  Session session = open_session();
  const std::size_t sent = build_backlog(session.client, upstream);
  downstream.close();
  session.client.close();
  ASSERT_TRUE(poll_until([&] { return !closes.empty(); }));
  EXPECT_TRUE(poll_until([&] { return session.server.was_reset(); }));
  EXPECT_TRUE(session.server.received == data.substr(0, sent));
}

TEST_P(RelayTest, BacklogIsDeliveredBeforeTheResetToAHalfClosedPeer) {
  Session session = open_session();
  session.client.shutdown();
  ASSERT_TRUE(poll_until([&] { return session.server.has_ended(); }));
  const std::size_t sent = reset_behind_socket_backlog(session.server, downstream);
  EXPECT_TRUE(poll_until([&] { return session.client.was_reset(); }));
  EXPECT_EQ(session.client.received.size(), sent);
}

TEST_P(RelayTest, ResetWaitsForTheSocketBufferUntilTheWriteTimeout) {
  Session session = open_session();
  reset_behind_socket_backlog(session.server, downstream);
  EXPECT_TRUE(closes.empty());
  for (int i = 0; i < 2; ++i) {
    clock.advance(ConnectionOptions{}.write_timeout);
    poll_until_idle();
  }
  EXPECT_EQ(closes, std::vector{CloseReason::write_timeout});
  EXPECT_TRUE(poll_until([&] { return session.client.was_reset(); }));
}

TEST_P(RelayTest, ShutdownDeadlineDoesNotReplaceAPendingResetWithAFin) {
  Session session = open_session();
  reset_behind_socket_backlog(session.server, downstream);
  proxy->shutdown({.deadline = 1s}, [] {});
  clock.advance(1s);
  ASSERT_TRUE(poll_until([&] { return !closes.empty(); }));
  EXPECT_TRUE(poll_until([&] { return session.client.was_reset(); }));
}

TEST_P(RelayTest, TimeoutResetsTheOtherSide) {
  Session session = open_session();
  upstream.set_idle_timeout(1s);
  clock.advance(1s);
  EXPECT_TRUE(poll_until([&] { return session.client.was_reset(); }));
}

TEST_P(RelayTest, UndeliverableInputResetsItsSender) {
  Session session = open_session();
  session.server.close();
  ASSERT_TRUE(poll_until([&] { return session.client.has_ended(); }));
  ASSERT_TRUE(poll_until([&] {
    session.client.send("undeliverable");
    return !closes.empty();
  }));
  EXPECT_EQ(closes, std::vector{CloseReason::aborted});
}

TEST_P(RelayTest, DestroyingEitherOwnerResetsBothSides) {
  Session first = open_session();
  *downstream.state<TcpClient>() = {};
  EXPECT_TRUE(poll_until([&] { return first.client.was_reset() && first.server.was_reset(); }));
  Session second = open_session();
  proxy.reset();
  EXPECT_TRUE(poll_until([&] { return second.server.was_reset() && second.client.was_reset(); }));
}

TEST_P(RelayTest, RejectsAnInvalidPair) {
  Session session = open_session();
  EXPECT_THROW(relay(downstream, upstream), std::invalid_argument);
  const TcpClient unrelayed = connect({.connect = origin.format_address()});
  RawPeer server = accept(origin);
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_THROW(relay(unrelayed.connection(), unrelayed.connection()), std::invalid_argument);
  relay(Connection{}, unrelayed.connection());
  EXPECT_TRUE(poll_until([&] { return server.was_reset(); }));
}

TEST_P(RelayTest, ReusedDescriptorsNeverMixSessions) {
  const TcpServer echo{reactor, {.listen = "127.0.0.1:0"}, [](Connection peer) {
                         peer.on_data([peer](Bytes bytes) { peer.send(bytes); });
                       }};
  upstream_address = echo.address().to_string();
  const std::size_t descriptor_count = count_open_descriptors();
  std::mt19937 random{1};
  std::map<std::string, RawPeer> sessions;
  for (int started = 0; started < 2000 || !sessions.empty();) {
    if (started < 2000 && sessions.size() < 16) {
      const std::string tag = "<" + std::to_string(started++) + ">";
      sessions.emplace(tag, proxy->address()).first->second.send(tag);
    }
    if (random() % 2 == 0) reactor.poll();
    for (auto next = sessions.begin(); next != sessions.end();) {
      auto& [tag, peer] = *next;
      ASSERT_TRUE(tag.starts_with(peer.receive())) << tag << " received " << peer.received;
      ASSERT_FALSE(peer.has_ended() || peer.was_reset()) << tag;
      // Half are reset, each at a random stage.
      const bool aborts = tag[tag.size() - 2] % 2 == 0;
      const bool ends = aborts ? random() % 12 == 0 : peer.received == tag;
      if (ends && aborts) peer.reset();
      next = ends ? sessions.erase(next) : std::next(next);
    }
  }
  EXPECT_TRUE(poll_until([&] { return closes.size() == 2000 && count_open_descriptors() == descriptor_count; }));
}

TEST_P(RelayTest, EarlyReplyToAnUploadIsForwardedBeforeTheReset) {
  for (std::size_t iteration_count = 0; iteration_count < 10; ++iteration_count) {
    Session session = open_session();
    for (std::size_t iteration = 0; iteration <= iteration_count; ++iteration, reactor.poll()) {
      session.client.send(Bytes{data}.substr(0, 200 * kibibyte));
    }
    session.server.send("413");
    session.server.close();  // The unread upload makes this a reset.
    ASSERT_TRUE(poll_until([&] {
      session.client.send(Bytes{data}.substr(0, 200 * kibibyte));
      return session.client.was_reset() || session.client.has_ended();
    }));
    EXPECT_EQ(session.client.received, "413");
  }
}

TEST_P(RelayTest, ShutdownDeadlineResetsBothSidesOfAnUnfinishedDownload) {
  Session session = open_session();
  session.server.send("first part");
  ASSERT_TRUE(poll_until([&] { return session.client.receive() == "first part"; }));
  proxy->shutdown({.deadline = 1s}, [] {});
  clock.advance(1s);
  EXPECT_TRUE(poll_until([&] { return session.client.was_reset() && session.server.was_reset(); }));
}

}  // namespace
}  // namespace tactus::test
