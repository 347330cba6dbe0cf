// Reads through a parser, timed reads and writes, and the types that calls and options accept.

#include <array>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <vector>

#include <tactus/reactor/task_group.hpp>
#include <tactus/timers/shield.hpp>

#include "net/connection/connection_task_fixture.hpp"

namespace tactus::test {
namespace {

/// Consumes digits in pairs, up to a semicolon.
struct PairParser {
  ParseProgress operator()(Bytes input) {
    if (input.starts_with('!')) throw std::runtime_error{"syntax error"};
    if (input.starts_with('?')) return {.consumed = 99};
    if (input.starts_with(';')) return {.consumed = 1, .is_complete = true};
    if (input.size() < 2) return {};
    pairs += std::string{input.substr(0, 2)} + ' ';
    return {.consumed = 2};
  }

  std::string pairs;
};

class TaskParserTest : public ConnectionTaskTest {};
TEST_ON_BOTH_BACKENDS(TaskParserTest);

TEST_P(TaskParserTest, AParserContinuesAcrossReadsAndTimeoutsAndLeavesTheRest) {
  RawPeer client = serve([&](Connection peer) -> Task<> {
    PairParser parser;
    EXPECT_EQ((co_await peer.read_parsed(parser, 1s)).error(), IoError::timed_out);
    EXPECT_TRUE(co_await peer.read_parsed(parser));
    peer.send(parser.pairs);
    co_await peer.write(*co_await peer.read_exactly(4));
    EXPECT_FALSE(co_await peer.read_parsed(PairParser{}));
  });
  client.send("123");
  ASSERT_TRUE(poll_until([&] { return served.bytes_received() == 3; }));
  clock.advance(1s);
  client.send("456;rest7");
  client.shutdown();
  expect_end(client, "12 34 56 rest", CloseReason::truncated);
}

TEST_P(TaskParserTest, AParsersExceptionOrOverconsumptionIsThrownInTheTask) {
  RawPeer client = serve([&](Connection peer) -> Task<> {
    for (int i = 0; i < 2; ++i) {
      peer.send(lines, co_await catch_error_message(peer.read_parsed(PairParser{})));
      co_await peer.read_exactly(1);
    }
  });
  client.send("!?");
  expect_reply(client, "syntax error\nthe parser returned 99, but only 1 bytes were available\n");
}

TEST_P(TaskParserTest, ATimedReadTellsDataTimeoutAndEndApart) {
  RawPeer client = serve([&](Connection peer) -> Task<> {
    for (auto line = co_await peer.read(lines, 1s); line || line.error() != IoError::ended;
         line = co_await peer.read(lines, 1s)) {
      log += line ? line->view() : "timeout ";
    }
    log += " end";
  });
  clock.advance(1s);
  client.send("data\n");
  client.shutdown();
  expect_log("timeout data end");
}

TEST_P(TaskParserTest, ATimedWriteTellsSuccessTimeoutAndFailureApart) {
  const RawPeer client = serve([&](Connection peer) -> Task<> {
    EXPECT_TRUE(co_await peer.write(lines, "short", 1s));
    EXPECT_EQ((co_await peer.write(std::string(32 * mebibyte, 'x'), 1s)).error(), IoError::timed_out);
    peer.abort();
    EXPECT_EQ((co_await peer.write("refused", 1s)).error(), IoError::ended);
    log = "done";
  });
  clock.advance(1s);
  EXPECT_EQ(log, "done");
}

TEST_P(TaskParserTest, SendsTakeAnyContiguousBytes) {
  RawPeer client = serve([](Connection peer) -> Task<> {
    const std::vector<std::byte> bytes{std::byte{'a'}};
    const std::array<unsigned char, 1> array{'b'};
    const std::string text = "cd";
    peer.send(std::span{bytes});
    peer.send(lines, array);
    peer.send({text.data(), 1});
    co_await peer.write(std::span{text}.subspan(1));
    peer.remote().send(bytes);
    co_await sleep(never);
  });
  expect_reply(client, "ab\ncda");
}

TEST_P(TaskParserTest, OptionsTakeAnAddressAndAFractionalDuration) {
  const int factor = 2;
  server.emplace(reactor, ServerOptions{.listen = Address::parse("127.0.0.1:0"), .idle_timeout = factor * 1.5s}, echo);
  RawPeer client{server->address()};
  ASSERT_TRUE(poll_until([&] { return server->stats().active == 1; }));
  clock.advance(2999ms);
  EXPECT_EQ(server->stats().active, 1U);
  clock.advance(1ms);
  EXPECT_EQ(server->stats().active, 0U);
}

TEST_P(TaskParserTest, AParserMayCancelItsOwnTask) {
  RawPeer client = serve([](Connection) -> Task<> { co_await sleep(never); });
  TaskHandle task;
  task = spawn(reactor, [&]() -> Task<> {
    const DestructionLogger logger{log, '~'};
    co_await served.read_parsed([&](Bytes) {
      task.cancel();
      log += "parsed";
      return ParseProgress{1, true};
    });
    log += '+';
  });
  client.send("x");
  expect_log("parsed~");
}

TEST_P(TaskParserTest, ATimedOutReadBehindAShieldConsumesNothing) {
  const auto read_beside_shield = [&](Connection peer) -> Task<> {
    TaskGroup group{reactor};
    group.spawn_task(shield(1min, sleep(2s)));
    co_await peer.read(lines);
  };
  RawPeer client = serve([&](Connection peer) -> Task<> {
    co_await with_timeout(1s, read_beside_shield(peer));
    co_await echo(peer);
  });
  clock.advance(1s);
  client.send("kept\n");
  ASSERT_TRUE(poll_until([&] { return served.bytes_received() > 0; }));
  clock.advance(1s);
  expect_reply(client, "kept\n");
}

}  // namespace
}  // namespace tactus::test
