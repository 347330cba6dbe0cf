#include <string>

#include <tactus/net/connection_pool.hpp>
#include <tactus/reactor/task_group.hpp>

#include "net/connection/connection_task_fixture.hpp"

namespace tactus::test {
namespace {

class ConnectionPoolTest : public ConnectionTaskTest {
 protected:
  ConnectionPool make_pool(std::size_t max_connections) {
    server.emplace(reactor, ServerOptions{.listen = "127.0.0.1:0"}, [this](Connection peer) {
      served = peer;
      return echo(peer);
    });
    return {{.connect = server->address()}, max_connections};
  }

  /// Reads one line of the echo.
  static Task<> expect_echo(const ConnectionPool& pool, std::string request, std::string expected) {
    auto connection = co_await pool.acquire_connection();
    co_await connection.write(request + '\n');
    EXPECT_EQ(co_await connection.read(lines), expected);
    connection.recycle();
    EXPECT_FALSE(connection.is_open());
  }
};
TEST_ON_BOTH_BACKENDS(ConnectionPoolTest);

TEST_P(ConnectionPoolTest, ConcurrentRequestsShareAtMostMaxConnections) {
  const ConnectionPool pool = make_pool(3);
  run_task([&]() -> Task<> {
    TaskGroup group{reactor};
    for (int i = 0; i < 20; ++i) group.spawn_task(expect_echo(pool, std::to_string(i), std::to_string(i)));
    co_await group.join_tasks();
    for (const char* request : {"a", "b"}) co_await expect_echo(pool, request, request);
  });
  EXPECT_EQ(server->stats().accepted, 3U);
  EXPECT_THROW((ConnectionPool{{.connect = "localhost:1"}, 0}), std::invalid_argument);
  EXPECT_THROW((ConnectionPool{{.connect = "nonsense"}, 1}), std::invalid_argument);
}

TEST_P(ConnectionPoolTest, AReplyIsNeverLeftForTheNextRequest) {
  const ConnectionPool pool = make_pool(1);
  run_task([&]() -> Task<> {
    co_await (co_await pool.acquire_connection()).write("abandoned\n");
    co_await expect_echo(pool, "a\nleft over", "a");
    co_await expect_echo(pool, "b", "b");
  });
  EXPECT_EQ(server->stats().accepted, 3U);
}

TEST_P(ConnectionPoolTest, AnIdleConnectionThatTheServerClosesIsReplaced) {
  const ConnectionPool pool = make_pool(1);
  run_task([&] { return expect_echo(pool, "a", "a"); });
  served.close();
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 0; }));
  run_task([&] { return expect_echo(pool, "b", "b"); });
}

}  // namespace
}  // namespace tactus::test
