// A reply arrives after the peer's half-close without `on_end`, and a connection that owes none closes immediately.

#include <thread>
#include <vector>

#include <tactus/reactor/worker_pool.hpp>

#include "net/raw_port.hpp"
#include "net/variant_fixture.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class LateReplyTest : public VariantFixture {
 protected:
  /// Calls `handle_request` from the data handler, for a request that the peer follows with its end of stream.
  void receive_request_and_fin(const std::function<void()>& handle_request) {
    establish();
    connection.on_frame(Framing::lines(), [this, handle_request](Bytes request) {
      input += request;
      handle_request();
    });
    peer.write(peer_prefix + "request\n").shutdown().flush();
    ASSERT_TRUE(poll_until([&] { return !input.empty(); }));
    poll_until_idle();
  }

  void expect_clean_end(Bytes expected) {
    EXPECT_TRUE(peer_receives(expected, StreamEnd::complete));
    // An acknowledgement raises no event, so the connection polls for it on a timer.
    EXPECT_TRUE(poll_until([&] {
      clock.advance(1ms);
      return close_event.has_value();
    }));
    EXPECT_TRUE(closes_as(CloseReason::peer_closed));
  }

  void reply_after(Duration delay) {
    timer = connection.timers().after(delay, [this] { connection.send("reply"); });
  }

  std::string peer_prefix;
  Timer timer;
  RemoteConnection remote;
};
TEST_ON_VARIANTS(LateReplyTest, .form = Form::callback);

TEST_P(LateReplyTest, TimerReplyIsDelivered) {
  receive_request_and_fin([&] { reply_after(50ms); });
  EXPECT_TRUE(connection.is_open());
  clock.advance(50ms);
  expect_clean_end("reply");
}

TEST_P(LateReplyTest, TimerReplyThatFollowsAnImmediateOneIsDelivered) {
  receive_request_and_fin([&] {
    connection.send("accepted, ");
    reply_after(2s);
  });
  clock.advance(2s);
  expect_clean_end("accepted, reply");
}

TEST_P(LateReplyTest, PostedReplyIsDelivered) {
  std::function<void(int)> repost = [&](int remaining) {
    if (remaining == 0) return void(connection.send("reply"));
    reactor.remote().post([&, remaining] { repost(remaining - 1); });
  };
  receive_request_and_fin([&] { repost(10); });
  expect_clean_end("reply");
}

TEST_P(LateReplyTest, WorkerReplyIsDelivered) {
  if (reactor.backend() == Backend::simulated) GTEST_SKIP() << "a simulated job is one step, and cannot block";
  ThreadLatch latch;
  WorkerPool workers{{.threads = 1}};
  receive_request_and_fin([&] {
    workers.submit(
               reactor, [&] { latch.arrive_and_wait(); }, [&](const Outcome<void>&) { connection.send("reply"); })
        .detach();
  });
  clock.advance(30s);
  latch.release();
  expect_clean_end("reply");
}

TEST_P(LateReplyTest, SpawnedTaskReplyIsDelivered) {
  const auto reply_in_parts = [&]() -> Task<> {
    for (const Bytes part : {"one ", "two"}) {
      co_await sleep(40s);
      connection.send(part);
    }
  };
  receive_request_and_fin([&] { spawn(reactor, reply_in_parts).detach(); });
  clock.advance(40s);
  ASSERT_TRUE(peer_receives("one "));
  clock.advance(40s);
  expect_clean_end("one two");
}

TEST_P(LateReplyTest, ReplyFromAChainOfDeferredWorkIsDelivered) {
  receive_request_and_fin(
      [&] { reactor.remote().post([&] { connection.timers().after(1s, [&] { reply_after(1s); }).detach(); }); });
  clock.advance(2s);
  expect_clean_end("reply");
}

TEST_P(LateReplyTest, ReplyFromAnotherThreadIsDelivered) {
  receive_request_and_fin([&] { remote = connection.remote(); });
  clock.advance(30s);
  std::jthread{[handle = std::move(remote)] { EXPECT_TRUE(handle.send("reply")); }}.join();
  expect_clean_end("reply");
}

TEST_P(LateReplyTest, RetainedRemoteKeepsTheConnectionOpenForTwoSecondsAfterItsReply) {
  receive_request_and_fin([&] { remote = connection.remote(); });
  EXPECT_TRUE(remote.send("one "));
  ASSERT_TRUE(peer_receives("one "));
  clock.advance(2s - 1ns);
  EXPECT_TRUE(remote.send("two"));
  ASSERT_TRUE(peer_receives("one two"));
  clock.advance(2s);
  expect_clean_end("one two");
}

TEST_P(LateReplyTest, ReplyFromAnUpstreamClientIsDelivered) {
  RawPort origin;
  origin.listen();
  receive_request_and_fin([&] {
    connection.emplace_state<TcpClient>(
        reactor, ClientOptions{.connect = origin.format_address()},
        [&](Connection upstream) { upstream.on_data([&](Bytes bytes) { connection.send(bytes); }); });
  });
  std::optional<RawPeer> upstream_peer;
  ASSERT_TRUE(poll_until([&] { return (upstream_peer = origin.accept()).has_value(); }));
  poll_until_idle();
  clock.advance(30s);
  upstream_peer.value().send("reply");
  ASSERT_TRUE(poll_until([&] { return peer.exchange().received == "reply"; }));
  clock.advance(1s);
  upstream_peer.value().send(", continued");
  ASSERT_TRUE(poll_until([&] { return peer.exchange().received == "reply, continued"; }));
  clock.advance(2s);
  expect_clean_end("reply, continued");
}

TEST_P(LateReplyTest, ProducerOnDrainedEventsFinishesItsReply) {
  const std::string download = make_random_bytes(2 * mebibyte);
  Bytes remaining = download;
  const auto send_next_chunk = [&] {
    if (remaining.empty()) return;
    connection.send(remaining.substr(0, 128 * kibibyte));
    remaining.remove_prefix(128 * kibibyte);
  };
  receive_request_and_fin([&] {
    connection.on_drained(send_next_chunk);
    send_next_chunk();
  });
  expect_clean_end(download);
}

TEST_P(LateReplyTest, UnrelatedSendDoesNotAnswerARequest) {
  receive_request_and_fin([&] { remote = connection.remote(); });
  connection.send("heartbeat, ");
  poll_until_idle();
  clock.advance(30s);
  EXPECT_TRUE(std::exchange(remote, {}).send("reply"));
  expect_clean_end("heartbeat, reply");
}

TEST_P(LateReplyTest, ReplyInTwoSendsDoesNotAnswerAnotherRequest) {
  std::vector<RemoteConnection> remotes;
  peer_prefix = "earlier request\n";
  receive_request_and_fin([&] { remotes.push_back(connection.remote()); });
  ASSERT_EQ(remotes.size(), 2U);
  EXPECT_TRUE(remotes[0].send("header, ") && remotes[0].send("body, "));
  ASSERT_TRUE(peer_receives("header, body, "));
  clock.advance(30s);
  EXPECT_TRUE(remotes[1].send("second reply"));
  remotes.clear();
  expect_clean_end("header, body, second reply");
}

TEST_P(LateReplyTest, RepliesFromTwoLongTimersOfOneRequestAreDelivered) {
  if (!is_server()) GTEST_SKIP() << "a client does not wait for long timers";
  receive_request_and_fin([&] {
    connection.timers().after(10s, [&] { connection.send("first "); }).detach();
    reply_after(20s);
  });
  clock.advance(10s);
  ASSERT_TRUE(peer_receives("first "));
  clock.advance(10s);
  expect_clean_end("first reply");
}

TEST_P(LateReplyTest, WatchdogDoesNotDelayTheCloseAfterALateReply) {
  Timer watchdog;
  receive_request_and_fin([&] {
    watchdog = connection.timers().after(30s, [&] { connection.abort(); });
    reply_after(50ms);
  });
  clock.advance(50ms);
  expect_clean_end("reply");
}

TEST_P(LateReplyTest, SinkClosesImmediately) {
  receive_request_and_fin([] {});
  expect_clean_end("");
}

TEST_P(LateReplyTest, AnsweredRequestDoesNotWaitForALongTimer) {
  receive_request_and_fin([&] {
    connection.send("immediate reply");
    reply_after(30s);
  });
  expect_clean_end("immediate reply");
}

TEST_P(LateReplyTest, PeriodicTimerDoesNotDelayTheClose) {
  receive_request_and_fin([&] { timer = connection.timers().every(1s, [] {}); });
  expect_clean_end("");
}

TEST_P(LateReplyTest, TimerStartedOutsideTheDataHandlerDoesNotDelayTheClose) {
  TimerGroup timers{reactor};
  const Timer unrelated = timers.after(1s, [] {});
  receive_request_and_fin([] {});
  expect_clean_end("");
}

TEST_P(LateReplyTest, CancellingTheWorkCloses) {
  receive_request_and_fin([&] { reply_after(1s); });
  EXPECT_TRUE(connection.is_open());
  timer.cancel();
  expect_clean_end("");
}

TEST_P(LateReplyTest, DestroyingTheRemoteOnAnotherThreadCloses) {
  receive_request_and_fin([&] { remote = connection.remote(); });
  EXPECT_TRUE(connection.is_open());
  std::jthread{[&] { remote = {}; }}.join();
  expect_clean_end("");
}

TEST_P(LateReplyTest, LongTimerCountsAsAReplyOnlyOnAServer) {
  receive_request_and_fin([&] { reply_after(30s); });
  if (is_server()) clock.advance(30s);
  expect_clean_end(is_server() ? "reply" : "");
}

TEST_P(LateReplyTest, OwnerDestructionWithAReplyOwedResets) {
  receive_request_and_fin([&] { reply_after(1s); });
  destroy_owner();
  EXPECT_TRUE(peer_receives("", StreamEnd::aborted));
}

TEST_P(LateReplyTest, MissingReplyResetsAtTheReplyTimeout) {
  options.reply_timeout = 20s;
  receive_request_and_fin([&] { remote = connection.remote(); });
  ASSERT_TRUE(closes_between(20s, 20s, CloseReason::reply_timeout));
  EXPECT_FALSE(close_event->clean());
  EXPECT_TRUE(peer_receives("", StreamEnd::aborted));
}

class TaskLateReplyTest : public LateReplyTest {};
TEST_ON_VARIANTS(TaskLateReplyTest, .form = Form::task);

TEST_P(TaskLateReplyTest, ReplyIsDeliveredHoweverLateItIs) {
  start({.task = [&]() -> Task<> {
    while (co_await connection.read(Framing::lines())) {
      co_await sleep(1h);
      co_await connection.write("reply");
    }
  }});
  send_from_peer("request\n");
  peer.shutdown().flush();
  poll_until_idle();
  clock.advance(1h);
  expect_clean_end("reply");
}

}  // namespace
}  // namespace tactus::test
