#include <optional>
#include <stdexcept>
#include <thread>

#include <tactus/net/udp_sessions.hpp>
#include <tactus/net/udp_socket.hpp>

#include "net/udp/raw_udp_client.hpp"
#include "support/raw_peer.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

class UdpTest : public ManualClockTest {
 protected:
  void start_echo_server(const UdpOptions& options = {.listen = "127.0.0.1:0"}) {
    socket.emplace(reactor, options, [this](const Datagram& datagram) {
      last_datagram = datagram;
      socket->send(datagram.peer, datagram.bytes);
    });
  }

  void expect_echo(RawUdpClient& client, const Strings& datagrams) {
    for (const std::string& datagram : datagrams) client.send(datagram);
    ASSERT_TRUE(poll_until([&] { return client.receive().size() == datagrams.size(); }));
    EXPECT_EQ(client.receive(), datagrams);
  }

  std::optional<UdpSocket> socket;
  Datagram last_datagram;
};
TEST_ON_BOTH_BACKENDS(UdpTest);

TEST_P(UdpTest, DeliversEmptyDatagrams) {
  start_echo_server();
  RawUdpClient client{"127.0.0.1", socket->port()};
  expect_echo(client, {"a", "", "b"});
}

TEST_P(UdpTest, DoesNotTruncateTheLargestDatagramByDefault) {
  start_echo_server();
  RawUdpClient client{"127.0.0.1", socket->port()};
  expect_echo(client, {make_random_bytes(65507)});
  EXPECT_FALSE(last_datagram.truncated());
}

TEST_P(UdpTest, ReportsTruncation) {
  start_echo_server({.listen = "127.0.0.1:0", .max_datagram = 4});
  RawUdpClient client{"127.0.0.1", socket->port()};
  client.send("0123456789");
  ASSERT_TRUE(poll_until([&] { return !client.receive().empty(); }));
  EXPECT_EQ(client.receive(), Strings{"0123"});
  EXPECT_TRUE(last_datagram.truncated());
  EXPECT_EQ(last_datagram.full_size, 10U);
  EXPECT_EQ(socket->stats().truncated, 1U);
}

TEST_P(UdpTest, RepliesFromTheDestinationAddressOfTheRequest) {
  for (const char* wildcard : {"0.0.0.0:0", ":0"}) {
    start_echo_server({.listen = wildcard});
    for (const char* host : {"127.0.0.1", "127.0.0.2"}) {
      RawUdpClient client{host, socket->port()};
      expect_echo(client, {host});
      EXPECT_EQ(last_datagram.peer.address().family(), AF_INET);
    }
  }
}

TEST_P(UdpTest, TheWildcardAddressIncludesIpv6) {
  start_echo_server({.listen = ":0"});
  RawUdpClient client{"[::1]", socket->port()};
  if (!client.connected) GTEST_SKIP() << "no IPv6 loopback";
  expect_echo(client, {"six"});
}

TEST_P(UdpTest, ReceivesOneBatchPerIterationInOrder) {
  start_echo_server();
  RawUdpClient client{"127.0.0.1", socket->port()};
  Strings datagrams;
  for (int i = 0; i < 150; ++i) client.send(datagrams.emplace_back(std::to_string(i)));
  ASSERT_TRUE(poll_until([&] { return socket->stats().received > 0; }));
  EXPECT_LE(socket->stats().received, 64U);
  ASSERT_TRUE(poll_until([&] { return client.receive().size() == datagrams.size(); }));
  EXPECT_EQ(client.receive(), datagrams);
  EXPECT_EQ(socket->stats().sent, 150U);
}

TEST_P(UdpTest, SendFailsForAnOversizedDatagramOrAFullQueue) {
  start_echo_server({.listen = "127.0.0.1:0", .max_output = 100'000});
  Strings received;
  const UdpSocket sink{
      reactor, {.listen = "127.0.0.1:0"}, [&](const Datagram& datagram) { received.emplace_back(datagram.bytes); }};
  EXPECT_FALSE(socket->send(sink.address(), std::string(65508, 'x')));
  EXPECT_EQ(socket->stats().last_error, std::errc::message_size);

  const std::string payload(60'000, 'x');
  EXPECT_TRUE(socket->send(sink.address(), payload));
  EXPECT_FALSE(socket->send(sink.address(), payload));
  EXPECT_EQ(socket->stats().dropped, 2U);
  ASSERT_TRUE(poll_until([&] { return received.size() == 1; }));
  EXPECT_TRUE(socket->send(sink.address(), payload));
}

TEST_P(UdpTest, ASendErrorDropsOnlyThatDatagram) {
  start_echo_server();
  Strings received;
  const UdpSocket sink{
      reactor, {.listen = "127.0.0.1:0"}, [&](const Datagram& datagram) { received.emplace_back(datagram.bytes); }};
  socket->send(sink.address(), "before");
  socket->send(Address::parse("127.0.0.1:0"), "to port 0");
  socket->send(sink.address(), "after");
  ASSERT_TRUE(poll_until([&] { return received.size() == 2; }));
  EXPECT_EQ(received, (Strings{"before", "after"}));
  EXPECT_EQ(socket->stats().dropped, 1U);
}

TEST_P(UdpTest, AHandlerMayReplyAndDestroyItsSocket) {
  int reply_size = 0;
  socket.emplace(reactor, UdpOptions{.listen = "127.0.0.1:0"},
                 [&, reply = std::string(50, 'r')](const Datagram& datagram) {
                   socket->send(datagram.peer, reply);
                   socket.reset();
                   reply_size += static_cast<int>(reply.size());
                 });
  RawUdpClient client{"127.0.0.1", socket->port()};
  client.send("one");
  client.send("two");
  ASSERT_TRUE(poll_until([&] { return !client.receive().empty(); }));
  poll_until_idle();
  EXPECT_EQ(reply_size, 50);
}

TEST_P(UdpTest, AHandlerExceptionDoesNotDropTheRestOfTheBatch) {
  socket.emplace(reactor, UdpOptions{.listen = "127.0.0.1:0"},
                 [](const Datagram& datagram) { throw std::runtime_error{std::string{datagram.bytes}}; });
  const RawUdpClient client{"127.0.0.1", socket->port()};
  client.send("one");
  client.send("two");
  ASSERT_TRUE(poll_until([&] { return socket->stats().received == 2; }));
  EXPECT_EQ(take_errors(), (Strings{"one", "two"}));
}

TEST_P(UdpTest, RejectsAPortInUseAndInvalidOptions) {
  start_echo_server();
  const auto bind_socket = [&](const UdpOptions& options) {
    const UdpSocket second{reactor, options, [](const Datagram&) {}};
  };
  EXPECT_THROW(bind_socket({.listen = socket->address().to_string()}), std::system_error);
  EXPECT_THROW(bind_socket({.listen = "unix:@udp"}), std::invalid_argument);
  EXPECT_THROW(bind_socket({.listen = "127.0.0.1:0", .max_datagram = 0}), std::invalid_argument);
}

TEST_P(UdpTest, SharesAPortOnlyIfBothSocketsAllowIt) {
  start_echo_server({.listen = "127.0.0.1:0", .reuse_port = true});
  const std::string address = socket->address().to_string();
  const auto ignore = [](const Datagram&) {};
  EXPECT_EQ((UdpSocket{reactor, {.listen = address, .reuse_port = true}, ignore}.port()), socket->port());
  EXPECT_THROW((UdpSocket{reactor, {.listen = address}, ignore}), std::system_error);
}

TEST_P(UdpTest, RejectsAnEmptyHandler) {
  EXPECT_THROW((UdpSocket{reactor, {.listen = "127.0.0.1:0"}, {}}), std::invalid_argument);
}

TEST_P(UdpTest, UseAfterAMoveThrows) {
  start_echo_server();
  const UdpSocket target = std::move(*socket);
  EXPECT_THROW(socket->send(target.address(), "x"), std::logic_error);  // NOLINT(bugprone-use-after-move)
}

using UdpDeathTest = BackendTest;
TEST_ON_BOTH_BACKENDS(UdpDeathTest);

TEST_P(UdpDeathTest, ACallFromAnotherThreadAborts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto call_from_another_thread = [](void (*call)(UdpSocket&)) {
    Reactor reactor{{.backend = GetParam()}};
    UdpSocket socket{reactor, {.listen = "127.0.0.1:0"}, [](const Datagram&) {}};
    reactor.remote().post([&] { std::jthread{call, std::ref(socket)}.join(); });
    reactor.poll();
  };
  EXPECT_DEATH(call_from_another_thread([](UdpSocket& socket) { socket.send(socket.address(), "x"); }), "thread");
  EXPECT_DEATH(call_from_another_thread([](UdpSocket& socket) { socket.set_option(SOL_SOCKET, SO_RCVBUF, 1); }),
               "thread");
  EXPECT_DEATH(call_from_another_thread([](UdpSocket& socket) { static_cast<void>(socket.stats()); }), "thread");
  EXPECT_DEATH(call_from_another_thread([](UdpSocket& socket) { const UdpSocket owner = std::move(socket); }),
               "thread");
}

class UdpTimeBudgetTest : public ReactorTest {
 protected:
  UdpTimeBudgetTest() {
    const RawUdpClient client{"127.0.0.1", socket->port()};
    for (int i = 0; i < 60; ++i) client.send(expected.emplace_back(std::to_string(i)));
  }

  Strings expected;
  Strings received;
  std::optional<UdpSocket> socket{std::in_place, reactor, UdpOptions{.listen = "127.0.0.1:0"},
                                  [this](const Datagram& datagram) {
                                    received.emplace_back(datagram.bytes);
                                    std::this_thread::sleep_for(1ms);
                                  }};
};
TEST_ON_BOTH_BACKENDS(UdpTimeBudgetTest);

TEST_P(UdpTimeBudgetTest, ASlowHandlerGetsItsBatchOverSeveralIterationsInOrder) {
  ASSERT_TRUE(poll_until([&] { return !received.empty(); }));
  EXPECT_LE(received.size(), 16U);
  RawUdpClient{"127.0.0.1", socket->port()}.send(expected.emplace_back("next batch"));
  ASSERT_TRUE(poll_until([&] { return received.size() == expected.size(); }));
  EXPECT_EQ(received, expected);
}

TEST_P(UdpTimeBudgetTest, AnInterruptedBatchDefersSessionExpiry) {
  ASSERT_TRUE(poll_until([&] { return !received.empty(); }));
  const TimePoint deadline = reactor.now();
  ASSERT_TRUE(poll_until([&] { return detail::has_delivered_datagrams(reactor, deadline); }));
  EXPECT_EQ(received, expected);
}

TEST_P(UdpTimeBudgetTest, DestructionEndsAnInterruptedBatch) {
  ASSERT_TRUE(poll_until([&] { return !received.empty(); }));
  socket.reset();
  poll_until_idle();
  EXPECT_LE(received.size(), 16U);
}

}  // namespace
}  // namespace tactus::test
