#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>

#include <tactus/net/tcp_server.hpp>

#include "net/client_fixture.hpp"
#include "support/process_state.hpp"
#include "support/threads.hpp"

namespace {
bool bind_to_target_port = false;
}

/// Interposes on libc, so that a test can force a self-connection, which the kernel's port selection rarely produces.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int connect(int fd, const sockaddr* address, socklen_t length) {
  if (std::exchange(bind_to_target_port, false)) {
    const int enabled = 1;
    ::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
    EXPECT_EQ(::bind(fd, address, length), 0);
  }
  return static_cast<int>(::syscall(SYS_connect, fd, address, length));
}

namespace tactus::test {
namespace {

class ClientTest : public ClientFixture {
 protected:
  RawPort port;
  TcpClient client;
};
TEST_ON_BOTH_BACKENDS(ClientTest);

TEST_P(ClientTest, ExchangesBytesOverTcpAndUnixSockets) {
  for (const std::string& address : {std::string{"127.0.0.1:0"}, "unix:@tactus-client-" + std::to_string(::getpid())}) {
    const TcpServer echo{
        reactor, {.listen = address}, [](Connection peer) { peer.on_data([peer](Bytes bytes) { peer.send(bytes); }); }};
    std::string reply;
    client = {reactor, {.connect = " " + echo.address().to_string() + "\r\n"}, [&](Connection server) {
                server.on_data([&](Bytes bytes) { reply += bytes; });
                server.send("ping");
              }};
    EXPECT_TRUE(poll_until([&] { return reply == "ping"; })) << address;
  }
}

TEST_P(ClientTest, AppliesTheConnectionOptionsAndTheIdleTimeout) {
  port.listen();
  client = connect({.connect = port.format_address(), .idle_timeout = 30s, .connection = {.keepalive = 7s}});
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(client.connection().option(IPPROTO_TCP, TCP_NODELAY), 1);
  EXPECT_EQ(client.connection().option(IPPROTO_TCP, TCP_KEEPIDLE), 7);
  clock.advance(30s - 1ns);
  EXPECT_TRUE(client.connection().is_open());
  clock.advance(1ns);
  EXPECT_EQ(client.connection(), Connection{});
  EXPECT_TRUE(failures.empty());
}

TEST_P(ClientTest, ANumericAddressCostsOneDescriptorAndNoResolver) {
  port.listen();
  const TcpClient first = connect({.connect = port.format_address()});
  ASSERT_TRUE(wait_for_results(1));
  const std::size_t descriptor_count = count_open_descriptors();
  client = connect(
      {.connect = port.format_address(), .resolver = [](Lookup) { ADD_FAILURE() << "the resolver was called"; }});
  ASSERT_TRUE(wait_for_results(2));
  EXPECT_EQ(count_open_descriptors(), descriptor_count + 1);
}

TEST_P(ClientTest, ConstructorRejectsInvalidOptions) {
  EXPECT_THROW(connect({}), std::invalid_argument);
  EXPECT_THROW(connect({.connect = "127.0.0.1:0"}), std::invalid_argument);
  EXPECT_THROW(connect({.connect = port.format_address(), .connect_timeout = -1s}), std::invalid_argument);
  EXPECT_THROW(connect({.connect = port.format_address(), .reconnect = BackoffOptions{.first = 0s}}),
               std::invalid_argument);
  EXPECT_THROW(connect({.connect = port.format_address(), .tls = TlsClientOptions{.ca_file = "/dev/null"}}),
               std::system_error);
  EXPECT_THROW((TcpClient{reactor, {.connect = port.format_address()}, {}}), std::invalid_argument);
  EXPECT_TRUE(wait_for_results(0));
}

TEST_P(ClientTest, ARefusalIsOneFailureThatNamesTheAddress) {
  client = connect({.connect = port.format_address()});
  ASSERT_TRUE(wait_for_results(1));
  clock.advance(1h);
  ASSERT_EQ(failures.size(), 1U);
  EXPECT_EQ(failures[0].code(), std::errc::connection_refused);
  EXPECT_EQ(get_last_failure(), "connect to " + port.format_address());
}

TEST_P(ClientTest, EvenAnImmediateFailureWaitsForTheReactor) {
  client = connect({.connect = "unix:/dev/null/socket"});
  EXPECT_EQ(count_results(), 0U);
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(failures.at(0).code(), std::errc::not_a_directory);
}

TEST_P(ClientTest, AFailureWithNoHandlerGoesToTheReactor) {
  client = {reactor, {.connect = port.format_address()}, [](Connection) {}};
  std::vector<std::string> errors;
  ASSERT_TRUE(poll_until([&] { return !(errors = take_errors()).empty(); }));
  EXPECT_EQ(errors, std::vector{"connect to " + port.format_address() + ": Connection refused"});
}

TEST_P(ClientTest, UnansweredConnectFailsAtTheDefaultTimeout) {
  port.fill_backlog();
  client = connect({.connect = port.format_address()});
  const std::size_t descriptor_count = count_open_descriptors();
  clock.advance(10s - 1ns);
  ASSERT_TRUE(wait_for_results(0));
  clock.advance(1ns);
  ASSERT_EQ(failures.size(), 1U);
  EXPECT_EQ(failures[0].code(), std::errc::timed_out);
  EXPECT_EQ(count_open_descriptors(), descriptor_count);
}

TEST_P(ClientTest, FallsBackToTheOtherFamily) {
  for (const bool ipv6_first : {true, false}) {
    std::optional<RawPort> ipv6;
    try {
      ipv6.emplace("[::1]:0");
    } catch (const std::system_error& error) {
      GTEST_SKIP() << "no IPv6 loopback: " << error.what();
    }
    RawPort ipv4;
    RawPort& refusing = ipv6_first ? *ipv6 : ipv4;
    RawPort& listening = ipv6_first ? ipv4 : *ipv6;
    listening.listen();
    client =
        connect({.connect = "db.test:1", .resolver = make_fixed_resolver({refusing.address(), listening.address()})});
    ASSERT_TRUE(wait_for_results(count_results() + 1));
    EXPECT_EQ(client.connection().peer_address(), listening.address());
  }
}

TEST_P(ClientTest, UnresponsiveAddressDelaysTheNextByTheAttemptDelay) {
  RawPort unresponsive;
  unresponsive.fill_backlog();
  port.listen();
  for (const auto& [timeout, attempt_delay] : {std::pair{10'000ms, 250ms}, std::pair{100ms, 50ms}}) {
    const std::size_t before = count_results();
    const TcpClient racing = connect({.connect = "db.test:1",
                                      .connect_timeout = timeout,
                                      .resolver = make_fixed_resolver({unresponsive.address(), port.address()})});
    poll_until_idle();
    const std::size_t descriptor_count = count_open_descriptors();
    clock.advance(attempt_delay - 1ns);
    ASSERT_TRUE(wait_for_results(before));
    clock.advance(1ns);
    ASSERT_TRUE(wait_for_results(before + 1));
    EXPECT_EQ(racing.connection().peer_address(), port.address());
    EXPECT_EQ(count_open_descriptors(), descriptor_count) << "the losing attempt is still open";
  }
}

TEST_P(ClientTest, SecondAttemptUsesTheOtherFamily) {
  RawPort unresponsive;
  unresponsive.fill_backlog();
  RawPort other{"unix:@tactus-family-" + std::to_string(::getpid())};
  other.listen();
  port.listen();
  client = connect({.connect = "db.test:1",
                    .resolver = make_fixed_resolver({unresponsive.address(), port.address(), other.address()})});
  poll_until_idle();
  clock.advance(250ms);
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_EQ(client.connection().peer_address(), other.address());
}

TEST_P(ClientTest, OneDeadlineCoversTheLookUpAndEveryAddress) {
  RawPort unresponsive;
  unresponsive.fill_backlog();
  std::optional<Lookup> pending_lookup;
  client = connect({.connect = "DB.test:5432", .connect_timeout = 5s, .resolver = [&](Lookup lookup) {
                      pending_lookup = std::move(lookup);
                    }});
  clock.advance(4s);
  EXPECT_EQ(pending_lookup.value().host(), "db.test");
  EXPECT_EQ(pending_lookup->port(), 5432);
  pending_lookup->answer({port.address(), unresponsive.address()});
  ASSERT_TRUE(wait_for_results(0));
  clock.advance(1s);
  EXPECT_EQ(get_last_failure(), "connect to DB.test:5432 (" + port.format_address() + ": Connection refused; " +
                                    unresponsive.format_address() + ": Connection timed out)");
  EXPECT_EQ(count_results(), 1U);
}

TEST_P(ClientTest, AConnectionToItselfIsARefusal) {
  const int enabled = 1;
  ::setsockopt(port.fd(), SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
  bind_to_target_port = true;
  client = connect({.connect = port.format_address()});
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_FALSE(bind_to_target_port);
  EXPECT_EQ(failures.at(0).code(), std::errc::connection_refused);
}

TEST_P(ClientTest, EachCallbackMayDestroyIt) {
  RawPort listening;
  listening.listen();
  for (const std::string callback : {"on_failure", "on_connect", "on_close", "resolver"}) {
    std::string callback_log;
    const auto destroy = [this, &callback_log, capture = callback + std::string(64, '.')](const auto&) {
      client = {};
      callback_log += capture;
    };
    ClientOptions options{.connect = (callback == "on_failure" ? port : listening).format_address(),
                          .reconnect = BackoffOptions{}};
    if (callback == "resolver") options = {.connect = "db.test:1", .resolver = destroy};
    const auto close_first = [destroy](Connection connection) {
      connection.on_close(destroy);
      connection.set_idle_timeout(1ns);
    };
    client = callback == "on_close" ? TcpClient{reactor, options, close_first}
                                    : TcpClient{reactor, options, destroy, destroy};
    ASSERT_TRUE(poll_until([&] {
      clock.advance(1ns);
      return !callback_log.empty();
    }));
    clock.advance(1h);
    EXPECT_EQ(callback_log, callback + std::string(64, '.'));
  }
}

TEST_P(ClientTest, DestructionCancelsAnAttemptWithoutACallback) {
  port.fill_backlog();
  LifetimeTracker tracker;
  client = {reactor, {.connect = port.format_address()}, [token = tracker.make_token()](Connection) { ADD_FAILURE(); }};
  const std::size_t descriptor_count = count_open_descriptors();
  poll_until_idle();
  EXPECT_EQ(count_open_descriptors(), descriptor_count + 1);
  client = {};
  EXPECT_EQ(count_open_descriptors(), descriptor_count);
  EXPECT_TRUE(tracker.is_destroyed());
  clock.advance(1h);
}

TEST_P(ClientTest, AMovedClientKeepsItsAttemptAndDestructionFlushes) {
  port.listen();
  client = connect({.connect = port.format_address()});
  reactor.poll();
  auto moved = std::make_unique<TcpClient>(std::exchange(client, {}));
  ASSERT_TRUE(wait_for_results(1));
  const std::string data = make_random_bytes(16 * mebibyte);
  ASSERT_TRUE(moved->connection().send(data));
  moved.reset();
  RawPeer peer = accept(port);
  ASSERT_TRUE(poll_until([&] { return peer.has_ended(); }));
  EXPECT_TRUE(peer.received == data);
}

TEST_P(ClientTest, MayOutliveItsReactor) {
  port.fill_backlog();
  const std::size_t descriptor_count = count_open_descriptors();
  {
    Reactor local_reactor{{.backend = GetParam()}};
    client = {local_reactor, {.connect = port.format_address()}, [](Connection) { ADD_FAILURE(); }};
    local_reactor.poll();
  }
  EXPECT_EQ(count_open_descriptors(), descriptor_count);
  EXPECT_EQ(client.connection(), Connection{});
}

}  // namespace
}  // namespace tactus::test
