// Reading and writing from tasks.

#include <vector>

#include <tactus/reactor/when.hpp>
#include <tactus/timers/sleep.hpp>

#include "net/connection/connection_task_fixture.hpp"
#include "support/allocations.hpp"

namespace tactus::test {
namespace {

TEST_P(ConnectionTaskTest, ReadsOfEachKindShareOneStreamUnderAnySegmentation) {
  const std::string input{"ab\r\n1234\0\3xyz\n!", 15};
  for (const std::size_t segment_size : {1, 4, 15}) {
    log.clear();
    RawPeer client = serve([this](Connection peer) -> Task<> {
      const auto line = co_await peer.read(lines);
      const auto nothing = co_await peer.read_exactly(0);
      const auto four = co_await peer.read_exactly(4);
      const auto frame = co_await peer.read(Framing::length_prefixed(2));
      const auto blank = co_await peer.read(lines);
      const auto rest = co_await peer.read();
      for (const auto& part : {line, nothing, four, frame, blank, rest}) log.append(*part) += '|';
    });
    for (std::size_t offset = 0; offset < input.size(); offset += segment_size) {
      client.send(Bytes{input}.substr(offset, segment_size));
      reactor.poll();
    }
    expect_log("ab||1234|xyz||!|");
  }
}

TEST_P(ConnectionTaskTest, ReadInterruptedByFinConsumesNothing) {
  RawPeer client = serve([](Connection peer) -> Task<> {
    if (co_await peer.read(lines) || co_await peer.read_exactly(9)) co_return;
    const auto head = co_await peer.read_exactly(2);
    co_await peer.write(*head);
    co_await peer.read(lines);
  });
  client.send("half");
  client.shutdown();
  expect_end(client, "ha", CloseReason::truncated);
}

TEST_P(ConnectionTaskTest, UnconsumedInputAtFinWaitsForATaskThatHasShutDown) {
  RawPeer client = serve([this](Connection peer) -> Task<> {
    peer.shutdown();
    co_await peer.read(lines);
    co_await sleep(1s);
    if (const auto head = co_await peer.read_exactly(2)) log += *head;
    co_await peer.read(lines);
  });
  client.send("half");
  client.shutdown();
  poll_until_idle();
  clock.advance(1s);
  expect_end(client, "", CloseReason::truncated);
  EXPECT_EQ(log, "ha");
}

TEST_P(ConnectionTaskTest, AFrameOverItsMaximumCloses) {
  RawPeer client = serve([this](Connection peer) -> Task<> {
    if (!co_await peer.read(lines)) log += "nothing";
  });
  client.send(std::string(200, 'x'));
  expect_log("nothing");
  expect_end(client, "", CloseReason::frame_too_large);
}

TEST_P(ConnectionTaskTest, CountOverMaxInputClosesAndCompletesTheRead) {
  RawPeer client = serve(
      [this](Connection peer) -> Task<> {
        if (!co_await peer.read_exactly(SIZE_MAX)) log += "nothing";
      },
      {.max_input = 100});
  client.send(std::string(200, 'x'));
  expect_log("nothing");
  expect_end(client, "", CloseReason::input_overflow);
}

Task<> reply_later(Connection peer, Bytes view) {
  co_await sleep(1s);
  co_await peer.write(view);
}

TEST_P(ConnectionTaskTest, InputAndViewsOfItSurviveOtherConnectionsReads) {
  int sleeping_count = 0;
  RawPeer first = serve([&](Connection peer) -> Task<> {
    const auto line = co_await peer.read(lines);
    ++sleeping_count;
    if (line->starts_with("view")) co_return co_await reply_later(peer, *line);
    co_await sleep(1s);
    co_await peer.write(*line);
  });
  std::vector<RawPeer> clients;
  clients.push_back(std::move(first));
  const auto text = [](int i) { return (i % 2 == 0 ? "view " : "kept ") + std::to_string(i); };
  // More than io_uring has buffers, so that each buffer is reused.
  for (int i = 0; i < 100; ++i) {
    if (i > 0) clients.push_back(connect_client());
    clients.back().send(text(i) + '\n');
    ASSERT_TRUE(poll_until([&] { return sleeping_count > i; }));
  }
  clock.advance(1s);
  for (int i = 0; i < 100; ++i) expect_reply(clients[i], text(i));
}

TEST_P(ConnectionTaskTest, ReadsAndWritesAllocateNothing) {
  if (__has_feature(address_sanitizer)) GTEST_SKIP() << "under ASan no freed block is reused";
  RawPeer client = serve([](Connection peer) -> Task<> {
    while (auto bytes = co_await peer.read()) {
      if (*bytes == "keep") co_await yield();
      co_await peer.write(*bytes);
    }
  });
  const auto exchange = [&] {
    for (const Bytes request : {"pass", "keep"}) {
      client.received.clear();
      client.send(request);
      expect_reply(client, request);
    }
  };
  exchange();
  const AllocationCounter allocations;
  for (int i = 0; i < 50; ++i) exchange();
  EXPECT_EQ(allocations.get_count(), 0U);
}

TEST_P(ConnectionTaskTest, InputIsBoundedAndHasNoTimeoutWhileNoTaskReads) {
  std::size_t total = 0;
  RawPeer client = serve(
      [&](Connection peer) -> Task<> {
        co_await peer.read_exactly(1);
        co_await sleep(1min);
        while (const auto bytes = co_await peer.read()) total += bytes->size();
      },
      {.read_timeout = 1s});
  std::size_t sent = client.send("x");
  poll_until_idle();
  clock.advance(30s);
  const std::string block(mebibyte, 'x');
  for (int i = 0; i < 50; ++i) {
    sent += client.send(block);
    reactor.poll();
  }
  EXPECT_LE(served.bytes_received(), 1 + ReactorOptions{}.read_size);
  clock.advance(30s);
  EXPECT_TRUE(poll_until([&] { return total == sent - 1; }));
}

TEST_P(ConnectionTaskTest, WritersWaitUntilOutputDrainsOrTheConnectionCloses) {
  const std::string block(64 * kibibyte, 'x');
  std::size_t written = 0;
  const auto write_until_closed = [&](Connection peer) -> Task<> {
    while (co_await peer.write(block)) written += block.size();
    log += 'w';
  };
  RawPeer client =
      serve([&](Connection peer) -> Task<> { co_await when_all(write_until_closed(peer), write_until_closed(peer)); });
  poll_until_idle();
  const std::size_t written_at_stall = written;
  ASSERT_TRUE(poll_until([&] {
    EXPECT_LE(served.queued(), ConnectionOptions{}.high_water + 2 * block.size());
    client.receive(64 * kibibyte);
    return written > written_at_stall + 8 * mebibyte;
  }));
  served.close();
  expect_log("ww");
}

TEST_P(ConnectionTaskTest, SecondReaderThrowsAndCloseCompletesTheFirst) {
  const RawPeer client = serve([this](Connection peer) -> Task<> {
    if (!co_await peer.read()) log += '.';
  });
  run_task([&]() -> Task<> { log = co_await catch_error_message(served.read()); });
  served.close();
  expect_log("another task is already reading this connection.");
}

TEST_P(ConnectionTaskTest, ReadsRacedAgainstTimeoutsLoseNoByte) {
  int timeout_count = 0;
  RawPeer client = serve([&](Connection peer) -> Task<> {
    for (;;) {
      const auto timed = co_await with_timeout(1us, peer.read_exactly(3));
      if (timed) log += **timed;
      const auto raced = co_await when_any(peer.read_exactly(2), sleep(1us));
      if (raced.index() == 0) log += *std::get<0>(raced);
      timeout_count += (timed ? 0 : 1) + static_cast<int>(raced.index());
    }
  });
  const std::string data = make_random_bytes(10'000);
  for (const char& byte : data) {
    client.send({&byte, 1});
    if (byte % 2 == 0) clock.stall(1us);
    reactor.poll();
  }
  ASSERT_TRUE(poll_until([&] {
    clock.stall(1us);
    return log.size() + 1 >= data.size();
  }));
  EXPECT_TRUE(data.starts_with(log));
  EXPECT_GT(timeout_count, 100);
}

Task<> branch_on_results(Connection peer) {
  if (co_await peer.read(lines)) co_await peer.write("1");
  if (co_await peer.read_exactly(1)) co_await peer.write("2");
  if (co_await peer.write("3")) co_await peer.write("4");
  while (co_await peer.read()) co_await peer.write("5");
}

TEST_P(ConnectionTaskTest, ReadAndWriteResultsCanBeUsedAsConditions) {
  RawPeer client = serve(branch_on_results);
  client.send("\nab");
  client.shutdown();
  expect_end(client, "12345", CloseReason::peer_closed);
}

TEST_P(ConnectionTaskTest, ConditionalExpressionPerformsOnlyTheSelectedWrite) {
  RawPeer client =
      serve([](Connection peer) -> Task<> { co_await (peer.is_open() ? peer.write("a") : peer.write("b")); });
  ASSERT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(client.received, "a");
}

}  // namespace
}  // namespace tactus::test
