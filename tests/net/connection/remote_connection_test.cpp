// A connection that other threads use, correctly through `RemoteConnection` or incorrectly through its handle.

#include <csignal>
#include <thread>

#include "net/variant_fixture.hpp"

namespace tactus::test {
namespace {

class RemoteConnectionTest : public VariantFixture {};
TEST_ON_VARIANTS(RemoteConnectionTest, .form = Form::callback);

TEST_P(RemoteConnectionTest, SendReturnsFalseOnceTheConnectionHasClosed) {
  start(collect_input());
  const RemoteConnection remote = connection.remote();
  EXPECT_TRUE(remote.send("open"));
  ASSERT_TRUE(peer_receives("open"));
  peer.socket.reset();
  ASSERT_TRUE(closes_as(CloseReason::reset));
  std::jthread{[&] { EXPECT_FALSE(remote.send("closed") || remote.send(Payload{"closed"})); }}.join();
}

TEST_P(RemoteConnectionTest, SendsThatOutrunTheReactorAreBoundedAndLeaveNoHole) {
  options.max_output = mebibyte;
  start(collect_input());
  const std::string stream = make_random_bytes(4 * mebibyte);
  std::size_t accepted_size = 0;
  std::jthread{[&, remote = connection.remote()] {
    while (accepted_size < stream.size() && remote.send(Bytes{stream}.substr(accepted_size, 5000)))
      accepted_size += 5000;
    EXPECT_FALSE(remote.send("x")) << "this would fit, but would follow a hole";
    remote.close();
  }}.join();
  EXPECT_EQ(accepted_size, options.max_output / 5000 * 5000);
  EXPECT_TRUE(poll_until([&] { return peer.get_end() == StreamEnd::aborted; }));
  EXPECT_TRUE(stream.starts_with(peer.received));
  ASSERT_TRUE(closes_as(CloseReason::output_overflow));
  EXPECT_GE(close_event->unsent, accepted_size - peer.received.size());
}

TEST_P(RemoteConnectionTest, BoundAppliesOnlyToBytesThatAreStillQueued) {
  options.max_output = mebibyte;
  start(collect_input());
  const RemoteConnection remote = connection.remote();
  const std::string part = make_random_bytes(600 * kibibyte);
  for (int round = 0; round < 4; ++round) {
    ASSERT_TRUE(remote.send(part));
    ASSERT_TRUE(peer_receives(part));
    peer.received.clear();
  }
}

TEST_P(RemoteConnectionTest, OwnerDestructionDeliversTheSendsThatAreStillQueued) {
  start(collect_input());
  const RemoteConnection remote = connection.remote();
  std::jthread{[&] { EXPECT_TRUE(remote.send("one ") && remote.send("two") && remote.close()); }}.join();
  destroy_owner();
  EXPECT_TRUE(peer_receives("one two", StreamEnd::complete));
}

TEST_P(RemoteConnectionTest, OwnerDestructionResetsInPlaceOfAQueuedTask) {
  start(collect_input());
  const RemoteConnection remote = connection.remote();
  EXPECT_TRUE(remote.send("one ") && remote.post([](Connection target) { target.send("two "); }) &&
              remote.send("three"));
  destroy_owner();
  EXPECT_FALSE(remote.send("four"));
  EXPECT_TRUE(peer_receives("one ", StreamEnd::aborted));
}

class WrongThreadDeathTest : public VariantFixture {
 protected:
  // The default style would fork a child that cannot use its parent's io_uring.
  WrongThreadDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  /// Makes `call` on another thread while the reactor is running.
  void expect_abort(const std::function<void()>& call) {
    EXPECT_EXIT((reactor.remote().post([&] { std::jthread{call}.join(); }), reactor.poll()),
                testing::KilledBySignal(SIGABRT), "thread");
  }
};
TEST_ON_VARIANTS(WrongThreadDeathTest, .side = Side::server, .security = Security::plain, .form = Form::callback,
                 .needs_real_kernel = true);

TEST_P(WrongThreadDeathTest, ConnectionCallsAbortWithAMessage) {
  establish();
  expect_abort([&] { connection.send("x"); });
  expect_abort([&] { connection.close(); });
  expect_abort([&] { connection.pause_reading(); });
  expect_abort([&] { connection.on_data([](Bytes) {}); });
}

}  // namespace
}  // namespace tactus::test
