#include <netdb.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <stdexcept>

#include <tactus/reactor/worker_pool.hpp>

#include "net/client_fixture.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

/// A mock name server that blocks until its latch is released. Resolver threads can keep it alive after the test.
struct BlockingNameServer {
  ThreadLatch latch;
  std::atomic<int> query_count{0};
};

class ResolverTest : public ClientFixture {
 protected:
  ResolverTest() { port.listen(); }
  ~ResolverTest() override { server->latch.release(); }

  Resolver make_blocking_resolver(ResolverOptions options) {
    options.look_up = [server = server, address = port.address()](const std::string&, std::uint16_t) {
      ++server->query_count;
      server->latch.arrive_and_wait();
      return std::vector{address};
    };
    return threaded_resolver(std::move(options));
  }

  /// Returns a client that has passed its lookup to `resolver`.
  TcpClient start_client(const Resolver& resolver, const std::string& host) {
    TcpClient client = connect({.connect = host + ".test:1", .resolver = resolver});
    reactor.poll();
    return client;
  }

  /// Returns the error code of a connect that uses `resolver`.
  std::error_code get_connect_error(const Resolver& resolver) {
    const std::size_t expected = count_results() + 1;
    const TcpClient client = start_client(resolver, "db");
    return wait_for_results(expected) && failures.size() == expected ? failures.back().code() : std::error_code{};
  }

  RawPort port;
  std::shared_ptr<BlockingNameServer> server = std::make_shared<BlockingNameServer>();
};
TEST_ON_BOTH_BACKENDS(ResolverTest);

TEST_P(ResolverTest, TheDefaultResolvesLocalhostAndItsThreadExits) {
  // Listen on 127.0.0.1 and reserve the port on ::1, because either address can be first.
  const std::string port_text = std::to_string(port.address().port());
  std::optional<RawPort> ipv6;
  try {
    ipv6.emplace("[::1]:" + port_text);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::address_in_use) GTEST_SKIP() << "the port is in use on ::1";
  }
  // A sanitizer starts its own thread when the program starts its first.
  std::thread{[] {}}.join();
  const std::size_t thread_count = count_threads();
  for (const std::string host : {"LocalHost:", ":"}) {
    const TcpClient client = connect({.connect = host + port_text});
    ASSERT_TRUE(wait_for_results(count_results() + 1));
    EXPECT_EQ(client.connection().peer_address(), port.address());
  }
  EXPECT_TRUE(wait_until([&] { return count_threads() <= thread_count; }));
}

TEST_P(ResolverTest, BlockedLookupsDelayNeitherAWorkerPoolNorDestruction) {
  std::vector<TcpClient> clients;
  {
    const Resolver resolver = make_blocking_resolver({.threads = 4});
    for (int i = 0; i < 64; ++i) clients.push_back(start_client(resolver, "host" + std::to_string(i)));
  }
  ASSERT_TRUE(server->latch.wait_for_arrivals(4));
  bool done = false;
  WorkerPool pool{{.threads = 1}};
  const WorkerJob job = pool.submit(reactor, [] {}, [&](const Outcome<void>&) { done = true; });
  ASSERT_TRUE(poll_until([&] { return done; }));

  clock.advance(10s);
  EXPECT_EQ(std::count_if(failures.begin(), failures.end(), [](auto& e) { return e.code() == std::errc::timed_out; }),
            64);
  EXPECT_EQ(get_last_failure(), "connect to host63.test:1 (resolving the name)");
  clients.clear();  // This destroys the resolver while its threads are still blocked.

  server->latch.release();
  ASSERT_TRUE(wait_until([&] { return server.use_count() == 1; }));
  EXPECT_EQ(server->query_count, 4) << "lookups that had timed out were not skipped";
  EXPECT_TRUE(wait_for_results(64));
}

TEST_P(ResolverTest, OverlappingLookupsOfOneNameShareACall) {
  const Resolver resolver = make_blocking_resolver({});
  std::vector<TcpClient> clients(20);
  for (TcpClient& client : clients) client = start_client(resolver, "db");
  server->latch.release();
  ASSERT_TRUE(wait_for_results(20));
  EXPECT_EQ(connections.size(), 20U);
  EXPECT_EQ(server->query_count, 1);
}

TEST_P(ResolverTest, AFullQueueRejectsLookupsUntilOneIsCancelled) {
  const Resolver resolver = make_blocking_resolver({.threads = 1, .max_waiting = 2});
  const TcpClient running = start_client(resolver, "running");
  TcpClient queued = start_client(resolver, "queued");
  EXPECT_EQ(get_connect_error(resolver), std::errc::resource_unavailable_try_again);
  EXPECT_EQ(get_last_failure(), "connect to db.test:1 (resolving the name: max_waiting of 2 lookups reached)");

  queued = {};
  const TcpClient later = start_client(resolver, "later");
  server->latch.release();
  ASSERT_TRUE(wait_for_results(3));
  EXPECT_EQ(connections.size(), 2U);
  EXPECT_EQ(server->query_count, 2);
}

TEST_P(ResolverTest, EachKindOfResolverErrorFailsTheConnectOnce) {
  const std::error_code unknown{EAI_NONAME, resolver_category()};
  const auto make_throwing_resolver = [](const auto& error) {
    return threaded_resolver({.look_up = [error](const auto&, auto) -> std::vector<Address> { throw error; }});
  };
  EXPECT_EQ(get_connect_error(make_fixed_resolver({})), unknown);
  EXPECT_EQ(get_connect_error([](Lookup) {}), std::errc::operation_canceled);
  EXPECT_EQ(get_connect_error(make_throwing_resolver(std::system_error{unknown})), unknown);
  EXPECT_EQ(get_connect_error(make_throwing_resolver(std::runtime_error{"no database"})).value(), EAI_FAIL);
  EXPECT_EQ(get_last_failure(), "connect to db.test:1 (resolving the name: no database)");
  EXPECT_EQ(get_connect_error([](Lookup) { throw std::runtime_error{"resolver failed"}; }),
            std::errc::operation_canceled);
  EXPECT_EQ(take_errors(), std::vector<std::string>{"resolver failed"});
}

TEST_P(ResolverTest, OnlyTheFirstAnswerCounts) {
  const Resolver answer_twice = [&](Lookup lookup) {
    lookup.answer({port.address()});
    EXPECT_FALSE(lookup.wanted());
    lookup.answer({port.address()});
  };
  const TcpClient client = start_client(answer_twice, "db");
  ASSERT_TRUE(wait_for_results(1));
  EXPECT_TRUE(port.accept() && !port.accept());
}

TEST_P(ResolverTest, ALookupMayBeAnsweredAfterItsReactorIsDestroyed) {
  std::optional<Lookup> pending;
  TcpClient client;
  {
    Reactor local_reactor{{.backend = GetParam()}};
    const ClientOptions options{.connect = "db.test:1",
                                .resolver = [&](Lookup lookup) { pending = std::move(lookup); }};
    client = {local_reactor, options, [](Connection) { ADD_FAILURE(); }};
    local_reactor.poll();
    EXPECT_TRUE(pending.value().wanted());
  }
  EXPECT_FALSE(pending->wanted());
  pending->answer({port.address()});
}

TEST_P(ResolverTest, RejectsInvalidOptions) {
  EXPECT_THROW(static_cast<void>(threaded_resolver({.threads = 0})), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(threaded_resolver({.max_waiting = 0})), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(threaded_resolver({.look_up = nullptr})), std::invalid_argument);
}

}  // namespace
}  // namespace tactus::test
