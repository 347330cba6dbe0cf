#include <optional>
#include <vector>

#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/run_on.hpp>
#include <tactus/reactor/signal_watcher.hpp>
#include <tactus/reactor/synchronization.hpp>
#include <tactus/reactor/watcher.hpp>
#include <tactus/timers/timer_queue.hpp>
#include <tactus/timers/timer_thread.hpp>

#include "net/simulation/sample_hosts.hpp"
#include "support/process_state.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class SimulatedHostTest : public testing::Test {
 protected:
  std::vector<std::string> log;
  Simulation simulation;
};

TEST_F(SimulatedHostTest, NamesResolveInAnyCaseAndEachHostHasItsOwnLoopback) {
  simulation.add_host("Server", run_echo_server);
  run_on_host(simulation, "client", [&](Reactor& reactor) -> Task<> {
    EXPECT_EQ(reactor.backend(), Backend::simulated);
    for (const char* address :
         {"SERVER:7000", "10.0.0.1:7000", "server:1", "localhost:7000", "nobody:7000", "192.0.2.1:1"}) {
      log.push_back(co_await exchange_line({.connect = address}));
    }
  });
  EXPECT_THAT(log, testing::ElementsAre("ping", "ping", "Connection refused", "Connection refused",
                                        "Name or service not known", "Network is unreachable"));
  EXPECT_EQ(simulation.get_address("server", 80).to_string(), "10.0.0.1:80");
  for (const char* name : {"server", "localhost", "10.0.0.9", "a b", ""}) {
    EXPECT_THROW(simulation.add_host(name, run_echo_server), std::invalid_argument) << name;
  }
  EXPECT_THROW(simulation.crash_host("nobody"), std::invalid_argument);
}

TEST_F(SimulatedHostTest, TimeJumpsAndEachHostsClocksAreSkewed) {
  Duration wall_lead{};
  run_on_host(simulation, "fast",
              [&](Reactor& reactor) -> Task<> {
                const TimePoint start = reactor.now();
                co_await sleep(10h);
                EXPECT_GE(reactor.now() - start, 10h);
                TimerGroup wall{reactor, {.clock = Clock::wall}};
                co_await sleep_until(wall, WallTime{std::chrono::sys_days{std::chrono::year{2030} / 1 / 1}} + 15h);
                wall_lead = 15h - (reactor.now() - start);
              },
              {.clock_offset = 1h, .clock_drift = 0.25});
  EXPECT_LT(abs(simulation.get_elapsed_time() - 14h * 0.8), 1us);
  EXPECT_LT(abs(wall_lead - 1h), 1us);
}

TEST_F(SimulatedHostTest, AStepOfTheWallClockMovesWallTimers) {
  simulation.add_host("host", [](Reactor& reactor) -> Task<> {
    TimerGroup wall{reactor, {.clock = Clock::wall}};
    co_await sleep(wall, 10min);
  });
  simulation.run_for(1min);
  simulation.step_wall_clock("host", 8min);
  simulation.run_until_finished("host");
  EXPECT_EQ(simulation.get_elapsed_time(), 2min);
}

TEST_F(SimulatedHostTest, ACrashIsSilentAndARestartResetsOldConnections) {
  int start_count = 0;
  simulation.add_host("server", [&](Reactor& reactor) { return ++start_count, run_echo_server(reactor); });
  run_on_host(simulation, "client", [&](Reactor&) -> Task<> {
    const auto old = co_await connect("server:7000");
    simulation.crash_host("server");
    log.push_back(co_await exchange_line({.connect = "server:7000"}));
    EXPECT_TRUE(old.is_open());
    simulation.restart_host("server");
    old.send("x");
    log.push_back(to_string(co_await old.wait_for_close()));
    log.push_back(co_await exchange_line({.connect = "server:7000"}));
  });
  EXPECT_THAT(log, testing::ElementsAre("Connection timed out", HasSubstr("reset"), "ping"));
  EXPECT_EQ(start_count, 2);
}

TEST_F(SimulatedHostTest, AHostCanRestartItselfAndItsObjectsMayOutliveTheSimulation) {
  std::optional<TcpServer> survivor;
  {
    Simulation inner;
    inner.add_host("host", [&](Reactor& reactor) -> Task<> {
      log.emplace_back("start");
      survivor.emplace(reactor, ServerOptions{.listen = ":1"}, echo_input);
      co_await sleep(1s);
      if (log.size() == 1) inner.restart_host("host");
    });
    inner.run_for(1min);
  }
  EXPECT_EQ(log.size(), 2U);
}

TEST_F(SimulatedHostTest, StoppingTheReactorDeliversTheOutputAndFreesThePort) {
  const std::string reply(mebibyte, 'x');
  simulation.add_host("server", [&](Reactor& reactor) -> Task<> {
    const TcpServer server{reactor, {.listen = ":7000"}, [&](Connection peer) {
                             peer.send(reply);
                             peer.close();
                             reactor.stop();
                           }};
    co_await sleep(never);
  });
  run_on_host(simulation, "client", [&](Reactor&) -> Task<> {
    const auto server = co_await connect("server:7000");
    EXPECT_TRUE(co_await server.read_exactly(reply.size()));
    EXPECT_EQ(co_await exchange_line({.connect = "server:7000"}), "Connection refused");
  });
}

TEST_F(SimulatedHostTest, AStalledHostsKernelStillAcceptsAndItsCodeContinuesLater) {
  simulation.add_host("server", run_echo_server);
  simulation.run_for(0s);
  simulation.stall_host("server", 2min);
  run_on_host(simulation, "client",
              [](Reactor&) -> Task<> { EXPECT_EQ(co_await exchange_line({.connect = "server:7000"}), "ping"); });
  EXPECT_EQ(simulation.get_elapsed_time() / 1s, 120);
}

TEST_F(SimulatedHostTest, PoolsAndWorkersRunAsStepsWithoutThreadsOrDescriptors) {
  const std::size_t thread_count = count_threads();
  const auto descriptors = count_open_descriptors();
  simulation.add_host("server", [&](Reactor& reactor) -> Task<> {
    ReactorPool pool{2};
    WorkerPool workers;
    const TimerThread timers;
    timers.after(1s, [&] { log.emplace_back("timer"); }).detach();
    const TcpServer server{reactor, {.listen = ":7000", .pool = &pool}, [&](Connection peer) -> Task<> {
                             EXPECT_NE(&peer.reactor(), &reactor);
                             const std::string line{*co_await peer.read(lines)};
                             co_await peer.write(lines, co_await run_on(workers, [line] { return line + '!'; }));
                           }};
    co_await sleep(2s);
  });
  run_on_host(simulation, "client", [&](Reactor&) -> Task<> {
    for (int i = 0; i < 2; ++i) log.push_back(co_await exchange_line({.connect = "server:7000"}));
    EXPECT_EQ(count_threads(), thread_count);
    EXPECT_EQ(count_open_descriptors(), descriptors);
  });
  simulation.run_until_finished("server");
  EXPECT_THAT(log, testing::ElementsAre("ping!", "ping!", "timer"));
}

TEST_F(SimulatedHostTest, TheTestCanWakeAHostBetweenRuns) {
  Event event;
  simulation.add_host("host", [&](Reactor&) -> Task<> { co_await event.wait(); });
  simulation.run_for(1h);
  event.set();
  simulation.run_until_finished("host");
  EXPECT_EQ(simulation.get_elapsed_time(), 1h);
}

TEST_F(SimulatedHostTest, WhatCannotBeSimulatedIsRefused) {
  ReactorPool real_pool{1};
  run_on_host(simulation, "host", [&](Reactor& reactor) -> Task<> {
    const auto refusal = testing::ThrowsMessage<std::logic_error>(HasSubstr("cannot be simulated"));
    EXPECT_THAT([&] { Watcher(reactor, 0, Readiness::readable).pause(); }, refusal);
    EXPECT_THAT([&] { static_cast<void>(SignalWatcher(reactor, {SIGUSR1})); }, refusal);
    EXPECT_THAT([] { TimerQueue{}.pause(); }, refusal);
    EXPECT_THAT([] { Reactor{}.run(); }, refusal);
    EXPECT_THAT([&] { TcpServer(reactor, {.listen = ":1", .pool = &real_pool}, echo_input); }, refusal);
    EXPECT_THAT([&] { TcpServer(reactor, {.listen = "unix:@name"}, echo_input); },
                testing::ThrowsMessage<std::system_error>(HasSubstr("only IPv4")));
    EXPECT_THROW(simulation.run_for(1s), std::logic_error);
    co_return;
  });
}

}  // namespace
}  // namespace tactus::test
