// Hosts that exit, crash or restart while other code is running.

#include <algorithm>
#include <set>
#include <vector>

#include <tactus/net/udp_socket.hpp>
#include <tactus/reactor/run_on.hpp>
#include <tactus/reactor/when.hpp>

#include "net/simulation/sample_hosts.hpp"

namespace tactus::test {
namespace {

Task<> send_and_exit(Reactor& reactor, std::string address, Duration delay) {
  const auto server = co_await connect(address);
  co_await sleep(delay);
  server.send(std::string(2 * mebibyte, 'x'));
  server.close();
  reactor.stop();
}

/// The host "blocked" starts to exit at 100 ms, and takes 5 s, since its peer does not read.
class BlockedExitTest : public testing::Test {
 protected:
  BlockedExitTest() {
    simulation.add_host("paused", [](Reactor& reactor) -> Task<> {
      const TcpServer server{reactor, {.listen = ":7000"}, [](Connection peer) { peer.pause_reading(); }};
      co_await sleep(never);
    });
    simulation.add_host("blocked", [](Reactor& reactor) { return send_and_exit(reactor, "paused:7000", 100ms); });
  }

  std::size_t received_size = 0;
  Simulation simulation{{.link = {.bandwidth = 4 * mebibyte}, .max_steps = 1000}};
};

TEST_F(BlockedExitTest, AnotherExitContinues) {
  simulation.add_host("reader", [this](Reactor& reactor) -> Task<> {
    const TcpServer server{reactor, {.listen = ":7000", .idle_timeout = 2s}, [this](Connection peer) {
                             peer.on_data([this](Bytes bytes) { received_size += bytes.size(); });
                           }};
    co_await sleep(never);
  });
  simulation.add_host("writer", [](Reactor& reactor) { return send_and_exit(reactor, "reader:7000", 0ms); });
  simulation.run_for(1min);
  EXPECT_EQ(received_size, 2 * mebibyte);
}

TEST_F(BlockedExitTest, ATransientConditionIsSeen) {
  EXPECT_NO_THROW(simulation.run_until([this] { return simulation.get_elapsed_time() / 1s == 1; }));
}

TEST_F(BlockedExitTest, ALivelockMeetsTheLimitAtItsOwnTime) {
  simulation.add_host("spinner", [](Reactor&) -> Task<> {
    for (co_await sleep(1s);;) co_await yield();
  });
  EXPECT_THAT(get_simulation_error([this] { simulation.run_for(1min); }), HasSubstr("at 1.000000s: livelock"));
}

TEST_F(BlockedExitTest, AFailureIsReportedAtItsOwnTime) {
  simulation.add_host("thrower", [](Reactor&) -> Task<> {
    co_await sleep(1s);
    throw std::runtime_error{"expected"};
  });
  EXPECT_THAT(get_simulation_error([this] { simulation.run_for(1min); }), HasSubstr("at 1.000000s: host thrower"));
}

TEST(SimulatedProcessTest, AHostThatCrashesItselfRunsNoFurtherStepAndItsNextBootSurvives) {
  int boot_count = 0;
  int step_count = 0;
  Simulation simulation;
  simulation.add_host("host", [&](Reactor&) -> Task<> {
    if (++boot_count == 1) simulation.crash_host("host");
    for (int i = 0; i < 10; ++i) {
      co_await (boot_count == 1 ? sleep(0s) : sleep(1s));
      ++step_count;
    }
  });
  simulation.run_until([&] { return boot_count == 1; });
  simulation.stall_host("host", 1h);
  simulation.restart_host("host");
  simulation.run_for(11s);
  EXPECT_EQ(step_count, 10);
}

TEST(SimulatedProcessTest, AnExitCountsAsFinished) {
  Simulation simulation;
  EXPECT_NO_THROW(run_on_host(simulation, "host", [](Reactor& reactor) -> Task<> {
    reactor.stop();
    co_await sleep(never);
  }));
}

TEST(SimulatedProcessTest, EachBootHasItsOwnMonotonicOrigin) {
  std::set<TimePoint> start_times;
  Simulation simulation;
  for (const char* name : {"a", "b"}) {
    run_on_host(simulation, name, [&](Reactor& reactor) -> Task<> {
      start_times.insert(reactor.now());
      co_return;
    });
  }
  simulation.restart_host("b");
  simulation.run_for(0s);
  EXPECT_EQ(start_times.size(), 3);
}

TEST(SimulatedProcessTest, JobsOvertakeEachOtherUnlessThereIsOneWorker) {
  for (const std::size_t thread_count : {1, 4}) {
    std::vector<int> order;
    Simulation simulation;
    run_on_host(simulation, "host", [&](Reactor& reactor) -> Task<> {
      WorkerPool workers{{.threads = thread_count}};
      for (int i = 0; i < 20; ++i) {
        workers.submit(reactor, [&order, i] { order.push_back(i); }, [](const Outcome<void>&) {}).detach();
      }
      co_await sleep(1s);
    });
    EXPECT_EQ(std::ranges::is_sorted(order), thread_count == 1);
  }
}

TEST(SimulatedProcessTest, ABroadcastIsUnreachable) {
  Simulation simulation;
  run_on_host(simulation, "host", [](Reactor& reactor) -> Task<> {
    UdpSocket socket{reactor, {.listen = ":7000"}, [](const Datagram&) {}};
    socket.send(Address::parse("255.255.255.255:7000"), "x");
    co_await sleep(1s);
    EXPECT_EQ(socket.stats().last_error, std::errc::network_unreachable);
  });
}

TEST(SimulatedProcessTest, StateIsDestroyedAfterTheHostsAndTheNewestFirst) {
  std::string order;
  const auto make_recorder = [&order](char name) {
    return std::shared_ptr<void>{nullptr, [&order, name](void*) { order += name; }};
  };
  {
    Simulation simulation;
    simulation.emplace_state<std::shared_ptr<void>>(make_recorder('c'));
    simulation.add_host("host", [recorder = make_recorder('a')](Reactor&) -> Task<> { co_return; });
    simulation.emplace_state<std::shared_ptr<void>>(make_recorder('b'));
  }
  EXPECT_EQ(order, "abc");
}

}  // namespace
}  // namespace tactus::test
