// Servers across a pool of reactors, and connections used from other threads.

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/reactor_pool.hpp>

#include "support/raw_peer.hpp"
#include "support/reactor_test.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class PoolServerTest : public ReactorTest {
 protected:
  void SetUp() override {
    ReactorTest::SetUp();
    if (!IsSkipped()) pool.emplace(3, ReactorOptions{.backend = GetParam()});
  }

  /// An echo server that records the thread of each connection.
  void listen(ServerOptions options = {}) {
    options.listen = "127.0.0.1:0";
    options.pool = &*pool;
    server.emplace(reactor, options, [this](Connection peer) {
      peer.on_data([peer](Bytes bytes) { peer.send(bytes); });
      peer.on_close([this](const CloseEvent& event) {
        const std::lock_guard lock{mutex_};
        close_reasons_.push_back(event.reason);
      });
      const std::lock_guard lock{mutex_};
      serving_threads_.push_back(std::this_thread::get_id());
      remotes_.push_back(peer.remote());
    });
  }

  /// Connects, and waits until a thread of the pool serves the connection.
  RawPeer connect() {
    RawPeer client{server->address()};
    client.send("x");
    EXPECT_TRUE(poll_until([&] { return client.receive() == "x"; }));
    client.received.clear();
    return client;
  }

  std::vector<RawPeer> connect(std::size_t count) {
    std::vector<RawPeer> clients(count);
    for (RawPeer& client : clients) client = connect();
    return clients;
  }

  std::vector<std::thread::id> get_serving_threads() { return copy_under_lock(serving_threads_); }
  std::vector<RemoteConnection> get_remotes() { return copy_under_lock(remotes_); }
  std::vector<CloseReason> get_close_reasons() { return copy_under_lock(close_reasons_); }

 private:
  template <class T>
  T copy_under_lock(const T& value) {
    const std::lock_guard lock{mutex_};
    return value;
  }

  std::mutex mutex_;
  std::vector<std::thread::id> serving_threads_;
  std::vector<RemoteConnection> remotes_;
  std::vector<CloseReason> close_reasons_;

 protected:
  std::optional<ReactorPool> pool;
  std::optional<TcpServer> server;
};
TEST_ON_BOTH_BACKENDS(PoolServerTest);

TEST_P(PoolServerTest, BurstIsDistributedEvenly) {
  listen();
  std::vector<RawPeer> clients(30);
  for (RawPeer& client : clients) (client = RawPeer{server->address()}).send("ping");
  for (RawPeer& client : clients) ASSERT_TRUE(poll_until([&] { return client.receive() == "ping"; }));
  std::map<std::thread::id, int> connection_counts;
  for (const std::thread::id thread : get_serving_threads()) ++connection_counts[thread];
  EXPECT_FALSE(connection_counts.contains(std::this_thread::get_id()));
  for (const auto& [thread, connection_count] : connection_counts) EXPECT_EQ(connection_count, 10);
  EXPECT_TRUE(poll_until([&] { return server->stats().bytes_sent == 120; }));
  EXPECT_EQ(server->stats().bytes_received, 120U);
}

TEST_P(PoolServerTest, NewConnectionGoesToTheReactorWithTheFewest) {
  listen();
  std::vector<RawPeer> clients = connect(6);
  clients[1].close();
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 5; }));
  const RawPeer new_client = connect();
  EXPECT_EQ(get_serving_threads().back(), get_serving_threads()[1]);
}

TEST_P(PoolServerTest, MaxConnectionsAppliesToTheWholePool) {
  listen({.max_connections = 4});
  const std::vector<RawPeer> clients = connect(4);
  RawPeer extra{server->address()};
  EXPECT_TRUE(poll_until([&] { return extra.has_ended(); }));
  EXPECT_EQ(server->stats().refused, 1U);
}

TEST_P(PoolServerTest, TimeoutsRunOnEachThread) {
  listen({.idle_timeout = 1ms});
  std::vector<RawPeer> clients(6);
  for (RawPeer& client : clients) client = RawPeer{server->address()};
  for (RawPeer& client : clients) ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(get_close_reasons(), std::vector(6, CloseReason::idle_timeout));
}

TEST_P(PoolServerTest, ShutdownWaitsForEveryThreadAndCompletesOnTheServerThread) {
  listen();
  std::vector<RawPeer> clients = connect(6);
  std::thread::id callback_thread;
  const auto record_thread = [&] { callback_thread = std::this_thread::get_id(); };
  server->shutdown({.deadline = 1h}, record_thread);
  clients.resize(2);
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 2; }));
  poll_until_idle();
  EXPECT_EQ(callback_thread, std::thread::id{});

  server->shutdown({.deadline = 1ms}, record_thread);
  ASSERT_TRUE(poll_until([&] { return callback_thread == std::this_thread::get_id(); }));
  std::vector expected(4, CloseReason::peer_closed);
  expected.resize(6, CloseReason::server_shutdown);
  EXPECT_EQ(get_close_reasons(), expected);
}

TEST_P(PoolServerTest, NoCallbackFollowsItsDestructionUnderLoad) {
  for (int round = 0; round < 10; ++round) {
    auto callback_count = std::make_unique<std::atomic<int>>(0);
    server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0", .pool = &*pool}, [&](Connection peer) {
      peer.on_drained([&, peer] {
        ++*callback_count;
        peer.send("x");
      });
      peer.send("x");
    });
    std::vector<RawPeer> clients(6);
    for (RawPeer& client : clients) client = RawPeer{server->address()};
    ASSERT_TRUE(poll_until([&] { return *callback_count > 0 && server->stats().accepted == 6; }));
    server.reset();
    callback_count.reset();
    for (RawPeer& client : clients) ASSERT_TRUE(poll_until([&] { return client.was_reset(); }));
  }
}

TEST_P(PoolServerTest, ServerCanOutliveItsPool) {
  listen();
  RawPeer client = connect();
  pool.reset();
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_FALSE(get_remotes()[0].send("late"));
  RawPeer unserved{server->address()};
  EXPECT_TRUE(poll_until([&] { return unserved.has_ended(); }));
  bool done = false;
  server->shutdown({}, [&] { done = true; });
  EXPECT_TRUE(poll_until([&] { return done; }));
}

TEST_P(PoolServerTest, ReactorThatStoppedBeforeTheServerStartedIsNotUsed) {
  (*pool)[0].stop();
  listen();
  const std::vector<RawPeer> clients = connect(10);
  EXPECT_EQ(server->stats().active, 10U);
}

TEST_P(PoolServerTest, RemainingReactorsServeEveryNewConnection) {
  listen();
  const std::vector<RawPeer> earlier_clients = connect(3);
  (*pool)[0].stop();
  (*pool)[2].stop();
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 1; }));
  const std::vector<RawPeer> clients = connect(10);
  EXPECT_EQ(server->stats().active, 11U);
}

TEST_P(PoolServerTest, ShutdownCompletesWheneverAReactorStops) {
  for (std::size_t stop_step = 0; stop_step < 24; ++stop_step) {
    SCOPED_TRACE(stop_step);
    server.reset();
    pool.emplace(3, ReactorOptions{.backend = GetParam()});
    listen();
    std::vector<RawPeer> clients;
    bool done = false;
    for (std::size_t step = 0; step < 12; ++step, reactor.poll()) {
      if (step == stop_step / 2) (*pool)[stop_step % 2].stop();
      if (step < 8) clients.emplace_back(server->address());
      if (step == 8) server->shutdown({.deadline = 1h}, [&] { done = true; });
    }
    clients.clear();
    ASSERT_TRUE(poll_until([&] { return done; }));
    EXPECT_EQ(server->stats().active, 0U);
  }
}

/// Returns whether the reactor has been stopped, and is blocked in its last iteration until `latch` is released.
bool stop_and_block(const Remote& remote, ThreadLatch& latch) {
  remote.post([&latch](Reactor& stopping) {
    stopping.stop();
    latch.arrive_and_wait();
  });
  return latch.wait_for_arrivals();
}

TEST_P(PoolServerTest, ConnectionQueuedForAReactorThatStopsIsServedByAnother) {
  listen();
  ThreadLatch latch;
  ASSERT_TRUE(stop_and_block((*pool)[0], latch));
  std::vector<RawPeer> clients(9);
  for (RawPeer& client : clients) (client = RawPeer{server->address()}).send("ping");
  EXPECT_TRUE(poll_until([&] { return server->stats().accepted == clients.size(); }));
  latch.release();
  for (RawPeer& client : clients) ASSERT_TRUE(poll_until([&] { return client.receive() == "ping"; }));
}

TEST_P(PoolServerTest, ShutdownWaitsForConnectionsThatAStoppedReactorReturns) {
  listen();
  ThreadLatch latch;
  ASSERT_TRUE(stop_and_block((*pool)[0], latch));
  RawPeer client{server->address()};
  EXPECT_TRUE(poll_until([&] { return server->stats().accepted == 1; }));
  bool done = false;
  server->shutdown({.deadline = 1h}, [&] { done = true; });
  for (const std::size_t index : {1, 2}) post_with_future((*pool)[index], [] {}).get();
  latch.release();
  client.send("ping");
  ASSERT_TRUE(poll_until([&] { return client.receive() == "ping"; }));
  poll_until_idle();
  EXPECT_FALSE(done);
  client.close();
  EXPECT_TRUE(poll_until([&] { return done; }));
}

TEST_P(PoolServerTest, RemoteSendsOfEachThreadAreAtomicAndOrdered) {
  listen();
  RawPeer client = connect();
  constexpr int count = 1000;
  const auto format_line = [](char sender, int number) { return sender + std::to_string(number) + "\n"; };
  {
    std::vector<std::jthread> senders;
    for (const char sender : {'a', 'b', 'c'}) {
      senders.emplace_back([&, sender, remote = get_remotes()[0]] {
        for (int number = 0; number < count; ++number) remote.send(format_line(sender, number));
      });
    }
  }
  EXPECT_TRUE(get_remotes()[0].close());
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));

  std::map<char, int> next_numbers;
  for (Bytes remaining = client.received; !remaining.empty();) {
    const std::string expected = format_line(remaining[0], next_numbers[remaining[0]]++);
    ASSERT_TRUE(remaining.starts_with(expected)) << expected;
    remaining.remove_prefix(expected.size());
  }
  EXPECT_EQ(next_numbers, (std::map<char, int>{{'a', count}, {'b', count}, {'c', count}}));
}

TEST_P(PoolServerTest, OnePayloadReachesConnectionsOnEveryThread) {
  listen();
  std::vector<RawPeer> clients = connect(9);
  const std::string message = make_random_bytes(100 * kibibyte);
  {
    const Payload payload{message};
    for (const RemoteConnection& remote : get_remotes()) EXPECT_TRUE(remote.send(payload));
  }
  for (RawPeer& client : clients) EXPECT_TRUE(poll_until([&] { return client.receive() == message; }));
}

TEST_P(PoolServerTest, RemotePostRunsOnTheConnectionThreadAndIsSafeAfterClose) {
  listen();
  RawPeer client = connect();
  const RemoteConnection remote = get_remotes()[0];
  std::atomic<std::thread::id> post_thread;
  EXPECT_TRUE(remote.post([&](Connection peer) {
    post_thread = std::this_thread::get_id();
    peer.abort();
  }));
  ASSERT_TRUE(poll_until([&] { return client.was_reset(); }));
  EXPECT_EQ(post_thread.load(), get_serving_threads()[0]);

  // Connections on other threads now reuse its slot in the handle table.
  const std::jthread stale_sender{[&] {
    for (int i = 0; i < 2000; ++i) remote.send("stale");
  }};
  for (int i = 0; i < 30; ++i) connect();
  EXPECT_FALSE(RemoteConnection{}.send("nowhere"));
}

}  // namespace
}  // namespace tactus::test
