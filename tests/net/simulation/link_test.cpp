#include <algorithm>
#include <set>
#include <vector>

#include <tactus/net/udp_socket.hpp>
#include <tactus/reactor/when.hpp>

#include "net/simulation/sample_hosts.hpp"
#include "support/raw_peer.hpp"

namespace tactus::test {
namespace {

/// Echoes `size` bytes over `link`, and returns how long that took.
Duration measure_echo(const LinkOptions& link, std::size_t size) {
  Simulation simulation{{.link = link}};
  simulation.add_host("server", run_echo_server);
  run_on_host(simulation, "client", [&](Reactor&) -> Task<> {
    const std::string bytes = make_random_bytes(size);
    const auto server = co_await connect("server:7000");
    server.send(bytes);
    EXPECT_TRUE(co_await server.read_exactly(size) == bytes);
  });
  return simulation.get_elapsed_time();
}

/// Sends the numbers below 1,000 as datagrams over `link`, and returns those that arrive.
std::vector<int> send_numbers(const LinkOptions& link) {
  std::vector<int> received;
  Simulation simulation{{.link = link}};
  simulation.add_host("receiver", [&](Reactor& reactor) -> Task<> {
    UdpSocket socket{reactor, {.listen = ":53"}};
    for (;;) received.push_back(std::stoi((co_await socket.receive()).bytes));
  });
  simulation.add_host("sender", [&](Reactor& reactor) -> Task<> {
    UdpSocket socket{reactor, {.listen = ":0"}};
    for (int i = 0; i < 1000; ++i, co_await sleep(100us))
      socket.send(simulation.get_address("receiver", 53), std::to_string(i));
  });
  simulation.run_for(1s);
  return received;
}

TEST(SimulatedLinkTest, LatencyAndBandwidthSetTheTimeAndLossOnlyDelaysTcp) {
  EXPECT_EQ(measure_echo({.latency = 100ms, .jitter = 0ms}, 1) / 1ms, 400);
  EXPECT_EQ(measure_echo({.bandwidth = 100'000}, 1'000'000) / 1s, 10);
  EXPECT_GT(measure_echo({.loss = 0.3}, mebibyte), 200ms);
  EXPECT_THROW(measure_echo({.loss = 1.5}, 1), std::invalid_argument);
}

TEST(SimulatedLinkTest, UdpLosesDuplicatesAndReordersOnlyOnRequest) {
  const std::vector<int> plain = send_numbers({});
  EXPECT_TRUE(plain.size() == 1000 && std::ranges::is_sorted(plain));
  EXPECT_NEAR(send_numbers({.loss = 0.2}).size(), 800, 50);
  EXPECT_NEAR(send_numbers({.duplication = 0.2}).size(), 1200, 50);
  const std::vector<int> reordered = send_numbers({.reordering = 0.2});
  EXPECT_TRUE(reordered.size() == 1000 && !std::ranges::is_sorted(reordered));
}

TEST(SimulatedLinkTest, WritesAreSplitAndJoinedByDefault) {
  std::set<std::size_t> read_sizes;
  Simulation simulation;
  simulation.add_host("server", [&](Reactor& reactor) -> Task<> {
    const TcpServer server{reactor, {.listen = ":7000"}, [&](Connection peer) {
                             peer.on_data([&](Bytes bytes) { read_sizes.insert(bytes.size()); });
                           }};
    co_await sleep(never);
  });
  run_on_host(simulation, "client", [](Reactor&) -> Task<> {
    const auto server = co_await connect("server:7000");
    for (int i = 0; i < 100; ++i, co_await sleep(500us)) server.send("0123456789");
  });
  EXPECT_LT(*read_sizes.begin(), 10U);
  EXPECT_GT(*read_sizes.rbegin(), 10U);
}

TEST(SimulatedLinkTest, APartitionDelaysDataUntilItHealsAndEndsInTheRightTimeout) {
  Simulation simulation;
  simulation.add_host("server", run_echo_server);
  run_on_host(simulation, "client", [&](Reactor&) -> Task<> {
    const auto writer = co_await connect("server:7000");
    const auto idler = co_await connect("server:7000");
    simulation.partition_one_way("server", "client");
    writer.send("x");
    EXPECT_EQ((co_await writer.read(10s)).error(), IoError::timed_out);
    simulation.heal_partition("client", "server");
    EXPECT_EQ(co_await writer.read(), "x");

    simulation.partition_hosts("client", "server");
    writer.send("y");
    const CloseEvent event = co_await writer.wait_for_close();
    EXPECT_EQ(std::pair(event.reason, event.unsent), std::pair(CloseReason::write_timeout, 1UZ));
    EXPECT_EQ((co_await idler.wait_for_close()).error, std::errc::timed_out);  // By keepalive.
  });
}

TEST(SimulatedLinkTest, AFullBacklogLeavesAConnectUnanswered) {
  Simulation simulation;
  simulation.add_host("server", run_echo_server, {.backlog = 1});
  simulation.run_for(0s);
  simulation.stall_host("server", 1min);
  run_on_host(simulation, "client", [](Reactor&) -> Task<> {
    const auto first = co_await connect("server:7000");
    co_await sleep(1s);
    EXPECT_EQ(co_await exchange_line({.connect = "server:7000"}), "Connection timed out");
  });
}

}  // namespace
}  // namespace tactus::test
