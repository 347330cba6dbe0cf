// The lifetime of a server's handler task, and of a connection that a task owns.

#include <stdexcept>
#include <vector>

#include <tactus/net/connect.hpp>
#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/when.hpp>
#include <tactus/timers/sleep.hpp>

#include "net/connection/connection_task_fixture.hpp"
#include "support/process_state.hpp"

namespace tactus::test {
namespace {

TEST_ON_BOTH_BACKENDS(ConnectionTaskTest);

TEST_P(ConnectionTaskTest, EchoDeliversEverythingToASlowReaderAcrossAHalfClose) {
  const TcpServer plain{reactor, {.listen = "127.0.0.1:0", .idle_timeout = 30s}, echo};
  RawPeer client{plain.address()};
  const std::string data = make_random_bytes(16 * mebibyte);
  std::size_t sent = 0;
  ASSERT_TRUE(poll_until([&] {
    sent += client.send(Bytes{data}.substr(sent, mebibyte));
    client.receive(16 * kibibyte);
    return sent == data.size();
  }));
  client.shutdown();
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_TRUE(client.received == data);
}

TEST_P(ConnectionTaskTest, ALambdaWithCapturesServesAcrossAPool) {
  ReactorPool pool{2, {.backend = GetParam()}};
  const auto token = std::make_shared<std::string>(40, '>');
  server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .pool = &pool},
                 [token](const Connection& peer) -> Task<> {
                   while (auto line = co_await peer.read(lines)) {
                     co_await sleep(1ms);
                     co_await peer.write(*token + std::string{*line});
                   }
                 });
  std::vector<RawPeer> clients;
  for (int i = 0; i < 4; ++i) clients.emplace_back(server->address()).send(std::to_string(i) + '\n');
  for (int i = 0; i < 4; ++i) expect_reply(clients[i], *token + std::to_string(i));
  server.reset();
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(ConnectionTaskTest, ConnectionForADestroyedPoolIsClosedAndNotCounted) {
  std::optional<ReactorPool> pool{std::in_place, 1, ReactorOptions{.backend = GetParam()}};
  server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .pool = &*pool}, echo);
  pool.reset();
  RawPeer client{server->address()};
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(server->stats().active, 0U);
}

TEST_P(ConnectionTaskTest, FinWaitsForASleepingHandlerWhoseReturnCloses) {
  RawPeer client = serve([](Connection peer) -> Task<> {
    co_await sleep(1s);
    while (co_await peer.read()) {
    }
    co_await sleep(1s);
    co_await peer.write("late");
  });
  client.shutdown();
  for (int sleep_index = 0; sleep_index < 2; ++sleep_index) {
    poll_until_idle();
    EXPECT_TRUE(served.is_open());
    clock.advance(1s);
    poll_until_idle();
  }
  expect_end(client, "late", CloseReason::peer_closed);
}

TEST_P(ConnectionTaskTest, AHandlersExceptionClosesAndIsReported) {
  RawPeer client = serve([](Connection peer) -> Task<> {
    co_await peer.write("partial");
    throw std::runtime_error{"broken"};
  });
  EXPECT_TRUE(poll_until([&] { return client.was_reset() && reason.has_value(); }));
  EXPECT_EQ(client.received, "partial");
  EXPECT_EQ(reason, CloseReason::handler_failed);
  EXPECT_EQ(take_errors(), std::vector<std::string>{"broken"});
}

TEST_P(ConnectionTaskTest, HandlerOutlivesItsConnectionAndIsCancelledWithItsServer) {
  RawPeer client = serve([this](Connection peer) -> Task<> {
    const DestructionLogger note{log, '.'};
    if (!co_await peer.read()) log += 'r';
    if (!co_await peer.write("x")) log += 'w';
    if (!co_await peer.read()) log += 'r';
    co_await sleep(1h);
  });
  client.reset();
  expect_log("rwr");
  server.reset();
  EXPECT_EQ(log, "rwr.");
}

TEST_P(ConnectionTaskTest, AHandlerMayDestroyItsServer) {
  RawPeer client = serve([this, text = std::string(40, 'x')](Connection peer) -> Task<> {
    const DestructionLogger note{log, '.'};
    const auto line = co_await peer.read(lines);
    co_await peer.write("bye");
    server.reset();
    log += text + std::string{*line};
    co_await peer.read();
    log += "resumed";
  });
  const RawPeer other = connect_client();
  client.send("quit\nmore\n");
  expect_reply(client, "bye");
  EXPECT_EQ(log, '.' + std::string(40, 'x') + "quit.");
}

TEST_P(ConnectionTaskTest, AHandlerThatNeverWaitsDoesNotStarveTheReactor) {
  int write_count = 0;
  const RawPeer client = serve([&](Connection peer) -> Task<> {
    peer.abort();
    for (; write_count < 1'000'000; ++write_count) co_await peer.write("ignored");
  });
  EXPECT_LT(write_count, 1000);
}

TEST_P(ConnectionTaskTest, ConnectsRacedAgainstTimeoutsLeakNoDescriptor) {
  const RawPeer client = serve(echo);
  const std::string address = "127.0.0.1:" + std::to_string(server->port());
  run_task([]() -> Task<> { co_await sleep(0s); });
  const std::size_t baseline = count_open_descriptors();
  int connected = 0;
  int timed_out = 0;
  for (int i = 0; i < 200; ++i) {
    const TaskHandle task = start_task([&]() -> Task<> {
      const auto peer = co_await with_timeout(1us, connect(address));
      ++(peer ? connected : timed_out);
    });
    for (int iteration = 0; iteration < i % 8; ++iteration) reactor.poll();
    clock.stall(1us);
    ASSERT_TRUE(poll_until([&] { return !task.pending(); }));
  }
  EXPECT_EQ(connected + timed_out, 200);
  EXPECT_GT(connected, 0);
  EXPECT_GT(timed_out, 0);
  poll_until_idle();
  EXPECT_TRUE(poll_until([&] { return count_open_descriptors() == baseline; }));
}

TEST_P(ConnectionTaskTest, ClientWritesAndReadsConcurrentlyAndClosesWithItsScope) {
  serve(echo).close();
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 0; }));
  const std::string data = make_random_bytes(16 * mebibyte);
  const ClientOptions options{.connect = "127.0.0.1:" + std::to_string(server->port()),
                              .connection = {.max_input = data.size()}};
  run_task([&]() -> Task<> {
    const auto peer = co_await connect(options);
    co_await peer.write("hello\n");
    co_await peer.read(lines);
    const auto both = co_await when_all(peer.write(data), peer.read_exactly(data.size()));
    EXPECT_TRUE(std::get<0>(both));
    EXPECT_TRUE(std::get<1>(both) == Bytes{data});
  });
  EXPECT_TRUE(poll_until([&] { return server->stats().active == 0; }));
}

TEST_P(ConnectionTaskTest, AFailedConnectThrows) {
  const ClientOptions missing{.connect = "unix:" + testing::TempDir() + "tactus-no-such-socket"};
  const ClientOptions retrying{.connect = missing.connect, .reconnect = BackoffOptions{}};
  run_task([&]() -> Task<> {
    log = co_await catch_error_message(connect(missing));
    log += co_await catch_error_message(connect(retrying));
  });
  EXPECT_NE(log.find("tactus-no-such-socket"), std::string::npos) << log;
  EXPECT_NE(log.find("one attempt"), std::string::npos) << log;
}

static_assert(!std::is_constructible_v<Connection, ClientConnection>, "it would close at the end of the statement");
static_assert(!std::is_assignable_v<Connection&, ClientConnection>);
static_assert(std::is_convertible_v<ClientConnection&, Connection>);

}  // namespace
}  // namespace tactus::test
