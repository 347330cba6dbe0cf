// A connection that has exchanged many short messages, after which each back end uses a faster receive path.

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <thread>

#include "net/server_fixture.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class MultishotReceiveTest : public ServerFixture {
 protected:
  static constexpr std::size_t read_size = 1000;

  MultishotReceiveTest() : ServerFixture{{.read_size = read_size}} {}

  void start_and_warm_up(ServerOptions options = {}) {
    start(std::move(options));
    collect_input();
    for (int message = 0; message < 100; ++message) send_to_server("hello");
    poll_until_idle();
    input.clear();
  }

  testing::AssertionResult server_receives(Bytes expected) {
    if (poll_until([&] { return input.size() >= expected.size(); }) && input == expected) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "received " << input.size() << " bytes of " << expected.size();
  }
};
TEST_ON_BOTH_BACKENDS(MultishotReceiveTest);

TEST_P(MultishotReceiveTest, MessageLongerThanOneReadIsDelivered) {
  start_and_warm_up();
  const std::string message = make_random_bytes(5 * read_size);
  ASSERT_EQ(client.send(message), message.size());
  EXPECT_TRUE(server_receives(message));
}

TEST_P(MultishotReceiveTest, FinWithTheLastMessageIsDetected) {
  start_and_warm_up();
  client.send("bye");
  client.shutdown();
  EXPECT_TRUE(closes_once(CloseReason::peer_closed));
  EXPECT_EQ(input, "bye");
}

TEST_P(MultishotReceiveTest, ResetWithTheLastMessageIsDetected) {
  start_and_warm_up();
  client.send("bye");
  client.reset();
  EXPECT_TRUE(closes_once(CloseReason::reset));
}

TEST_P(MultishotReceiveTest, BytesAfterUrgentDataAreDelivered) {
  start_and_warm_up();
  client.send("before ");
  ASSERT_EQ(::send(client.fd(), "!", 1, MSG_OOB), 1);
  client.send("after");
  EXPECT_TRUE(server_receives("before after"));
}

TEST_P(MultishotReceiveTest, BytesAfterAPassedDescriptorAreDelivered) {
  start_and_warm_up({.listen = make_unique_unix_address()});
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  std::string text = "with ";
  iovec part{text.data(), text.size()};
  msghdr message{nullptr, 0, &part, 1, control.data(), control.size(), 0};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  const int passed_fd = client.fd();
  std::memcpy(CMSG_DATA(rights), &passed_fd, sizeof passed_fd);
  ASSERT_EQ(::sendmsg(client.fd(), &message, 0), std::ssize(text));
  client.send("after");
  EXPECT_TRUE(server_receives("with after"));
}

TEST_P(MultishotReceiveTest, InputReceivedDuringAPauseIsDeliveredAfterIt) {
  start_and_warm_up();
  peer.pause_reading();
  for (const char* message : {"one ", "two ", "three"}) {
    client.send(message);
    poll_until_idle();
  }
  EXPECT_EQ(input, "");
  peer.resume_reading();
  EXPECT_TRUE(server_receives("one two three"));
}

TEST_P(MultishotReceiveTest, PausedConnectionBuffersLessThanTwoReads) {
  start_and_warm_up();
  peer.pause_reading();
  const std::string data = make_random_bytes(10 * read_size);
  for (std::size_t sent = 0; sent < data.size(); poll_until_idle())
    sent += client.send(Bytes{data}.substr(sent, read_size / 3));
  EXPECT_LT(peer.unread().size(), 2 * read_size);
  peer.resume_reading();
  EXPECT_TRUE(server_receives(data));
}

TEST_P(MultishotReceiveTest, ResetIsReportedAfterPausedInput) {
  start_and_warm_up();
  peer.pause_reading();
  client.send("bye");
  client.reset();
  poll_until_idle();
  peer.resume_reading();
  EXPECT_TRUE(closes_once(CloseReason::reset));
  EXPECT_EQ(input, "bye");
}

TEST_P(MultishotReceiveTest, AnAbortReachesThePeer) {
  start_and_warm_up();
  peer.abort();
  EXPECT_TRUE(poll_until([&] { return client.was_reset(); }));
}

TEST_P(MultishotReceiveTest, ReplyLargerThanTheSocketBufferIsDelivered) {
  start_and_warm_up();
  const std::string reply = make_random_bytes(mebibyte);
  peer.send(reply);
  EXPECT_TRUE(client_receives(reply));
}

TEST_P(MultishotReceiveTest, InputAtTheEndOfARunIsDeliveredInTheNext) {
  start_and_warm_up();
  reactor.remote().post([&] {
    client.send("late");
    reactor.stop();
  });
  reactor.run();
  EXPECT_TRUE(server_receives("late"));
}

class SleepingServerTest : public BackendTest {};
TEST_ON_BOTH_BACKENDS(SleepingServerTest);

TEST_P(SleepingServerTest, AnswersARequestInOneIteration) {
  constexpr std::uint64_t request_count = 100;
  Reactor reactor{{.backend = GetParam()}};
  const TcpServer server{reactor, {.listen = "127.0.0.1:0"}, echo};
  const Remote remote = reactor.remote();
  RawPeer client{server.address()};
  const std::jthread thread{[&] { reactor.run(); }};
  for (std::uint64_t sent = 1; sent <= request_count; ++sent) {
    client.send("x");
    EXPECT_TRUE(wait_until([&] { return client.receive().size() == sent && remote.load().awake == 0ns; }));
  }
  // The margin is for a request that arrives just before the reactor blocks.
  EXPECT_LT(remote.load().turns, request_count * 3 / 2);
  remote.stop();
}

}  // namespace
}  // namespace tactus::test
