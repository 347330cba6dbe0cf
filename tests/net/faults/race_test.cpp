// Interleavings that ordinary traffic rarely produces, each forced by its test.

#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <thread>

#include <tactus/reactor/watcher.hpp>

#include "net/server_fixture.hpp"
#include "support/sandbox.hpp"

namespace tactus::test {
namespace {

class RaceTest : public ServerFixture {
 protected:
  RaceTest() : ServerFixture{{.budgets = {.accepts = 1}}} {}
};
TEST_ON_BOTH_BACKENDS(RaceTest);

TEST_P(RaceTest, WriteQueuedAtCloseNeverReachesTheNextSocket) {
  std::array<int, 2> fds{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data()), 0);
  const Descriptor watched_socket{fds[0]};
  RawPeer unrelated_peer{detail::IoDescriptor{get_peer_api(), fds[1]}};
  std::optional<Watcher> watcher;
  start();
  const Connection writer = peer;
  const RawPeer second = connect();
  // This connection closes just after the writer, so the watcher reuses the writer's slot.
  peer.on_close([&](const CloseEvent&) { watcher.emplace(reactor, watched_socket.get(), Readiness::readable, [] {}); });
  peer.send("ahead");  // An idle reactor's first write does not go through the ring.
  writer.send("first");
  reactor.poll();
  // The first write completes in the iteration that queues the second.
  writer.on_drained([writer] { writer.abort(); });
  writer.send("secret");
  peer.abort();
  ASSERT_TRUE(poll_until([&] { return watcher.has_value(); }));
  poll_until_idle();
  EXPECT_EQ(unrelated_peer.receive(), "");
}

TEST_P(RaceTest, ConnectionsBeyondTheAcceptBudgetCloseWithTheirServer) {
  listen();
  std::vector<RawPeer> clients(10);
  for (RawPeer& endpoint : clients) endpoint = RawPeer{server->address()};
  ASSERT_TRUE(poll_until([&] { return peer.is_open(); }));
  server.reset();
  for (RawPeer& endpoint : clients)
    ASSERT_TRUE(poll_until([&] { return endpoint.has_ended() || endpoint.was_reset(); }));
}

TEST_P(RaceTest, WritesOutsideAnIterationRaiseNoSigpipe) {
  // A large send is written immediately, and a small one as the reactor is destroyed.
  for (const std::size_t size : {64 * kibibyte, std::size_t{1}}) {
    run_in_child_process([&] {
      std::signal(SIGPIPE, SIG_DFL);
      Reactor local_reactor{{.backend = GetParam()}};
      Connection accepted;
      const TcpServer local_server{
          local_reactor, {.listen = make_unique_unix_address()}, [&](Connection endpoint) { accepted = endpoint; }};
      RawPeer closing_client{local_server.address()};
      while (!accepted.is_open()) local_reactor.poll();
      closing_client.close();
      EXPECT_EQ(accepted.send(std::string(size, 'x')), size == 1);
    });
  }
}

/// A post whose move constructor wakes the reactor and then waits for it to block again, also during the enqueue.
struct BlockingCapture {
  BlockingCapture(int wakeup_fd, Reactor& reactor) : wakeup_fd{wakeup_fd}, reactor{reactor} {}
  BlockingCapture(BlockingCapture&& other) noexcept : wakeup_fd{other.wakeup_fd}, reactor{other.reactor} {
    ::eventfd_write(wakeup_fd, 1);
    std::this_thread::sleep_for(2ms);
  }
  void operator()() const { reactor.stop(); }

  int wakeup_fd;
  Reactor& reactor;
};

TEST_P(RaceTest, PostThatRacesWithSleepWakesTheReactor) {
  run_in_child_process([] {
    Reactor local_reactor{{.backend = GetParam()}};
    const Descriptor wakeup_fd{::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    int wakeup_count = 0;
    const Watcher watcher{local_reactor, wakeup_fd.get(), Readiness::readable, [&] {
                            eventfd_t count = 0;
                            wakeup_count += ::eventfd_read(wakeup_fd.get(), &count) == 0 ? 1 : 0;
                          }};
    for (int round = 0; round < 10; ++round) {
      const std::jthread sender{
          [&, remote = local_reactor.remote()] { remote.post(BlockingCapture{wakeup_fd.get(), local_reactor}); }};
      local_reactor.run();
    }
    EXPECT_GT(wakeup_count, 0);
  });
}

}  // namespace
}  // namespace tactus::test
