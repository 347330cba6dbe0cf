// Output: batching, ordering and back-pressure.

#include <linux/tcp.h>
#include <netinet/in.h>

#include <random>

#include "net/server_fixture.hpp"
#include "support/allocations.hpp"

namespace tactus::test {
namespace {

class OutputTest : public ServerFixture {
 protected:
  /// Answers one request with `data`, which pauses reading, and then collects further input.
  void start_with_reply_backlog() {
    start();
    peer.on_data([this](Bytes) {
      peer.send(data);
      collect_input();
    });
    send_to_server("request");
  }

  const std::string data = make_random_bytes(2 * mebibyte);
};
TEST_ON_BOTH_BACKENDS(OutputTest);

TEST_P(OutputTest, SendsOfOneIterationShareOneWrite) {
  start();
  const Payload shared{data.substr(0, 1000)};
  std::string expected;
  peer.on_frame(Framing::lines(), [&](Bytes line) {
    peer.send(line);
    peer.send(shared);
    expected.append(line).append(shared.bytes());
  });
  send_to_server("a\nb\nc\nd\ne\nf\ng\nh\n");
  ASSERT_TRUE(client_receives(expected));
  // With TCP_NODELAY, each write produces a separate segment.
  tcp_info info{};
  socklen_t length = sizeof info;
  ASSERT_EQ(::getsockopt(client.fd(), IPPROTO_TCP, TCP_INFO, &info, &length), 0);
  EXPECT_EQ(info.tcpi_data_segs_in, 1U);
}

TEST_P(OutputTest, LargeSendIsWrittenImmediatelyOnlyIfTheQueueIsEmpty) {
  start();
  const std::string large = make_random_bytes(128 * kibibyte);
  peer.send("first");
  peer.send(large);
  EXPECT_EQ(peer.bytes_sent(), 0U);
  ASSERT_TRUE(client_receives("first" + large));
  poll_until_idle();

  client.received.clear();
  peer.set_option(SOL_SOCKET, SO_SNDBUF, 16 * kibibyte);
  EXPECT_TRUE(peer.send(large));
  EXPECT_LT(peer.queued(), large.size());
  peer.send(large);
  peer.close();
  EXPECT_TRUE(client_receives(large + large));
  EXPECT_EQ(peer.bytes_sent(), 5 + 3 * large.size());
}

TEST_P(OutputTest, MediumSendIsWrittenImmediatelyUntilOneIsFollowedByAnother) {
  start();
  const std::string body = make_random_bytes(8 * kibibyte);
  const auto send_body_and_get_queued = [&](Bytes trailer) {
    client.received.clear();
    peer.send(body);
    const std::size_t queued = peer.queued();
    if (!trailer.empty()) peer.send(trailer);
    EXPECT_TRUE(client_receives(body + std::string{trailer}));
    poll_until_idle();
    return queued;
  };
  EXPECT_EQ(send_body_and_get_queued(""), 0U);
  EXPECT_EQ(send_body_and_get_queued(""), 0U);
  EXPECT_EQ(send_body_and_get_queued("\r\n"), 0U);
  EXPECT_EQ(send_body_and_get_queued("\r\n"), body.size());
}

TEST_P(OutputTest, LargeSendAfterAResetIsRejectedAndTheResetReported) {
  start();
  client.reset();
  ASSERT_TRUE(poll_until([&] { return !peer.send(std::string(64 * kibibyte, 'x')); }));
  EXPECT_TRUE(closes_once(CloseReason::reset));
}

TEST_P(OutputTest, CopiesAndPayloadsKeepTheirOrder) {
  start();
  std::mt19937 random{3};
  for (std::size_t offset = 0, size = 0; offset < data.size(); offset += size) {
    size = random() % (random() % 100 == 0 ? 100'000 : 600);
    const std::string part = data.substr(offset, size);
    ASSERT_TRUE(random() % 2 == 0 ? peer.send(part) : peer.send(Payload{part}));
  }
  EXPECT_EQ(peer.queued(), data.size());
  EXPECT_TRUE(client_receives(data));
  EXPECT_EQ(peer.queued(), 0U);
  EXPECT_EQ(peer.bytes_sent(), data.size());
}

TEST_P(OutputTest, APayloadIsNotCopied) {
  start();
  const Payload payload{data};
  const AllocationCounter memory;
  for (int i = 0; i < 20; ++i) peer.send(payload);
  EXPECT_LT(memory.get_live_bytes(), 4096);
  EXPECT_EQ(peer.queued(), 20 * data.size());
}

TEST_P(OutputTest, InvalidFrameIsRejectedWithoutPartialOutput) {
  start();
  EXPECT_THROW(peer.send(Framing::lines(), "a\nb"), std::invalid_argument);
  EXPECT_THROW(peer.send(Framing::lines(2), "abc"), std::invalid_argument);
  EXPECT_THROW(peer.send(Framing::delimited("aba"), "xab"), std::invalid_argument);
  EXPECT_THROW(peer.send(Framing::length_prefixed(1), std::string(256, 'x')), std::invalid_argument);
  peer.send(Framing::length_prefixed(2), "hi");
  EXPECT_TRUE(client_receives({"\0\2hi", 4}));
}

TEST_P(OutputTest, BacksUpAtTheHighWaterMark) {
  start({.connection = {.high_water = 1000}});
  peer.send(data.substr(0, 999));
  EXPECT_FALSE(peer.backed_up());
  peer.send("x");
  EXPECT_TRUE(peer.backed_up());
  EXPECT_TRUE(poll_until([&] { return !peer.backed_up(); }));
}

TEST_P(OutputTest, AProducerCanRunOnDrainedEventsAlone) {
  start();
  Bytes remaining = data;
  const auto produce = [&] {
    EXPECT_LE(peer.queued(), ConnectionOptions{}.low_water);
    for (; !remaining.empty() && !peer.backed_up(); remaining.remove_prefix(4096)) peer.send(remaining.substr(0, 4096));
  };
  peer.on_drained(produce);
  produce();
  poll_until_idle();
  EXPECT_FALSE(remaining.empty());
  EXPECT_TRUE(client_receives(data));
}

TEST_P(OutputTest, ADrainedHandlerCanRemoveItself) {
  start();
  int call_count = 0;
  peer.on_drained([&] {
    ++call_count;
    peer.on_drained({});
    peer.send("b");
  });
  peer.send("a");
  EXPECT_TRUE(client_receives("ab"));
  poll_until_idle();
  EXPECT_EQ(call_count, 1);
}

TEST_P(OutputTest, ResumingDoesNotUndoBackPressure) {
  start_with_reply_backlog();
  peer.pause_reading();
  client.send("x");
  peer.resume_reading();
  poll_until_idle();
  EXPECT_EQ(input, "");
  EXPECT_TRUE(client_receives(data));
  EXPECT_TRUE(poll_until([&] { return input == "x"; }));
}

TEST_P(OutputTest, DrainingDoesNotUndoAPause) {
  start_with_reply_backlog();
  peer.pause_reading();
  client.send("x");
  EXPECT_TRUE(client_receives(data));
  poll_until_idle();
  EXPECT_FALSE(peer.backed_up());
  EXPECT_EQ(input, "");
  peer.resume_reading();
  EXPECT_TRUE(poll_until([&] { return input == "x"; }));
}

TEST_P(OutputTest, ReadingCanContinueWhileBackedUp) {
  start_with_reply_backlog();
  peer.read_while_backed_up();
  send_to_server("x");
  EXPECT_EQ(input, "x");
  EXPECT_TRUE(peer.backed_up());
}

TEST_P(OutputTest, BackPressureStopsBetweenPipelinedRequests) {
  start();
  constexpr std::size_t reply_size = 128 * kibibyte;
  std::size_t reply_count = 0;
  peer.on_frame(Framing::lines(), [&](Bytes) {
    EXPECT_LT(peer.queued(), ConnectionOptions{}.high_water);
    peer.send(Bytes{data}.substr(reply_size * reply_count++, reply_size));
  });
  send_to_server(std::string(data.size() / reply_size, '\n'));
  client.shutdown();
  EXPECT_TRUE(client_receives(data));
  EXPECT_TRUE(closes_once(CloseReason::peer_closed));
}

TEST_P(OutputTest, AnEchoToAPeerThatDoesNotReadStaysBounded) {
  start({}, echo);
  const AllocationCounter memory;
  const std::size_t sent = send_until_blocked(data);
  EXPECT_LT(memory.get_live_bytes(), static_cast<std::ptrdiff_t>(mebibyte));
  EXPECT_LT(sent, data.size());
  EXPECT_LE(peer.queued(), ConnectionOptions{}.high_water + ReactorOptions{}.read_size);
  EXPECT_TRUE(client_receives(Bytes{data}.substr(0, sent)));
}

TEST_P(OutputTest, ASteadyEchoAllocatesNothing) {
  start({.idle_timeout = 30s}, echo);
  const auto count_exchange_allocations = [&] {
    client.send("ping");
    const AllocationCounter allocations;
    poll_until_idle();
    return allocations.get_count();
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) count_exchange_allocations();
  for (int exchange = 0; exchange < 5; ++exchange) EXPECT_EQ(count_exchange_allocations(), 0U);
  EXPECT_TRUE(client_receives("pingpingpingpingpingpingpingping"));
}

class WriteBudgetTest : public ServerFixture {
 protected:
  WriteBudgetTest() : ServerFixture{{.budgets = {.writes = 2}}} {}
};
TEST_ON_BOTH_BACKENDS(WriteBudgetTest);

TEST_P(WriteBudgetTest, BroadcastSpansIterationsAndSkipsNoConnection) {
  std::vector<Connection> peers;
  listen({}, [&](Connection accepted) { peers.push_back(accepted); });
  std::vector<RawPeer> clients(8);
  for (RawPeer& raw_client : clients) raw_client = connect();
  poll_until_idle();
  std::size_t written_count = 0;
  for (std::size_t iteration = 1; iteration <= 4; ++iteration) {
    for (const Connection connection : peers) connection.send("x");
    reactor.poll();
    written_count = 0;
    for (const Connection connection : peers) written_count += connection.bytes_sent() > 0 ? 1 : 0;
    EXPECT_EQ(written_count, 2 * iteration);
  }
  for (RawPeer& raw_client : clients) EXPECT_TRUE(poll_until([&] { return raw_client.receive() == "xxxx"; }));
}

}  // namespace
}  // namespace tactus::test
