#include <stdexcept>
#include <vector>

#include <tactus/net/tcp_listener.hpp>
#include <tactus/reactor/task_group.hpp>

#include "net/connection/connection_task_fixture.hpp"

namespace tactus::test {
namespace {

class ListenerTest : public ConnectionTaskTest {
 protected:
  void SetUp() override {
    ConnectionTaskTest::SetUp();
    if (!IsSkipped()) listener.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0"});
  }

  static Task<> answer_line(AcceptedConnection peer) {
    const auto line = co_await peer.read(lines);
    co_await peer.write(line.value());
    if (*line == "fail") throw std::runtime_error{"failed"};
  }

  Task<> accept_all(std::size_t max_concurrency) {
    TaskGroup group{reactor, {.max_concurrency = max_concurrency, .cancel_on_error = false}};
    while (auto peer = co_await listener->accept()) {
      group.spawn_task(answer_line(std::move(*peer)));
      co_await group.wait_for_capacity();
    }
    co_await group.join_tasks();
    log += "ended";
  }

  std::optional<TcpListener> listener;
};
TEST_ON_BOTH_BACKENDS(ListenerTest);

TEST_P(ListenerTest, ItTakesFromTheBacklogOnlyWhileATaskWaits) {
  start_task(accept_all(1)).cancel();
  std::vector<RawPeer> clients(3);
  for (RawPeer& client : clients) client = RawPeer{listener->address()};
  poll_until_idle();
  EXPECT_EQ(listener->stats().accepted, 0U);
  const TaskHandle task = start_task(accept_all(1));
  for (std::size_t i = 0; i < clients.size(); ++i) {
    ASSERT_TRUE(poll_until([&] { return listener->stats().accepted > i; }));
    poll_until_idle();
    EXPECT_EQ(listener->stats().accepted, i + 1);
    clients[i].send("hello\n");
    ASSERT_TRUE(poll_until([&] { return clients[i].has_ended(); }));
    EXPECT_EQ(clients[i].received, "hello");
  }
}

TEST_P(ListenerTest, AnExceptionOrACancellationEndsTheStreamInAReset) {
  TaskHandle task = start_task(accept_all(3));
  RawPeer failing{listener->address()};
  RawPeer cancelled{listener->address()};
  failing.send("fail\n");
  ASSERT_TRUE(poll_until([&] { return failing.receive() == "fail" && listener->stats().accepted == 2; }));
  task.cancel();
  EXPECT_TRUE(poll_until([&] {
    clock.advance(10ms);
    return failing.was_reset() && cancelled.was_reset();
  }));
  EXPECT_EQ(take_errors(), std::vector<std::string>{"failed"});
}

TEST_P(ListenerTest, ShutdownEndsTheAcceptLoopAndWaitsForItsConnections) {
  const TaskHandle task = start_task(accept_all(2));
  RawPeer client{listener->address()};
  ASSERT_TRUE(poll_until([&] { return listener->stats().accepted == 1; }));
  const TaskHandle shutdown = start_task([&]() -> Task<> { co_await listener->shutdown(); });
  client.send("last\n");
  expect_reply(client, "last");
  EXPECT_TRUE(shutdown.pending());
  client.close();
  EXPECT_TRUE(poll_until([&] { return !shutdown.pending(); }));
  EXPECT_EQ(log, "ended");
}

TEST_P(ListenerTest, DestructionEndsTheAcceptLoop) {
  const TaskHandle task = start_task(accept_all(1));
  listener.reset();
  expect_log("ended");
}

}  // namespace
}  // namespace tactus::test
