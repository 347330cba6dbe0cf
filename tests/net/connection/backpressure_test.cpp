// Back-pressure bounds memory without deadlock, and pauses reading only if reading causes the output.

#include <tactus/reactor/when.hpp>

#include "net/variant_fixture.hpp"

namespace tactus::test {
namespace {

class BackpressureTest : public VariantFixture {};
TEST_ON_VARIANTS(BackpressureTest);

TEST_P(BackpressureTest, FeedBacklogDoesNotHideHeartbeats) {
  start(collect_input());
  const std::string update(32 * kibibyte, 'x');
  const Timer feed = connection.timers().every(1ms, [&] {
    if (!connection.backed_up()) connection.send(update);
  });
  clock.advance(100ms);
  for (std::string expected; expected.size() < 20;) {
    ASSERT_TRUE(connection.backed_up());
    send_from_peer("ping");
    expected += "ping";
    ASSERT_TRUE(poll_until([&] { return input == expected; }));
    clock.advance(10ms);
  }
}

TEST_P(BackpressureTest, EchoToAPeerThatDoesNotReadIsBoundedAndLosesNothing) {
  options.max_output = mebibyte;
  start({[&] { echo(connection); },
         [&]() -> Task<> {
           while (const auto bytes = co_await connection.read()) co_await connection.write(*bytes);
         }});
  const std::string stream = make_random_bytes(3 * mebibyte);
  peer.write(stream).shutdown();
  for (std::size_t previous_size = 0; !peer.flush() && peer.unsent.size() != previous_size; poll_until_idle()) {
    previous_size = peer.unsent.size();
  }
  EXPECT_FALSE(peer.flush());
  EXPECT_LE(connection.queued(),
            is_server() ? options.high_water + 2 * ReactorOptions{}.read_size : options.max_output);
  EXPECT_TRUE(peer_receives(stream, StreamEnd::complete));
}

/// Both ends are tactus connections.
class PipeliningTest : public VariantFixture {
 protected:
  /// The requests of one window exceed the socket buffers and `high_water` of both ends together.
  static constexpr int window = 32;

  void start_echo_server() {
    server.emplace(reactor, make_server_options(), [](Connection accepted) {
      limit_socket_buffers(accepted);
      echo(accepted);
    });
  }

  /// Sends a new request for each reply, until it has sent two windows.
  void pipeline_with_callbacks(Connection client) {
    limit_socket_buffers(client);
    for (int index = 0; index < window; ++index) client.send(framing, request);
    client.on_frame(framing, [this, client](Bytes reply) {
      EXPECT_TRUE(reply == request);
      if (++reply_count <= window) client.send(framing, request);
    });
  }

  /// Writes a whole window before it reads the first reply.
  Task<> pipeline_in_task() {
    const auto client = co_await connect(make_client_options(server->address()));
    limit_socket_buffers(client);
    for (int index = 0; index < window; ++index) co_await client.write(framing, request);
    while (const auto reply = co_await client.read(framing)) {
      EXPECT_TRUE(*reply == Bytes{request});
      if (++reply_count <= window) co_await client.write(framing, request);
    }
  }

  const Framing framing = Framing::length_prefixed();
  const std::string request = make_random_bytes(64 * kibibyte);
  int reply_count = 0;
};
TEST_ON_VARIANTS(PipeliningTest, .side = Side::client);

TEST_P(PipeliningTest, WindowUnderMaxOutputReceivesEveryReply) {
  start_echo_server();
  TaskHandle task;
  TcpClient client;
  if (is_task()) {
    task = spawn(reactor, pipeline_in_task());
  } else {
    client = {reactor, make_client_options(server->address()),
              [&](Connection opened) { pipeline_with_callbacks(opened); }};
  }
  EXPECT_TRUE(poll_until([&] { return reply_count == 2 * window; })) << reply_count << " replies";
}

class AwaitedWriteTest : public VariantFixture {
 protected:
  Task<> write_and_count(Bytes bytes) { success_count += co_await connection.write(bytes) ? 1 : 0; }

  int success_count = 0;
};
TEST_ON_VARIANTS(AwaitedWriteTest, .form = Form::task);

TEST_P(AwaitedWriteTest, ConcurrentWritersQueueInOrderBeyondMaxOutput) {
  options.max_output = mebibyte;
  constexpr std::size_t part_size = 16 * kibibyte;
  const std::string stream = make_random_bytes(200 * part_size);
  start({.task = [&]() -> Task<> {
    std::vector<Task<>> writers;
    for (std::size_t offset = 0; offset < stream.size(); offset += part_size) {
      writers.push_back(write_and_count(Bytes{stream}.substr(offset, part_size)));
    }
    co_await when_all(std::move(writers));
  }});
  poll_until_idle();
  EXPECT_LT(success_count, 200);
  EXPECT_TRUE(peer_receives(stream, StreamEnd::complete));
  EXPECT_EQ(success_count, 200);
}

TEST_P(AwaitedWriteTest, SingleWriteMayExceedMaxOutput) {
  options.max_output = mebibyte;
  const std::string stream = make_random_bytes(2 * mebibyte);
  start(send_and_close(stream));
  EXPECT_TRUE(peer_receives(stream, StreamEnd::complete));
}

TEST_P(AwaitedWriteTest, TimedOutWriteStaysQueuedInOrder) {
  const std::string stream = make_random_bytes(mebibyte);
  start({.task = [&]() -> Task<> {
    EXPECT_FALSE((co_await with_timeout(1s, connection.write(stream))).has_value());
    co_await connection.write("trailer");
  }});
  clock.advance(1s);
  EXPECT_TRUE(peer_receives(stream + "trailer", StreamEnd::complete));
}

TEST_P(AwaitedWriteTest, TimedOutWritesCountAgainstMaxOutput) {
  options.max_output = 2 * mebibyte;
  const std::string part(mebibyte, 'x');
  start({.task = [&]() -> Task<> {
    for (int attempt = 0; attempt < 10; ++attempt) co_await with_timeout(1s, connection.write(part));
  }});
  clock.advance(10s);
  EXPECT_TRUE(closes_as(CloseReason::output_overflow));
}

class ManyWritersTest : public VariantFixture {};
TEST_ON_VARIANTS(ManyWritersTest, .side = Side::server, .security = Security::plain, .form = Form::callback,
                 .needs_real_kernel = true);

// If cancelling a waiting writer took linear time, this would exceed the timeout of `poll_until`.
TEST_P(ManyWritersTest, HundredThousandWaitingWritersTimeOut) {
  constexpr std::size_t writer_count = 100'000;
  const std::string backlog(mebibyte, 'x');
  establish();
  connection.send(backlog);
  std::size_t started_count = 0;
  std::size_t timeout_count = 0;
  const auto write_with_timeout = [&]() -> Task<> {
    ++started_count;
    if (!co_await with_timeout(1s, connection.write("y"))) ++timeout_count;
  };
  for (std::size_t index = 0; index < writer_count; ++index) spawn(reactor, write_with_timeout()).detach();
  ASSERT_TRUE(poll_until([&] { return started_count == writer_count; }));
  clock.stall(1s);
  ASSERT_TRUE(poll_until([&] { return timeout_count == writer_count; }));
  EXPECT_TRUE(peer_receives(backlog + std::string(writer_count, 'y')));
}

}  // namespace
}  // namespace tactus::test
