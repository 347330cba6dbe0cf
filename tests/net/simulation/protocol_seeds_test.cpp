// Late replies, pipelining and reconnection, over links with random faults.

#include "net/simulation/sample_hosts.hpp"

namespace tactus::test {
namespace {

TEST(ProtocolSeedsTest, ALateReplyFollowsTheClientsHalfClose) {
  run_seeds(make_seed_options(1000), [](Simulation& simulation) {
    simulation.add_host("server", [&](Reactor& reactor) -> Task<> {
      const TcpServer server{
          reactor, {.listen = ":7000"}, [&](Connection peer) {
            peer.on_frame(lines, [&, peer](Bytes) {
              peer.timers().after(simulation.draw_random(3000) * 1ms, [peer] { peer.send("late\n"); }).detach();
            });
          }};
      co_await sleep(never);
    });
    run_on_host(simulation, "client", [&](Reactor&) -> Task<> {
      const auto server = co_await connect({.connect = "server:7000", .connect_timeout = 5min});
      server.send("request\n");
      co_await sleep(simulation.draw_random(3000) * 1ms);
      server.shutdown();
      EXPECT_EQ(co_await server.read(lines), "late");
    });
  });
}

TEST(ProtocolSeedsTest, APipeliningClientNeverDeadlocks) {
  run_seeds(make_seed_options(500), [](Simulation& simulation) {
    const ConnectionOptions limits{.high_water = 4 * kibibyte};
    const HostOptions host{.socket_buffer_size = 4 * kibibyte};
    const std::string request(kibibyte, 'x');
    const std::size_t window = 1 + simulation.draw_random(40);
    std::size_t reply_count = 0;
    simulation.add_host(
        "server",
        [&](Reactor& reactor) -> Task<> {
          const TcpServer server{reactor, {.listen = ":7000", .connection = limits}, [](Connection peer) {
                                   peer.on_data([peer](Bytes bytes) { peer.send(bytes); });
                                 }};
          co_await sleep(never);
        },
        host);
    simulation.add_host(
        "client",
        [&](Reactor& reactor) -> Task<> {
          const TcpClient client{reactor,
                                 {.connect = "server:7000", .connect_timeout = 5min, .connection = limits},
                                 [&](Connection server) {
                                   for (std::size_t i = 0; i < window; ++i) server.send(lines, request);
                                   server.on_frame(lines, [&, server](Bytes) {
                                     if (++reply_count <= window) server.send(lines, request);
                                   });
                                 }};
          co_await sleep(never);
        },
        host);
    simulation.run_until([&] { return reply_count == 2 * window; });
  });
}

TEST(ProtocolSeedsTest, AClientReconnectsAfterEachCrashOrPartition) {
  run_seeds(make_seed_options(1000), [](Simulation& simulation) {
    std::size_t echo_count = 0;
    int& open_count = simulation.emplace_state<int>(0);  // `on_close` runs when the host is destroyed.
    simulation.add_host("server", run_echo_server);
    simulation.add_host("client", [&](Reactor& reactor) -> Task<> {
      const auto on_connect = [&](Connection server) {
        EXPECT_EQ(++open_count, 1);
        server.on_data([&](Bytes) { ++echo_count; });
        server.on_close([&](const CloseEvent&) { --open_count; });
      };
      const TcpClient client{reactor, {.connect = "server:7000", .reconnect = {}}, on_connect};
      for (;; co_await sleep(10s)) client.connection().send("x");
    });
    for (int round = 0; round < 3; ++round) {
      const bool crashes = simulation.draw_random(2) == 0;
      simulation.run_for(simulation.draw_random(2000) * 1ms);
      crashes ? simulation.crash_host("server") : simulation.partition_hosts("server", "client");
      simulation.run_for(simulation.draw_random(100) * 1s);
      crashes ? simulation.restart_host("server") : simulation.heal_partition("server", "client");
      simulation.run_until([&, previous_count = echo_count] { return echo_count > previous_count; }, 5min);
    }
  });
}

}  // namespace
}  // namespace tactus::test
