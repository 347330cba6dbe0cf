// Determinism, the seed runner, and the reports of a run that fails.

#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include <tactus/net/backoff.hpp>

#include "net/simulation/sample_hosts.hpp"

namespace tactus::test {
namespace {

void send_random_values(Simulation& simulation) {
  simulation.add_host("server", run_echo_server);
  run_on_host(simulation, "client", [](Reactor&) -> Task<> {
    const auto server = co_await connect("server:7000");
    co_await server.write(lines, std::format("{} {} {}", server.id(), Backoff{}.next(), RandomSource{}()));
    co_await server.read(lines);
  });
}

TEST(ReplayTest, OneSeedGivesOneTraceWhateverElseTheProcessRuns) {
  const auto run_seed = [](std::uint64_t seed) {
    std::ostringstream trace;
    Simulation simulation{{.seed = seed, .trace = &trace}};
    send_random_values(simulation);
    return std::pair{simulation.get_trace_hash(), trace.str()};
  };
  const auto first = run_seed(1);
  Simulation other;
  send_random_values(other);
  EXPECT_EQ(run_seed(1), first);
  EXPECT_NE(run_seed(2).first, first.first);
  EXPECT_THAT(first.second, HasSubstr("client:32769 > server:7000 syn"));
}

TEST(ReplayTest, TheRunnerNamesTheFailingSeedAndTheVariableReplaysIt) {
  std::vector<std::uint64_t> seeds;
  const auto fail_at_seven = [&](Simulation& simulation) {
    seeds.push_back(simulation.get_seed());
    run_on_host(simulation, "host", [&](Reactor&) -> Task<> {
      co_await sleep(2s);
      if (simulation.get_seed() == 7) throw std::runtime_error{"unlucky"};
    });
  };
  const auto run_all = [&] { run_seeds({.repeat_interval = 0}, fail_at_seven); };
  EXPECT_THAT(get_simulation_error(run_all),
              HasSubstr("seed 7, at 2.000000s: host host failed: unlucky\nreplay it with TACTUS_SEED=7"));
  EXPECT_EQ(std::exchange(seeds, {}).size(), 7U);
  // NOLINTBEGIN(concurrency-mt-unsafe)
  ::setenv("TACTUS_SEED", " 8\r\n", 1);
  run_all();
  ::setenv("TACTUS_SEED", "eight", 1);
  EXPECT_THROW(run_all(), std::invalid_argument);
  ::unsetenv("TACTUS_SEED");
  // NOLINTEND(concurrency-mt-unsafe)
  EXPECT_EQ(seeds, std::vector<std::uint64_t>{8});
  EXPECT_THAT(get_simulation_error([] { run_seeds({.has_failed = [] { return true; }}, [](Simulation&) {}); }),
              HasSubstr("TACTUS_SEED=1"));
}

TEST(ReplayTest, TheRunnerDetectsStateThatOutlivesARun) {
  int run_count = 0;
  const auto send_run_count = [&](Simulation& simulation) {
    simulation.add_host("server", run_echo_server);
    run_on_host(simulation, "client", [&](Reactor&) -> Task<> {
      co_await exchange_line({.connect = "server:7000"}, std::to_string(++run_count));
    });
  };
  EXPECT_THAT(get_simulation_error([&] { run_seeds({}, send_run_count); }), HasSubstr("different traces"));
}

TEST(ReplayTest, ADeadlockSaysWhatEachHostIsWaitingFor) {
  Simulation simulation;
  simulation.add_host("server", run_echo_server);
  simulation.add_host("client", [](Reactor&) -> Task<> {
    const auto server = co_await connect("server:7000");
    co_await server.read();
  });
  const std::string report = get_simulation_error([&] { simulation.run_until_finished("client"); });
  EXPECT_THAT(report, HasSubstr("no host has made progress since "));
  EXPECT_THAT(report, HasSubstr("client: its program is waiting, no timer is pending\n    connection from port 32769 "
                                "to server:7000: no input has arrived"));
}

TEST(ReplayTest, ALivelockOrAnEndlessWaitMeetsItsLimit) {
  Simulation simulation{{.max_steps = 1000}};
  simulation.add_host("ticker", [](Reactor&) -> Task<> {
    for (;;) co_await sleep(1min);
  });
  EXPECT_THAT(get_simulation_error([&] { simulation.run_until_finished("ticker"); }), HasSubstr("time limit"));
  simulation.add_host("spinner", [](Reactor&) -> Task<> {
    for (;;) co_await yield();
  });
  EXPECT_THAT(get_simulation_error([&] { simulation.run_for(1s); }), HasSubstr("livelock"));
}

TEST(ReplayTest, ACallbacksExceptionFailsTheRunUnlessItIsASystemError) {
  Simulation simulation;
  simulation.add_host("host", [](Reactor& reactor) -> Task<> {
    const TcpClient refused{reactor, {.connect = "localhost:1"}, [](Connection) {}};
    co_await sleep(1s);
    reactor.remote().post([] { throw std::runtime_error{"bug"}; });
  });
  EXPECT_EQ(get_simulation_error([&] { simulation.run_for(1min); }), "seed 1, at 1.000000s: host host failed: bug");
}

}  // namespace
}  // namespace tactus::test
