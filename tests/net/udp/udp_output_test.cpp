// A UDP socket's output: the budget, a full send buffer, ICMP errors and destruction.

#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include <tactus/net/udp_socket.hpp>
#include <tactus/timers/timer_group.hpp>

#include "net/udp/raw_udp_client.hpp"
#include "support/reactor_test.hpp"

namespace {
bool is_send_buffer_full = false;
}

/// The send buffer never fills on loopback, so this program injects that error.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  if (!is_send_buffer_full) return static_cast<int>(::syscall(SYS_sendmmsg, fd, messages, count, flags));
  errno = EAGAIN;
  return -1;
}

namespace tactus::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class UdpOutputTest : public ReactorTest {
 protected:
  ~UdpOutputTest() override { is_send_buffer_full = false; }

  /// Returns the address of a socket that is connected to itself, so that the kernel answers any other sender with an
  /// ICMP error, and no other program can bind the port.
  Address make_unreachable_address() {
    const Address wildcard_port = Address::parse("127.0.0.1:0");
    sockaddr_storage storage{};
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof storage;
    const int fd = unreachable_socket_.get();
    EXPECT_TRUE(::bind(fd, wildcard_port.data(), wildcard_port.size()) == 0 &&
                ::getsockname(fd, address, &length) == 0 && ::connect(fd, address, length) == 0);
    return {address, length};
  }

  Strings received;
  UdpSocket sink{
      reactor, {.listen = "127.0.0.1:0"}, [this](const Datagram& datagram) { received.emplace_back(datagram.bytes); }};
  std::optional<UdpSocket> socket{std::in_place, reactor, UdpOptions{.listen = "127.0.0.1:0"}, [](const Datagram&) {}};

 private:
  Descriptor unreachable_socket_{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};
TEST_ON_BOTH_BACKENDS(UdpOutputTest);

TEST_P(UdpOutputTest, AnIterationSendsAtMost256Datagrams) {
  for (int i = 0; i < 600; ++i) socket->send(sink.address(), "x");
  for (const std::uint64_t expected : {256, 512, 600}) {
    reactor.poll();
    EXPECT_EQ(socket->stats().sent, expected);
  }
}

TEST_P(UdpOutputTest, AHandlerThatExceedsTheBudgetDoesNotOverflowTheQueue) {
  // The queue holds the output for one batch of input, but not for two.
  constexpr std::size_t fan_out = 40;
  socket.emplace(reactor, UdpOptions{.listen = "127.0.0.1:0", .max_output = 64 * fan_out * 200}, [&](const Datagram&) {
    for (std::size_t i = 0; i < fan_out; ++i) socket->send(sink.address(), "x");
  });
  const RawUdpClient client{"127.0.0.1", socket->port()};
  for (int i = 0; i < 150; ++i) client.send("x");
  ASSERT_TRUE(poll_until([&] { return socket->stats().sent + socket->stats().dropped == 150 * fan_out; }));
  EXPECT_EQ(socket->stats().dropped, 0U);
}

TEST_P(UdpOutputTest, AFullSendBufferDelaysOutputButNotInput) {
  socket.emplace(reactor, UdpOptions{.listen = "127.0.0.1:0"},
                 [&](const Datagram& datagram) { socket->send(sink.address(), datagram.bytes); });
  is_send_buffer_full = true;
  const RawUdpClient client{"127.0.0.1", socket->port()};
  for (const std::uint64_t count : {1, 2}) {
    client.send(std::to_string(count));
    ASSERT_TRUE(poll_until([&] { return socket->stats().received == count; }));
  }
  is_send_buffer_full = false;
  ASSERT_TRUE(poll_until([&] { return received.size() == 2; }));
  EXPECT_EQ(received, (Strings{"1", "2"}));
}

TEST_P(UdpOutputTest, DestructionSendsTheWholeQueue) {
  // Port 0 fails, so the report shows that the flush reached the last datagram.
  for (int i = 0; i < 600; ++i) socket->send(sink.address(), "x");
  socket->send(Address::parse("127.0.0.1:0"), "x");
  socket.reset();
  EXPECT_THAT(take_errors(), ElementsAre(HasSubstr("destroyed with 1 unsent datagrams")));
}

TEST_P(UdpOutputTest, DestructionReportsDatagramsThatTheKernelDoesNotAccept) {
  is_send_buffer_full = true;
  for (int i = 0; i < 3; ++i) socket->send(sink.address(), "x");
  const std::string address = socket->address().to_string();
  socket.reset();
  EXPECT_THAT(take_errors(), ElementsAre(HasSubstr(address + " was destroyed with 3 unsent datagrams")));
}

TEST_P(UdpOutputTest, AnIcmpErrorIsCountedAndLeavesTheReactorIdle) {
  socket->set_option(IPPROTO_IP, IP_RECVERR, 1);
  socket->send(make_unreachable_address(), "x");
  ASSERT_TRUE(poll_until([&] { return socket->stats().dropped == 1; }));
  EXPECT_EQ(socket->stats().last_error, std::errc::connection_refused);

  const std::uint64_t first_iteration = reactor.remote().load().turns;
  TimerGroup timers{reactor};
  const Timer stop = timers.after(50ms, [&] { reactor.stop(); });
  reactor.run();
  EXPECT_LT(reactor.remote().load().turns - first_iteration, 10U);
}

TEST_P(UdpOutputTest, AnIcmpErrorDoesNotDropALaterDatagram) {
  socket->set_option(IPPROTO_IP, IP_RECVERR, 1);
  // The error is pending when the second batch starts.
  for (int i = 0; i < 63; ++i) socket->send(sink.address(), "first batch");
  socket->send(make_unreachable_address(), "x");
  socket->send(sink.address(), "second batch");
  ASSERT_TRUE(poll_until([&] { return received.size() == 64 && socket->stats().dropped > 0; }));
  EXPECT_EQ(received.back(), "second batch");
  EXPECT_EQ(socket->stats().dropped, 1U);
}

TEST_P(UdpOutputTest, RunSendsTheWholeQueueBeforeItReturns) {
  reactor.remote().post([&] {
    for (int i = 0; i < 1000; ++i) socket->send(sink.address(), "x");
    reactor.stop();
  });
  reactor.run();
  EXPECT_EQ(socket->stats().sent, 1000U);
}

}  // namespace
}  // namespace tactus::test
