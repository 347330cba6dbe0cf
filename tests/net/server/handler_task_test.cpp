// A server's handler tasks during a shutdown, and after their connections have closed.

#include <atomic>
#include <vector>

#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/task_context.hpp>
#include <tactus/timers/shield.hpp>

#include "net/connection/connection_task_fixture.hpp"

namespace tactus::test {
namespace {

class HandlerTaskTest : public ConnectionTaskTest {
 protected:
  Task<> commit_after(Duration delay) {
    co_await sleep(delay);
    log += "commit ";
  }

  TaskHandle await_shutdown(Duration deadline) {
    return start_task([this, deadline]() -> Task<> {
      co_await server->shutdown({.deadline = deadline});
      log += "done";
    });
  }

  /// Connects a client, and waits until the server has seen its reset.
  void connect_and_reset() {
    const std::size_t active_count = server->stats().active;
    connect_client().reset();
    ASSERT_TRUE(poll_until([&] { return server->stats().active == active_count; }));
    poll_until_idle();
  }
};
TEST_ON_BOTH_BACKENDS(HandlerTaskTest);

TEST_P(HandlerTaskTest, ShutdownRequestsAStopAndWaitsForATaskThatOutlivesItsConnection) {
  const RawPeer client = serve([&](Connection peer) -> Task<> {
    co_await wait_for_stop();
    peer.abort();
    co_await commit_after(1s);
  });
  const TaskHandle task = await_shutdown(2s);
  clock.advance(1s);
  EXPECT_EQ(log, "commit done");
}

TEST_P(HandlerTaskTest, TheDeadlineLetsAReaderEndAndCancelsASleeper) {
  int task_count = 0;
  const RawPeer reader = serve([&](Connection peer) -> Task<> {
    ++task_count == 1 ? co_await echo(peer) : co_await sleep(1h);
    log += "ended ";
  });
  connect_and_reset();
  const RawPeer sleeper = connect_client();
  const TaskHandle task = await_shutdown(1s);
  clock.advance(1s);
  EXPECT_EQ(log, "ended done");
  EXPECT_EQ(server->stats().cancelled_tasks, 2U);
}

TEST_P(HandlerTaskTest, AShieldOutlastsTheDeadline) {
  const RawPeer client = serve([&](Connection) { return shield(1min, commit_after(5s)); });
  const TaskHandle task = await_shutdown(1s);
  clock.advance(5s);
  EXPECT_EQ(log, "commit done");
}

TEST_P(HandlerTaskTest, AHandlerCannotAwaitTheShutdownThatWaitsForIt) {
  const RawPeer client = serve([&](Connection) -> Task<> { log = co_await catch_error_message(server->shutdown()); });
  EXPECT_TRUE(log.starts_with("a handler task cannot await")) << log;
}

TEST_P(HandlerTaskTest, ShutdownWaitsForTasksOnEveryReactorOfAPool) {
  ReactorPool pool{2, {.backend = GetParam()}};
  std::atomic<int> commit_count{0};
  TcpServer pooled{reactor, {.listen = "127.0.0.1:0", .pool = &pool}, [&](Connection peer) -> Task<> {
                     peer.abort();
                     co_await wait_for_stop();
                     co_await sleep(5ms);
                     ++commit_count;
                   }};
  std::vector<RawPeer> clients(4);
  for (RawPeer& client : clients) client = RawPeer{pooled.address()};
  ASSERT_TRUE(poll_until([&] { return pooled.stats().accepted == 4; }));
  run_task([&]() -> Task<> { co_await pooled.shutdown(); });
  EXPECT_EQ(commit_count, 4);
}

TEST_P(HandlerTaskTest, TheOldestOrphanIsCancelledAndReportedAtALimitedRate) {
  char name = 'a';
  server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .max_orphaned_tasks = 2},
                 [&](Connection peer) -> Task<> {
                   const DestructionLogger logger{log, name++};
                   served = peer;
                   co_await sleep(never);
                 });
  for (int i = 0; i < 4; ++i) connect_and_reset();
  EXPECT_EQ(log, "ab");
  EXPECT_EQ(server->stats().cancelled_tasks, 2U);
  EXPECT_EQ(take_errors().size(), 1U);
}

TEST_P(HandlerTaskTest, ATaskThatEndsWithItsConnectionIsNoOrphan) {
  server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .max_orphaned_tasks = 0},
                 [&](Connection peer) -> Task<> {
                   served = peer;
                   co_await echo(peer);
                   log = "ended";
                 });
  connect_and_reset();
  EXPECT_EQ(log, "ended");
}

TEST_P(HandlerTaskTest, AShutdownCanBeAwaitedAfterTheServerIsDestroyed) {
  const RawPeer client = serve(echo);
  TcpServer::Shutdown shutdown = server->shutdown();
  server.reset();
  run_task([&]() -> Task<> { co_await shutdown; });
}

}  // namespace
}  // namespace tactus::test
