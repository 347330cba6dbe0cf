#include <optional>
#include <string>

#include <tactus/net/udp_sessions.hpp>

#include "net/udp/raw_udp_client.hpp"
#include "reactor/coroutine/task_fixture.hpp"

namespace tactus::test {
namespace {

class UdpTaskTest : public TaskFixture {
 protected:
  void SetUp() override {
    TaskFixture::SetUp();
    if (!IsSkipped()) socket.emplace(reactor, UdpOptions{.listen = "127.0.0.1:0", .max_datagram = 8});
  }

  Task<> echo_datagrams(int count) {
    for (; count > 0; --count) {
      const ReceivedDatagram datagram = co_await socket->receive();
      socket->send(datagram.peer, datagram.bytes + (datagram.truncated() ? "..." : ""));
    }
  }

  std::optional<UdpSocket> socket;
};
TEST_ON_BOTH_BACKENDS(UdpTaskTest);

TEST_P(UdpTaskTest, DatagramsWaitInOrderWhileNoTaskReceives) {
  RawUdpClient client{"127.0.0.1", socket->port()};
  Strings expected;
  for (int i = 0; i < 100; ++i) client.send(expected.emplace_back(std::to_string(i)));
  client.send("longer than eight");
  expected.emplace_back("longer t...");
  for (int i = 0; i < 101; ++i) {
    run_task([&] { return echo_datagrams(1); });
  }
  EXPECT_TRUE(poll_until([&] { return client.receive().size() == expected.size(); }));
  EXPECT_EQ(client.receive(), expected);
}

TEST_P(UdpTaskTest, AnUnreadSocketDoesNotKeepSessionsFromExpiring) {
  UdpSessions<int> sessions{reactor, {.idle_timeout = 1s}};
  const RawUdpClient client{"127.0.0.1", socket->port()};
  for (const int count : {1, 2}) {
    for (int i = 0; i < count; ++i) client.send("x");
    run_task([&] { return echo_datagrams(1); });
    client.send("x");
    static_cast<void>(sessions.touch(socket->address()));
    clock.advance(2s);
    EXPECT_EQ(sessions.size(), 0U);
  }
}

TEST_P(UdpTaskTest, DestructionOrAHandlerFailsTheReceive) {
  const TaskHandle task = start_task(echo_datagrams(1));
  socket.emplace(reactor, UdpOptions{.listen = "127.0.0.1:0"}, [](const Datagram&) {});
  reactor.poll();
  EXPECT_EQ(take_errors(), Strings{"the UdpSocket that the task was waiting for has been destroyed"});
  EXPECT_THROW(static_cast<void>(socket->receive()), std::logic_error);
}

}  // namespace
}  // namespace tactus::test
