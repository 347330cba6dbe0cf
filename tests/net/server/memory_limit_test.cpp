// One memory limit over everything that a server buffers.

#include <algorithm>
#include <atomic>
#include <thread>

#include <tactus/reactor/reactor_pool.hpp>

#include "net/variant_fixture.hpp"
#include "support/allocations.hpp"

namespace tactus::test {
namespace {

class MemoryLimitTest : public VariantFixture {
 protected:
  static constexpr std::size_t memory_limit = 2 * mebibyte;
  static constexpr std::size_t heavy_count = 40;

  /// The input of an evicted connection is freed in the next iteration, so each can add one read to the usage.
  static constexpr std::size_t max_overshoot = heavy_count * 64 * kibibyte;

  ~MemoryLimitTest() override { server.reset(); }

  /// Starts a server that echoes lines of up to 1 MiB.
  void listen(ReactorPool* pool = nullptr) {
    ServerOptions server_options = make_server_options();
    server_options.memory_limit = memory_limit;
    server_options.pool = pool;
    const auto observe = [this, pool](Connection accepted) {
      if (pool == nullptr) accepted_connections.push_back(accepted);
      limit_socket_buffers(accepted);
      accepted.on_close(
          [this](const CloseEvent& event) { evicted_count += event.reason == CloseReason::memory_limit; });
    };
    if (is_task()) {
      server.emplace(reactor, server_options, [this, observe](Connection accepted) -> Task<> {
        observe(accepted);
        while (const auto line = co_await accepted.read(framing)) co_await accepted.write(framing, *line);
      });
    } else {
      server.emplace(reactor, server_options, [this, observe](Connection accepted) {
        observe(accepted);
        accepted.on_frame(framing, [this, accepted](Bytes line) { accepted.send(framing, line); });
      });
    }
    light_peer = connect_peer(server->address());
    expect_light_peer_to_be_served();
  }

  void connect_heavy_peers(std::size_t count) {
    while (heavy_peers.size() < count) heavy_peers.push_back(connect_peer(server->address()));
    poll_until_idle();
  }

  void expect_light_peer_to_be_served() {
    light_peer.write("ping\n").received.clear();
    ASSERT_TRUE(poll_until([&] {
      peak_bytes = std::max(peak_bytes, server->stats().buffered_bytes);
      return light_peer.exchange().received == "ping\n";
    }));
  }

  /// Sends `data` from every heavy peer, none of which reads, while the light peer exchanges messages.
  void flood(Bytes data) {
    connect_heavy_peers(heavy_count);
    for (StreamPeer& heavy : heavy_peers) heavy.write(data);
    int rounds_near_the_limit = 0;
    ASSERT_TRUE(poll_until([&] {
      for (StreamPeer& heavy : heavy_peers) heavy.flush();
      clock.advance(10ms);
      expect_light_peer_to_be_served();
      return HasFailure() || (peak_bytes >= memory_limit * 3 / 4 && ++rounds_near_the_limit == 50);
    }));
  }

  void expect_usage_to_return_to_zero() {
    for (StreamPeer& heavy : heavy_peers) heavy.socket.reset();
    heavy_peers.clear();
    light_peer = {};
    EXPECT_TRUE(poll_until([&] {
      return clock.advance(1ms), server->stats().active == 0 && server->stats().buffered_bytes == 0;
    })) << server->stats().active
        << " connections hold " << server->stats().buffered_bytes << " bytes";
  }

  static std::string make_lines() {
    std::string lines(mebibyte, 'x');
    for (std::size_t offset = 999; offset < lines.size(); offset += 1000) lines[offset] = '\n';
    return lines;
  }

  const Framing framing = Framing::lines(mebibyte);
  std::vector<Connection> accepted_connections;
  std::atomic<std::size_t> evicted_count = 0;
  std::size_t peak_bytes = 0;
  StreamPeer light_peer;
  std::vector<StreamPeer> heavy_peers;
};
TEST_ON_VARIANTS(MemoryLimitTest, .side = Side::server, .needs_real_kernel = true);

TEST_P(MemoryLimitTest, UnreadOutputIsBoundedAndLightClientsAreServed) {
  listen();
  flood(make_lines());
  EXPECT_LE(peak_bytes, memory_limit + max_overshoot);
  expect_usage_to_return_to_zero();
}

TEST_P(MemoryLimitTest, PartialFramesAreBoundedAndLightClientsAreServed) {
  listen();
  flood(std::string(900 * kibibyte, 'x'));
  EXPECT_GT(evicted_count, 0U);
  EXPECT_LE(peak_bytes, memory_limit + max_overshoot);
  expect_usage_to_return_to_zero();
}

TEST_P(MemoryLimitTest, LimitAppliesToTheWholePool) {
  ReactorPool pool{3, {.backend = GetParam().backend}};
  listen(&pool);
  flood(make_lines());
  EXPECT_LE(peak_bytes, memory_limit + max_overshoot);
  expect_usage_to_return_to_zero();
  server.reset();
}

TEST_P(MemoryLimitTest, LargestStalledHolderIsEvictedFirst) {
  listen();
  connect_heavy_peers(3);
  const std::string data(mebibyte, 'x');
  accepted_connections[1].send(Bytes{data}.substr(0, 600 * kibibyte));
  accepted_connections[2].send(data);
  accepted_connections[2].send(Bytes{data}.substr(0, 400 * kibibyte));
  poll_until_idle();
  clock.advance(5s);
  accepted_connections[3].send(Bytes{data}.substr(0, 900 * kibibyte));
  ASSERT_TRUE(poll_until([&] { return evicted_count > 0; }));
  poll_until_idle();
  EXPECT_EQ(evicted_count, 1U);
  EXPECT_FALSE(accepted_connections[2].is_open());
  EXPECT_TRUE(poll_until([&] { return heavy_peers[1].get_end() == StreamEnd::aborted; }));
}

TEST_P(MemoryLimitTest, HeavyConnectionIsNotReadNearTheLimitAndResumesBelowIt) {
  listen();
  connect_heavy_peers(2);
  accepted_connections[1].set_external_memory(memory_limit * 3 / 4);
  const std::string line = std::string(400 * kibibyte, 'x') + '\n';
  StreamPeer& uploader = heavy_peers[1].write(line);
  for (int round = 0; round < 10; ++round, poll_until_idle()) uploader.exchange();
  EXPECT_LT(accepted_connections[2].bytes_received(), 200 * kibibyte);
  expect_light_peer_to_be_served();

  accepted_connections[1].set_external_memory(0);
  EXPECT_TRUE(poll_until([&] {
    clock.advance(1ms);
    return uploader.exchange().received == line;
  }));
  EXPECT_EQ(evicted_count, 0U);
}

TEST_P(MemoryLimitTest, ResetFreesTheOutputWhileInputStillWaits) {
  listen();
  connect_heavy_peers(1);
  const Connection paused = accepted_connections[1];
  paused.pause_reading();
  paused.send(std::string(mebibyte, 'x'));
  heavy_peers[0].write("unread\n").flush();
  poll_until_idle();
  heavy_peers[0].socket.reset();
  EXPECT_TRUE(poll_until([&] { return server->stats().buffered_bytes < 64 * kibibyte; }));
  EXPECT_EQ(server->stats().active, 2U);
}

TEST_P(MemoryLimitTest, ExternalMemoryReplacesItsLastValueAndCountsAgainstTheLimit) {
  listen();
  connect_heavy_peers(1);
  const std::size_t baseline = server->stats().buffered_bytes;
  for (const std::size_t size : {mebibyte, mebibyte / 2}) {
    accepted_connections[1].set_external_memory(size);
    poll_until_idle();
    EXPECT_EQ(server->stats().buffered_bytes, baseline + size);
  }
  accepted_connections[1].set_external_memory(memory_limit + 1);
  ASSERT_TRUE(poll_until([&] { return evicted_count == 1; }));
  expect_light_peer_to_be_served();
  expect_usage_to_return_to_zero();
}

TEST_P(MemoryLimitTest, QueuedRemoteSendsCountAgainstTheLimit) {
  listen();
  connect_heavy_peers(1);
  const std::string message(4 * kibibyte, 'x');
  std::size_t accepted_bytes = 0;
  std::jthread{[&, remote = accepted_connections[1].remote()] {
    while (accepted_bytes < 16 * memory_limit && remote.send(message)) accepted_bytes += message.size();
  }}.join();
  EXPECT_LE(accepted_bytes, memory_limit);
  EXPECT_GE(server->stats().buffered_bytes, accepted_bytes);
  ASSERT_TRUE(poll_until([&] { return !accepted_connections[1].is_open(); }));
  EXPECT_TRUE(poll_until([&] { return heavy_peers[0].get_end() == StreamEnd::aborted; }));
  expect_light_peer_to_be_served();
  expect_usage_to_return_to_zero();
}

TEST_P(MemoryLimitTest, PayloadIsSharedAmongSlowSubscribers) {
  listen();
  connect_heavy_peers(20);
  const AllocationCounter memory;
  const std::string message = make_random_bytes(2000);
  for (std::size_t published = 0; published < 600 * kibibyte; published += message.size()) {
    const Payload payload{message};
    for (std::size_t index = 1; index <= heavy_peers.size(); ++index) accepted_connections[index].send(payload);
    reactor.poll();
  }
  EXPECT_LT(memory.get_live_bytes(), static_cast<std::ptrdiff_t>(2 * memory_limit));
  EXPECT_EQ(evicted_count, 0U);
  expect_usage_to_return_to_zero();
}

}  // namespace
}  // namespace tactus::test
