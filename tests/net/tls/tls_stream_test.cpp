// The network promises under TLS, against a client that uses OpenSSL directly.

#include <openssl/ssl.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include <tactus/net/tcp_server.hpp>

#include "net/tls/certificates.hpp"
#include "net/tls/openssl_codec.hpp"
#include "support/process_state.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

std::string make_corrupt_record() { return std::string{"\x17\x03\x03\x00\x20", 5} + std::string(32, 'x'); }

class TlsStreamTest : public ManualClockTest {
 protected:
  TlsStreamTest() {
    const TlsIdentity identity = authority.issue_certificate({.name = "server"});
    options.tls = TlsServerOptions{.certificate_file = identity.certificate_file, .key_file = identity.key_file};
  }

  void serve() {
    server.emplace(reactor, options, [this](Connection accepted) {
      peer = accepted;
      peer.on_data([accepted](Bytes bytes) { accepted.send(bytes); });
      peer.on_close([this](const CloseEvent& event) { closes.push_back(event.reason); });
    });
  }

  StreamPeer connect(int version = TLS1_3_VERSION) {
    if (!server) serve();
    peer = {};
    StreamPeer client{RawPeer{server->address()}, make_client_codec(version)};
    EXPECT_TRUE(poll_until([&] { return client.get_end() == StreamEnd::corrupt || peer.is_open(); }));
    poll_until_idle();
    client.exchange();
    return client;
  }

  [[nodiscard]] bool closes_as(CloseReason reason) {
    return poll_until([&] { return !closes.empty(); }) && std::exchange(closes, {}) == std::vector{reason};
  }

  CertificateAuthority authority;
  ServerOptions options{.listen = "127.0.0.1:0"};
  std::vector<CloseReason> closes;
  Connection peer;
  std::optional<TcpServer> server;
};
TEST_ON_BOTH_BACKENDS(TlsStreamTest);

TEST_P(TlsStreamTest, EchoesEverythingAfterAHalfClose) {
  const std::string data = make_random_bytes(8 * mebibyte);
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    StreamPeer client = connect(version);
    client.write(data);
    client.notify_close();
    ASSERT_TRUE(poll_until([&] { return client.get_end() == StreamEnd::complete; }));
    EXPECT_TRUE(client.received == data);
    EXPECT_TRUE(closes_as(CloseReason::peer_closed));
  }
}

TEST_P(TlsStreamTest, RecordsMayArriveAByteAtATime) {
  StreamPeer client = connect();
  client.write("hello");
  client.socket.receive();
  RawPeer socket = std::exchange(client.socket, RawPeer{});
  client.flush();
  for (const char byte : std::exchange(client.unsent, {})) {
    const std::uint64_t before = peer.bytes_received();
    socket.send({&byte, 1});
    ASSERT_TRUE(poll_until([&] { return peer.bytes_received() > before; }));
  }
  client.socket = std::move(socket);
  EXPECT_TRUE(poll_until([&] { return client.exchange().received == "hello"; }));
}

TEST_P(TlsStreamTest, RejectsVersionsBeforeTls12) {
  EXPECT_EQ(connect(TLS1_1_VERSION).get_end(), StreamEnd::corrupt);
  EXPECT_FALSE(peer.is_open());
}

TEST_P(TlsStreamTest, PlainTextNeverReachesTheHandler) {
  serve();
  RawPeer client{server->address()};
  client.send("GET / HTTP/1.1\r\n\r\n");
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  client.close();
  EXPECT_TRUE(poll_until([&] { return server->stats().failed_handshakes == 1; }));
  EXPECT_EQ(peer, Connection{});
}

TEST_P(TlsStreamTest, SlowHandshakeFailsAtItsTimeout) {
  serve();
  RawPeer client{server->address()};
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 1; }));
  clock.advance(9s);
  client.send("\x16");
  ASSERT_TRUE(poll_until([&] { return server->stats().bytes_received == 1; }));
  clock.advance(1s - 1ns);
  EXPECT_EQ(server->stats().active, 1U);
  clock.advance(1ns);
  EXPECT_EQ(server->stats().active, 0U);
  EXPECT_EQ(server->stats().failed_handshakes, 1U);
}

TEST_P(TlsStreamTest, UnansweredCloseEndsAtTheLingerTimeout) {
  serve();
  const std::size_t descriptor_count = count_open_descriptors();
  StreamPeer client = connect();
  const std::string reply = make_random_bytes(mebibyte);
  peer.send(reply);
  peer.close();
  ASSERT_TRUE(poll_until([&] { return client.get_end() == StreamEnd::complete; }));
  EXPECT_TRUE(client.received == reply);

  poll_until_idle();
  EXPECT_TRUE(closes.empty());
  clock.advance(options.connection.linger_timeout);
  EXPECT_EQ(closes, std::vector{CloseReason::closed});
  EXPECT_EQ(count_open_descriptors(), descriptor_count + 1);  // The client's.
}

TEST_P(TlsStreamTest, AnEndWithoutCloseNotifyIsTruncation) {
  StreamPeer client = connect();
  peer.on_end([] { ADD_FAILURE() << "on_end was called for a truncated stream"; });
  client.write("final input");
  client.flush();
  client.socket.shutdown();
  EXPECT_TRUE(closes_as(CloseReason::truncated));
  EXPECT_EQ(client.exchange().received, "final input");
}

TEST_P(TlsStreamTest, FinAfterAPausedCloseNotifyIsNotTruncation) {
  StreamPeer client = connect();
  peer.pause_reading();
  client.write("last");
  client.notify_close();
  client.flush();
  poll_until_idle();
  client.socket.shutdown();
  poll_until_idle();
  peer.resume_reading();
  EXPECT_TRUE(closes_as(CloseReason::peer_closed));
}

Task<> read_until_end(Connection peer, std::string& log) {
  while (const auto bytes = co_await peer.read()) log += *bytes;
  log += peer.is_open() ? " complete" : " truncated";
}

TEST_P(TlsStreamTest, TaskDistinguishesCloseNotifyFromTruncationAndCorruption) {
  const auto get_log_after = [this](auto end_stream) {
    std::string log;
    StreamPeer client = connect();
    const TaskHandle task = spawn(reactor, read_until_end(peer, log));
    poll_until_idle();
    client.write("text");
    client.flush();
    end_stream(client);
    EXPECT_TRUE(poll_until([&] { return client.flush() && !task.pending(); }));
    return log;
  };
  EXPECT_EQ(get_log_after([](StreamPeer& client) { client.notify_close(); }), "text complete");
  EXPECT_EQ(get_log_after([](StreamPeer& client) { client.socket.shutdown(); }), "text truncated");
  EXPECT_EQ(get_log_after([](StreamPeer& client) { client.socket.send(make_corrupt_record()); }), "text truncated");
}

TEST_P(TlsStreamTest, ACorruptRecordClosesTheConnection) {
  StreamPeer client = connect();
  client.socket.send(make_corrupt_record());
  ASSERT_TRUE(poll_until([&] { return client.get_end() == StreamEnd::corrupt; }));
  client.socket.close();
  EXPECT_TRUE(closes_as(CloseReason::tls_failed));
}

TEST_P(TlsStreamTest, AHandlerMayReplyAfterCloseNotify) {
  StreamPeer client = connect();
  bool ended = false;
  peer.on_end([&] { ended = true; });
  client.notify_close();
  ASSERT_TRUE(poll_until([&] { return client.flush() && ended; }));
  poll_until_idle();
  EXPECT_TRUE(peer.send("late"));
  peer.close();
  ASSERT_TRUE(poll_until([&] { return client.get_end() == StreamEnd::complete; }));
  EXPECT_EQ(client.received, "late");
  EXPECT_TRUE(closes_as(CloseReason::peer_closed));
}

TEST_P(TlsStreamTest, AnIdleTimeoutStillSendsCloseNotify) {
  options.idle_timeout = 30s;
  StreamPeer client = connect();
  clock.advance(30s);
  EXPECT_EQ(closes, std::vector{CloseReason::idle_timeout});
  EXPECT_TRUE(poll_until([&] { return client.get_end() == StreamEnd::complete; }));
}

TEST_P(TlsStreamTest, PeerThatNeverReadsIsThrottledAndTimedOut) {
  StreamPeer client = connect();
  const std::string block = make_random_bytes(64 * kibibyte);
  const std::size_t bound = options.connection.high_water + ReactorOptions{}.read_size + 17 * kibibyte;
  for (int blocked_count = 0; blocked_count < 100;) {
    blocked_count = client.flush() ? 0 : blocked_count + 1;
    if (blocked_count == 0) client.write(block);
    reactor.poll();
    ASSERT_LE(peer.queued(), bound);
  }
  EXPECT_TRUE(peer.backed_up());
  clock.advance(3 * options.connection.write_timeout);
  EXPECT_EQ(closes, std::vector{CloseReason::write_timeout});
}

TEST_P(TlsStreamTest, PausedInputWaitsAndKeepsItsOrder) {
  StreamPeer client = connect();
  std::vector<std::string> lines;
  peer.on_frame(Framing::lines(), [&](Bytes line) {
    lines.emplace_back(line);
    if (line == "one") peer.pause_reading();
  });
  for (const char* line : {"one\n", "tw", "o\nthree\n"}) client.write(line);
  client.notify_close();
  client.flush();
  ASSERT_TRUE(poll_until([&] { return !lines.empty(); }));
  poll_until_idle();
  EXPECT_EQ(lines.size(), 1U);
  peer.resume_reading();
  EXPECT_TRUE(closes_as(CloseReason::peer_closed));
  EXPECT_EQ(lines, (std::vector<std::string>{"one", "two", "three"}));
}

TEST_P(TlsStreamTest, SendsOfOneIterationShareRecords) {
  StreamPeer client = connect();
  const std::uint64_t before = peer.bytes_sent();
  for (int i = 0; i < 100; ++i) peer.send("x");
  ASSERT_TRUE(poll_until([&] { return client.exchange().received.size() == 100; }));
  EXPECT_GT(peer.bytes_sent() - before, 100U);
  EXPECT_LT(peer.bytes_sent() - before, 150U);
}

TEST_P(TlsStreamTest, ClientsThatCloseDuringALargeReplyRaiseNoSigpipe) {
  ASSERT_EQ(std::signal(SIGPIPE, SIG_DFL), SIG_DFL);
  const Payload reply{make_random_bytes(16 * mebibyte)};
  for (int i = 0; i < 10; ++i) {
    StreamPeer client = connect();
    peer.on_end([] {});
    peer.send(reply);
    client.notify_close().flush();
    client.socket.close();
    EXPECT_TRUE(closes_as(CloseReason::reset));
  }
}

}  // namespace
}  // namespace tactus::test
