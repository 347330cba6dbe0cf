// The budgets of an iteration, and memory bounds under RLIMIT_AS.

#include <unistd.h>

#include <fstream>

#include "net/server_fixture.hpp"
#include "support/allocations.hpp"
#include "support/sandbox.hpp"

namespace tactus::test {
namespace {

class BudgetTest : public ServerFixture {
 protected:
  BudgetTest() : ServerFixture{{.budgets = {.reads = 4, .accepts = 2, .writes = 3}}} {}

  void connect_all() {
    listen({}, [this](Connection accepted) {
      peers.push_back(accepted);
      accepted.on_data([this](Bytes bytes) { input += bytes; });
    });
    while (clients.size() < client_count) clients.emplace_back(server->address());
  }

  /// Polls until `count` returns `client_count`, and returns its largest increase in one iteration.
  std::size_t measure_max_per_iteration(const std::function<std::size_t()>& count) {
    std::size_t current = 0;
    std::size_t max_increase = 0;
    EXPECT_TRUE(poll_until([&] {
      const std::size_t before = std::exchange(current, count());
      max_increase = std::max(max_increase, current - before);
      return current == client_count;
    }));
    return max_increase;
  }

  static constexpr std::size_t client_count = 20;
  std::vector<RawPeer> clients;
  std::vector<Connection> peers;
};
TEST_ON_BOTH_BACKENDS(BudgetTest);

TEST_P(BudgetTest, AcceptsReadsAndWritesOverBudgetWaitForLaterIterations) {
  connect_all();
  EXPECT_EQ(measure_max_per_iteration([&] { return peers.size(); }), 2U);
  poll_until_idle();
  for (RawPeer& endpoint : clients) endpoint.send("x");
  EXPECT_EQ(measure_max_per_iteration([&] { return input.size(); }), 4U);
  poll_until_idle();
  for (const Connection endpoint : peers) endpoint.send("y");
  EXPECT_EQ(measure_max_per_iteration([&] { return server->stats().bytes_sent; }), 3U);
}

TEST_P(BudgetTest, ImmediateSendsCountAgainstTheWriteBudget) {
  connect_all();
  ASSERT_TRUE(poll_until([&] { return peers.size() == client_count; }));
  poll_until_idle();
  const std::string message(8 * kibibyte, 'x');
  reactor.remote().post([&] {
    for (const Connection endpoint : peers) endpoint.send(message);
  });
  EXPECT_EQ(measure_max_per_iteration([&] { return server->stats().bytes_sent / message.size(); }), 3U);
}

TEST_P(BudgetTest, OneConnectionsLongWriteDoesNotEnlargeTheQueuesOfOthers) {
  connect_all();
  ASSERT_TRUE(poll_until([&] { return peers.size() == client_count; }));
  peers.front().send(std::string(4000, 'x'));
  poll_until_idle();
  const AllocationCounter allocations;
  for (const Connection endpoint : peers) endpoint.send("hello");
  EXPECT_LT(allocations.get_live_bytes(), 512 * std::ssize(peers));
}

TEST_P(BudgetTest, BusyConnectionsDoNotReduceTheAcceptBudget) {
  connect_all();
  ASSERT_TRUE(poll_until([&] { return peers.size() == client_count; }));
  poll_until_idle();
  std::vector<RawPeer> late_clients;
  while (late_clients.size() < client_count) late_clients.emplace_back(server->address());
  const auto send_and_count_accepted = [&] {
    for (RawPeer& endpoint : clients) endpoint.send("x");
    return peers.size() - client_count;
  };
  for (RawPeer& endpoint : clients) endpoint.send("x");
  EXPECT_EQ(measure_max_per_iteration(send_and_count_accepted), 2U);
}

constexpr bool sanitized = __has_feature(address_sanitizer) + __has_feature(thread_sanitizer) > 0;

class AddressSpaceLimitTest : public BackendTest {
 protected:
  void SetUp() override {
    if (sanitized) GTEST_SKIP() << "a sanitizer aborts when it runs out of address space";
    BackendTest::SetUp();
  }

  /// Runs `scenario` in a child that can map only `headroom` more bytes after it has created a reactor.
  static void run_with_headroom(std::size_t headroom, const std::function<void(Reactor&)>& scenario) {
    run_in_child_process([&] {
      Reactor reactor{{.backend = GetParam()}};
      std::size_t page_count = 0;
      std::ifstream{"/proc/self/statm"} >> page_count;
      set_resource_limit(RLIMIT_AS, page_count * ::getpagesize() + headroom);
      scenario(reactor);
    });
  }

  /// Returns the close event of a connection given to `handler`, whose client sends continuously and never reads.
  static CloseEvent run_until_closed(Reactor& reactor, const std::function<void(Connection)>& handler,
                                     ConnectionOptions options = {}) {
    options.linger_timeout = 1ms;
    std::optional<CloseEvent> close_event;
    const TcpServer server{reactor, {.listen = "127.0.0.1:0", .connection = options}, [&](Connection peer) {
                             peer.on_close([&](const CloseEvent& event) { close_event = event; });
                             handler(peer);
                           }};
    RawPeer client{server.address()};
    for (const std::string block(64 * kibibyte, 'x'); !close_event; reactor.poll()) client.send(block);
    return *close_event;
  }

  static void send_until_refused(Connection peer) {
    const std::string part(16 * kibibyte, 'x');
    while (peer.send(part)) continue;
  }

  /// Returns the number of calls of `action` that succeeded before `std::bad_alloc`.
  static std::size_t repeat_until_exhausted(const std::function<void()>& action) {
    std::size_t count = 0;
    try {
      for (;; ++count) action();
    } catch (const std::bad_alloc&) {
      return count;
    }
  }
};
TEST_ON_BOTH_BACKENDS(AddressSpaceLimitTest);

TEST_P(AddressSpaceLimitTest, DefaultMaxOutputIsReachedBeforeMemoryIsExhausted) {
  run_with_headroom(ConnectionOptions{}.max_output + 8 * mebibyte, [](Reactor& reactor) {
    EXPECT_EQ(run_until_closed(reactor, send_until_refused).reason, CloseReason::output_overflow);
  });
}

TEST_P(AddressSpaceLimitTest, OutputThatExhaustsMemoryFailsOnlyItsConnection) {
  run_with_headroom(4 * mebibyte, [](Reactor& reactor) {
    EXPECT_EQ(run_until_closed(reactor, send_until_refused, {.max_output = SIZE_MAX / 2}).error,
              std::errc::not_enough_memory);
    EXPECT_EQ(run_until_closed(reactor, [](Connection peer) { peer.close(); }).reason, CloseReason::closed);
  });
}

TEST_P(AddressSpaceLimitTest, UnboundedInputReachesItsLimitInLittleMemory) {
  run_with_headroom(8 * mebibyte, [](Reactor& reactor) {
    const auto consume_nothing = [](Connection peer) { peer.on_data([](Bytes) { return std::size_t{0}; }); };
    EXPECT_EQ(run_until_closed(reactor, consume_nothing).reason, CloseReason::input_overflow);
    const auto await_line = [](Connection peer) { peer.on_frame(Framing::lines(), [](Bytes) {}); };
    EXPECT_EQ(run_until_closed(reactor, await_line).reason, CloseReason::frame_too_large);
  });
}

TEST_P(AddressSpaceLimitTest, APostWithoutMemoryThrowsAndEveryEarlierOneRuns) {
  run_with_headroom(4 * mebibyte, [](Reactor& reactor) {
    reactor.poll();
    std::size_t run_count = 0;
    const Remote remote = reactor.remote();
    const std::size_t post_count = repeat_until_exhausted([&] { remote.post([&run_count] { ++run_count; }); });
    while (remote.load().queued_posts > 0) reactor.poll();
    EXPECT_GT(post_count, 0U);
    EXPECT_EQ(run_count, post_count);
  });
}

TEST_P(AddressSpaceLimitTest, ATimerWithoutMemoryThrowsAndTheGroupRecovers) {
  run_with_headroom(4 * mebibyte, [](Reactor& reactor) {
    TimerGroup timers{reactor};
    const std::size_t timer_count = repeat_until_exhausted([&] { timers.after(1h, [] {}).detach(); });
    EXPECT_GT(timer_count, 0U);
    EXPECT_EQ(timers.cancel_all(), timer_count);
    const Timer stop = timers.after(0s, [&] { reactor.stop(); });
    reactor.run();
  });
}

}  // namespace
}  // namespace tactus::test
