#include <format>

#include <tactus/net/connect.hpp>
#include <tactus/net/simulation.hpp>
#include <tactus/net/tcp_server.hpp>

#include "scaling/benchmark_fixture.hpp"

namespace bench {
namespace {

using tactus::Task;

/// Each host sends a line a second over TCP to the next one, in a ring.
void run_heartbeats(BenchmarkFixture& fixture, const Measure& measure) {
  tactus::Simulation simulation;
  std::size_t heartbeat_count = 0;
  for (std::size_t index = 0; index < fixture.size; ++index) {
    simulation.add_host(std::format("node-{}", index), [&, index](tactus::Reactor& reactor) -> Task<> {
      const tactus::TcpServer server{reactor, {.listen = ":7000", .idle_timeout = 5s}, [&](tactus::Connection peer) {
                                       peer.on_frame(tactus::Framing::lines(),
                                                     [&](tactus::Bytes) { ++heartbeat_count; });
                                     }};
      const auto next = co_await tactus::connect(std::format("node-{}:7000", (index + 1) % fixture.size));
      while (co_await next.write("heartbeat\n")) co_await tactus::sleep(1s);
    });
  }
  simulation.run_for(1500ms);
  measure([&] {
    heartbeat_count = 0;
    fixture.measure_work([&] { simulation.run_for(60s); });
    require(heartbeat_count == 60 * fixture.size, "a heartbeat was lost");
    return heartbeat_count;
  });
}

/// Each seed starts a server, and a client that makes its requests one at a time.
void run_echo_seeds(BenchmarkFixture& fixture, const Measure& measure) {
  constexpr std::size_t seed_count = 100;
  const auto run_seed = [&](tactus::Simulation& simulation) {
    simulation.add_host("server", [](tactus::Reactor& reactor) -> Task<> {
      const tactus::TcpServer server{reactor, {.listen = ":7000"}, [](tactus::Connection peer) {
                                       peer.on_data([peer](tactus::Bytes bytes) { peer.send(bytes); });
                                     }};
      co_await tactus::sleep(tactus::never);
    });
    simulation.add_host("client", [&](tactus::Reactor&) -> Task<> {
      const auto server = co_await tactus::connect("server:7000");
      for (std::size_t i = 0; i < fixture.size; ++i) {
        co_await server.write("ping");
        require(co_await server.read_exactly(4) == "ping", "an echo was wrong");
      }
    });
    simulation.run_until_finished("client");
  };
  measure([&] {
    fixture.measure_work([&] { tactus::run_seeds({.count = seed_count, .repeat_interval = 0}, run_seed); });
    return seed_count;
  });
}

}  // namespace

Scenarios get_simulation_scenarios() {
  return {{"simulated-heartbeats", run_heartbeats}, {"simulated-seeds", run_echo_seeds}};
}

}  // namespace bench
