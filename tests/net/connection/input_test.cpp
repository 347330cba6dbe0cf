// Input delivery: handlers, frames and pauses.

#include <random>

#include "net/server_fixture.hpp"

namespace tactus::test {
namespace {

using Frames = std::vector<std::string>;

class InputTest : public ServerFixture {
 protected:
  void collect_frames(const Framing& framing) {
    peer.on_frame(framing, [this](Bytes frame) { frames.emplace_back(frame); });
  }

  Frames frames;
};
TEST_ON_BOTH_BACKENDS(InputTest);

TEST_P(InputTest, InputAndFinWaitForADataHandler) {
  start();
  send_to_server("early");
  client.shutdown();
  poll_until_idle();
  EXPECT_EQ(peer.unread(), "early");
  EXPECT_TRUE(closes.empty());
  collect_input();
  EXPECT_EQ(input, "");
  EXPECT_TRUE(closes_once(CloseReason::peer_closed));
  EXPECT_EQ(input, "early");
}

TEST_P(InputTest, UnconsumedInputIsDeliveredAgain) {
  start();
  peer.on_data([&](Bytes bytes) -> std::size_t {
    frames.emplace_back(bytes);
    return bytes.size() < 3 ? 0 : 3;
  });
  send_to_server("abcdefgh");
  poll_until_idle();
  EXPECT_EQ(peer.unread(), "gh");
  send_to_server("i");
  EXPECT_EQ(frames, (Frames{"abcdefgh", "defgh", "gh", "ghi"}));
  EXPECT_EQ(peer.unread(), "");
}

TEST_P(InputTest, HandlerCanReplaceItselfDuringARead) {
  start();
  peer.on_frame(Framing::lines(), [this, header = std::string(40, 'h')](Bytes line) {
    collect_input();
    frames = {std::string{line}, header};
  });
  send_to_server("header\r\nbody\nmore");
  EXPECT_EQ(frames, (Frames{"header", std::string(40, 'h')}));
  EXPECT_EQ(input, "body\nmore");
}

TEST_P(InputTest, EndHandlerCanSetAHandlerForUnconsumedInput) {
  start();
  collect_frames(Framing::lines());
  peer.on_end([&] { collect_input(); });
  send_to_server("line\nrest");
  peer.pause_reading();
  client.shutdown();
  poll_until_idle();
  peer.resume_reading();
  EXPECT_TRUE(poll_until([&] { return input == "rest"; }));
}

TEST_P(InputTest, PauseStopsFramesAndTheEndEventImmediately) {
  start();
  peer.on_frame(Framing::lines(), [&](Bytes line) {
    frames.emplace_back(line);
    peer.pause_reading();
  });
  peer.on_end([&] { frames.emplace_back("end"); });
  send_to_server("a\nb\n");
  client.shutdown();
  for (const Frames& expected : {Frames{"a"}, Frames{"a", "b"}, Frames{"a", "b", "end"}}) {
    poll_until_idle();
    EXPECT_EQ(frames, expected);
    peer.resume_reading();
    ASSERT_TRUE(poll_until([&] { return frames.size() > expected.size() || frames.back() == "end"; }));
  }
}

TEST_P(InputTest, PausedConnectionBuffersAtMostOneRead) {
  start();
  collect_input();
  peer.pause_reading();
  const std::string data = make_random_bytes(4 * mebibyte);
  const std::size_t sent = send_until_blocked(data);
  EXPECT_LT(sent, data.size());
  EXPECT_LE(peer.bytes_received(), ReactorOptions{}.read_size);
  peer.resume_reading();
  ASSERT_TRUE(poll_until([&] { return input.size() == sent; }));
  EXPECT_TRUE(data.starts_with(input));
}

TEST_P(InputTest, PauseBoundsSmallAndLargeWritesAndKeepsTheirOrder) {
  start();
  const std::string data = make_random_bytes(4 * mebibyte);
  peer.pause_reading();
  std::size_t sent = 0;
  for (; sent < 10'000; reactor.poll()) sent += client.send(Bytes{data}.substr(sent, 1000));
  sent += send_until_blocked(Bytes{data}.substr(sent));
  EXPECT_LT(peer.unread().size(), 2 * ReactorOptions{}.read_size);
  collect_input();
  peer.resume_reading();
  EXPECT_TRUE(poll_until([&] { return input == Bytes{data}.substr(0, sent); }));
}

TEST_P(InputTest, ResetIsReportedAfterPausedInput) {
  start();
  peer.on_frame(Framing::lines(), [this](Bytes line) {
    frames.emplace_back(line);
    peer.pause_reading();
  });
  client.send("one\ntwo\n");
  client.reset();
  for (int i = 0; i < 2; ++i) {
    poll_until_idle();
    peer.resume_reading();
  }
  EXPECT_TRUE(closes_once(CloseReason::reset));
  EXPECT_EQ(frames, (Frames{"one", "two"}));
}

TEST_P(InputTest, ResetAfterInputIsDetectedOnTheFirstRead) {
  start({}, [](Connection accepted) { accepted.pause_reading(); });
  collect_input();
  client.send("bye");
  client.reset();
  peer.resume_reading();
  EXPECT_TRUE(closes_once(CloseReason::reset));
  EXPECT_EQ(input, "bye");
}

TEST_P(InputTest, ResetAfterInputIsDetectedOnEveryLaterRead) {
  listen();
  const std::string segment(ReactorOptions{}.read_size / 4, 'x');
  for (std::size_t segment_count = 1; segment_count <= 12; ++segment_count) {
    input.clear();
    closes.clear();
    client = connect();
    peer.on_data([&](Bytes bytes) {
      input += bytes;
      if (input.size() != segment_count * segment.size()) return;
      client.send("bye");
      client.reset();
    });
    for (std::size_t i = 1; i < segment_count; ++i) send_to_server(segment);
    ASSERT_EQ(client.send(segment), segment.size());
    ASSERT_TRUE(closes_once(CloseReason::reset)) << segment_count;
    EXPECT_TRUE(input.ends_with("bye"));
  }
}

TEST_P(InputTest, FramesAreReassembledFromAnySegmentation) {
  start();
  std::mt19937 random{7};
  for (const Framing& framing : {Framing::lines(), Framing::delimited("\r\n.\r\n"), Framing::length_prefixed(3)}) {
    Frames sent;
    for (char letter = 'a'; letter <= 'z'; ++letter) {
      sent.emplace_back(letter == 'c' ? 0 : random() % 400, letter);
      ASSERT_TRUE(peer.send(framing, sent.back()));
    }
    const std::size_t size = peer.queued();
    ASSERT_TRUE(poll_until([&] { return client.receive().size() == size; }));
    collect_frames(framing);
    for (std::size_t offset = 0, segment = 0; offset < size; offset += segment) {
      segment = 1 + random() % 300;
      send_to_server(Bytes{client.received}.substr(offset, segment));
    }
    EXPECT_EQ(std::exchange(frames, {}), sent);
    client.received.clear();
  }
}

TEST_P(InputTest, EmptyDataHandlerClearsTheHandler) {
  start();
  for (const Setup& clear : std::initializer_list<Setup>{
           [](Connection connection) { connection.on_frame(Framing::lines(), {}); },
           [](Connection connection) { connection.on_data(static_cast<void (*)(Bytes)>(nullptr)); },
           [](Connection connection) { connection.on_data(std::function<void(Bytes)>{}); },
           [](Connection connection) { connection.on_data(std::function<std::size_t(Bytes)>{}); }}) {
    collect_input();
    clear(peer);
    send_to_server("line\n");
    EXPECT_EQ(input, "");
    collect_input();
    ASSERT_TRUE(poll_until([&] { return input == "line\n"; }));
    input.clear();
  }
}

TEST_P(InputTest, EmptyEndDrainedAndCloseHandlersAreNeverCalled) {
  start({}, echo);
  peer.on_end(static_cast<void (*)()>(nullptr));
  peer.on_drained(std::function<void()>{});
  peer.on_close(static_cast<void (*)(const CloseEvent&)>(nullptr));
  client.send("ping");
  client.shutdown();
  EXPECT_TRUE(poll_until([&] { return client.has_ended(); }));
  EXPECT_EQ(client.received, "ping");
  server->shutdown({}, static_cast<void (*)()>(nullptr));
  EXPECT_TRUE(poll_until([&] { return server->stats().active == 0; }));
  poll_until_idle();
}

TEST_P(InputTest, FramingMaximumOverridesMaxInput) {
  start({.connection = {.max_input = 10}});
  collect_frames(Framing::lines(100));
  send_to_server(std::string(100, 'x'));
  send_to_server("\n");
  EXPECT_EQ(frames, Frames{std::string(100, 'x')});
}

}  // namespace
}  // namespace tactus::test
