// Accepting and serving many connections with few buffers or descriptors.

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "net/raw_port.hpp"
#include "net/server_fixture.hpp"
#include "support/allocations.hpp"
#include "support/process_state.hpp"
#include "support/sandbox.hpp"

namespace tactus::test {
namespace {

/// Uses 4 read buffers and 8 ring entries, so that io_uring exhausts both.
class ManyConnectionsTest : public ServerFixture {
 protected:
  ManyConnectionsTest() : ServerFixture{{.read_buffers = 4, .ring_entries = 8}} {
    set_resource_limit(RLIMIT_NOFILE, 4096);
  }
  ~ManyConnectionsTest() override { set_resource_limit(RLIMIT_NOFILE, 4096); }

  /// Connects without polling, so that they wait in the backlog together.
  void add_clients(std::size_t count) {
    while (count-- > 0) clients.emplace_back(server->address());
  }

  [[nodiscard]] bool wait_until_all_accepted() {
    return poll_until([&] { return server->stats().active == clients.size(); });
  }

  std::vector<RawPeer> clients;
};
TEST_ON_BOTH_BACKENDS(ManyConnectionsTest);

TEST_P(ManyConnectionsTest, FourReadBuffersServeManyConnectionsAndAreAllReturned) {
  listen({}, echo);
  add_clients(64);
  const std::string data = make_random_bytes(256 * kibibyte);
  EXPECT_TRUE(all_receive_echo(clients, data));
  EXPECT_TRUE(closes.empty());
  for (int i = 0; i < 500; ++i) RawPeer{server->address()}.close();
  ASSERT_TRUE(poll_until([&] { return closes.size() == 500; }));
  EXPECT_TRUE(all_receive_echo(clients, data));

  // One iteration can read four sockets only if all four buffers are free.
  EXPECT_TRUE(poll_until([&] {
    poll_until_idle();
    const std::uint64_t before = server->stats().bytes_received;
    for (std::size_t i = 0; i < 4; ++i) clients[i].send("x");
    reactor.poll();
    return server->stats().bytes_received == before + 4;
  }));

  poll_until_idle();
  const std::uint64_t iterations_before = reactor.remote().load().turns;
  const std::jthread stopper{[remote = reactor.remote()] {
    std::this_thread::sleep_for(50ms);
    remote.stop();
  }};
  reactor.run();
  EXPECT_LE(reactor.remote().load().turns - iterations_before, 10U) << "the idle reactor spins";
}

TEST_P(ManyConnectionsTest, BurstsThatOverflowTheCompletionQueueLoseNothing) {
  listen({}, echo);
  for (int burst = 0; burst < 4; ++burst) {
    add_clients(250);
    ASSERT_TRUE(wait_until_all_accepted());
  }
  poll_until_idle();
  bool fired = false;
  const Timer timer = peer.timers().after(0s, [&] { fired = true; });
  EXPECT_TRUE(all_receive_echo(clients, "ping"));
  EXPECT_TRUE(fired);
  EXPECT_EQ(server->stats().accepted, 1000U);
}

TEST_P(ManyConnectionsTest, IdleConnectionUsesAtMost512BytesAndNoBuffer) {
  constexpr std::ptrdiff_t count = 1100;  // Just above a power of two, where tables have the most unused capacity.
  listen({.idle_timeout = 30s}, echo);
  clients.reserve(count);
  const AllocationCounter memory;
  // One at a time, so that the reactor's pool of free chunks stays small.
  for (const std::string message(1000, 'x'); std::ssize(clients) < count;) {
    RawPeer& new_client = clients.emplace_back(connect());
    new_client.send(message);
    ASSERT_TRUE(poll_until([&] { return new_client.receive() == message; }));
    std::string{}.swap(new_client.received);
  }
  poll_until_idle();
  const std::ptrdiff_t bytes_per_connection = memory.get_live_bytes() / count;
  RecordProperty("bytes_per_connection", static_cast<int>(bytes_per_connection));
  EXPECT_LE(bytes_per_connection, 512);
}

class DescriptorShortageTest : public ReactorTest {
 protected:
  ~DescriptorShortageTest() override { set_resource_limit(RLIMIT_NOFILE, 4096); }

  /// UBSan opens descriptors the first time that it checks a type, so this uses each type before the limit is set.
  void prime_ubsan_type_cache() {
    reactor.report(std::make_exception_ptr(std::system_error{EMFILE, std::system_category()}));
    take_errors();
    const TcpServer server{reactor, {.listen = "127.0.0.1:0", .idle_timeout = 1ms}, echo};
    RawPeer client{server.address()};
    client.send("x");
    ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  }
};
TEST_ON_BOTH_BACKENDS(DescriptorShortageTest);

TEST_P(DescriptorShortageTest, AcceptPausesWithoutSpinningAndRecovers) {
  prime_ubsan_type_cache();
  const TcpServer server{reactor, {.listen = "127.0.0.1:0"}, echo};
  TimerGroup timers{reactor};
  std::vector<RawPeer> clients(50);
  for (RawPeer& raw_client : clients) (raw_client = RawPeer{server.address()}).send("x");
  const auto count_served = [&] {
    return std::count_if(clients.begin(), clients.end(),
                         [](RawPeer& raw_client) { return raw_client.receive() == "x"; });
  };

  set_resource_limit(RLIMIT_NOFILE, Descriptor{::dup(clients[0].fd())}.get() + 5);
  ASSERT_TRUE(poll_until([&] { return count_served() > 0 && server.stats().accept_failures > 0; }));
  poll_until_idle();
  const std::uint64_t iterations_before = reactor.remote().load().turns;
  const TimePoint start_time = reactor.now();
  const Timer stop = timers.after(300ms, [&] { reactor.stop(); });
  reactor.run();
  const std::uint64_t pause_count = 1 + (reactor.now() - start_time) / 100ms;
  EXPECT_LE(reactor.remote().load().turns - iterations_before, 5 * pause_count);
  EXPECT_LE(count_served(), 5);
  clients[0].received.clear();
  clients[0].send("x");
  EXPECT_TRUE(poll_until([&] { return clients[0].receive() == "x"; }));

  set_resource_limit(RLIMIT_NOFILE, 4096);
  EXPECT_TRUE(poll_until([&] { return count_served() == 50; }));
  const std::vector<std::string> errors = take_errors();
  ASSERT_EQ(errors.size(), 1U);
  EXPECT_TRUE(contains_text(errors[0], "ulimit -n"));
}

/// The listener outlives its servers, as under socket activation.
class SharedListenerTest : public ServerFixture {
 protected:
  SharedListenerTest() : ServerFixture{{.budgets = {.accepts = 2}}} { listener.listen(); }

  [[nodiscard]] ServerOptions adopt_listener() const {
    return {.listen = "fd:" + std::to_string(::dup(listener.fd()))};
  }

  void connect_clients() {
    for (RawPeer& raw_client : clients) (raw_client = RawPeer{listener.address()}).send("ping");
  }

  RawPort listener;
  std::vector<RawPeer> clients{20};
};
TEST_ON_BOTH_BACKENDS(SharedListenerTest);

TEST_P(SharedListenerTest, RestartLeavesTheBacklogToTheNextServer) {
  listen(adopt_listener(), echo);
  poll_until_idle();
  connect_clients();
  server.reset();
  poll_until_idle();
  listen(adopt_listener(), echo);
  for (RawPeer& raw_client : clients) ASSERT_TRUE(poll_until([&] { return raw_client.receive() == "ping"; }));
}

TEST_P(SharedListenerTest, ServerTakesOnlyItsBudgetFromTheBacklog) {
  listen(adopt_listener(), echo);
  poll_until_idle();
  connect_clients();
  ASSERT_TRUE(poll_until([&] { return server->stats().accepted > 0; }));
  std::size_t backlog_size = 0;
  while (listener.accept()) ++backlog_size;
  EXPECT_EQ(backlog_size, clients.size() - server->stats().accepted);
}

TEST_P(SharedListenerTest, BlockedServerDelaysNoClientOfAnother) {
  Reactor blocked_reactor{{.backend = GetParam()}};
  const TcpServer blocked_server{blocked_reactor, adopt_listener(), echo};
  blocked_reactor.poll();
  listen(adopt_listener(), echo);
  poll_until_idle();
  connect_clients();
  for (RawPeer& raw_client : clients) ASSERT_TRUE(poll_until([&] { return raw_client.receive() == "ping"; }));
}

TEST_P(SharedListenerTest, ConnectionsOverMaxConnectionsHoldNoDescriptors) {
  ServerOptions options = adopt_listener();
  options.max_connections = 3;
  listen(options, echo);
  poll_until_idle();
  connect_clients();
  const std::size_t descriptor_count = count_open_descriptors();
  ASSERT_TRUE(poll_until([&] {
    EXPECT_LE(count_open_descriptors(), descriptor_count + 3);
    return server->stats().refused == clients.size() - 3;
  }));
}

}  // namespace
}  // namespace tactus::test
