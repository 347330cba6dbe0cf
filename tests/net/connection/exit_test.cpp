// Output outlives its owner and is delivered when the reactor is destroyed, or its loss is reported.

#include <memory>
#include <thread>

#include "net/variant_fixture.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class ExitTest : public VariantFixture {
 protected:
  /// Connects on a reactor with a real clock.
  void establish_on_exiting_reactor() {
    exiting_reactor_ = std::make_unique<Reactor>(ReactorOptions{.backend = GetParam().backend});
    exiting_reactor_->on_error([this](const std::exception_ptr& error) {
      exit_errors.push_back(get_thrown_message<std::system_error>([&] { std::rethrow_exception(error); }));
    });
    establish(*exiting_reactor_);
  }

  void start_final_reply(Bytes data) {
    establish_on_exiting_reactor();
    const auto send_and_end = [this, data] {
      connection.send(data);
      connection.close();
    };
    start({send_and_end, [send_and_end]() -> Task<> { co_return send_and_end(); }});
  }

  /// Destroys everything in the order of a return from `main`.
  void exit_program() {
    destroy_owner();
    exiting_reactor_.reset();
  }

  const std::string download = make_random_bytes(2 * mebibyte);
  const std::string short_reply = make_random_bytes(12'345);
  std::vector<std::string> exit_errors;

 private:
  std::unique_ptr<Reactor> exiting_reactor_;
};
TEST_ON_VARIANTS(ExitTest, .needs_real_kernel = true);

TEST_P(ExitTest, OutputIsDeliveredWhileThePeerMakesProgress) {
  start_final_reply(download);
  std::jthread reader{[&] {
    EXPECT_TRUE(wait_until([&] {
      if (peer.received.size() < download.size() / 2) peer.write("input that would make a closed socket send a reset");
      return peer.exchange(32 * kibibyte).received.size() == download.size();
    }));
    EXPECT_TRUE(wait_until([&] { return peer.get_end() != StreamEnd::open; }));
  }};
  exit_program();
  reader.join();
  EXPECT_TRUE(peer_receives(download, StreamEnd::complete));
  EXPECT_EQ(exit_errors, std::vector<std::string>{});
}

TEST_P(ExitTest, AcknowledgedOutputDoesNotWaitForThePeerToClose) {
  options.linger_timeout = 1h;
  start_final_reply(short_reply);
  exit_program();
  EXPECT_TRUE(peer_receives(short_reply, StreamEnd::complete));
  EXPECT_EQ(exit_errors, std::vector<std::string>{});
}

TEST_P(ExitTest, StalledOutputIsReportedAfterTheLingerTimeout) {
  options.linger_timeout = 20ms;
  start_final_reply(download);
  exit_program();
  EXPECT_EQ(exit_errors.size(), 1U);
  EXPECT_TRUE(poll_until([&] { return peer.get_end() == StreamEnd::aborted; }));
}

TEST_P(ExitTest, StalledOutputOfACutStreamIsReported) {
  if (!is_server()) GTEST_SKIP() << "destroying a client completes its stream";
  options.linger_timeout = 20ms;
  establish_on_exiting_reactor();
  start({[&] {
           connection.on_drained([] {});
           connection.send(download);
         },
         [&]() -> Task<> {
           co_await connection.write(download);
           co_await sleep(1h);
         }});
  exit_program();
  EXPECT_EQ(exit_errors.size(), 1U);
}

class ServerExitTest : public ReactorTest {};
TEST_ON_BOTH_BACKENDS(ServerExitTest);

TEST_P(ServerExitTest, ConnectionThatFinishesFirstDoesNotEndTheDeliveryOfOthers) {
  const std::string download = make_random_bytes(8 * mebibyte);
  auto exiting_reactor = std::make_unique<Reactor>(ReactorOptions{.backend = GetParam()});
  std::vector<Connection> connections;
  std::optional<TcpServer> server{std::in_place, *exiting_reactor, ServerOptions{.listen = "127.0.0.1:0"},
                                  [&](Connection peer) { connections.push_back(peer); }};
  const RawPeer idle_client{server->address()};
  RawPeer client{server->address()};
  while (connections.size() < 2) exiting_reactor->poll();
  connections[1].send(download);
  server.reset();
  std::jthread reader{[&] { EXPECT_TRUE(wait_until([&] { return client.has_ended() || client.was_reset(); })); }};
  exiting_reactor.reset();
  reader.join();
  EXPECT_EQ(client.received.size(), download.size());
}

TEST_P(ExitTest, ExitTimeoutBoundsTheWait) {
  options.linger_timeout = 1h;
  options.write_timeout = never;
  options.exit_timeout = 20ms;
  start_final_reply(download);
  exit_program();
  EXPECT_EQ(exit_errors.size(), 1U);
}

TEST_P(ExitTest, FailureAfterTheOwnerIsDestroyedReportsTheByteCount) {
  establish();
  drop_incoming_packets(peer.socket.fd(), true);
  start(send_and_close(short_reply));
  destroy_owner();
  poll_until_idle();
  peer.socket.reset();
  std::vector<std::string> errors;
  ASSERT_TRUE(poll_until([&] { return !(errors = take_errors()).empty(); }));
  EXPECT_TRUE(contains_text(errors[0], std::to_string(short_reply.size() + (is_tls() ? record_overhead : 0))));
}

class ClientScopeTest : public VariantFixture {};
TEST_ON_VARIANTS(ClientScopeTest, .side = Side::client, .form = Form::task);

TEST_P(ClientScopeTest, LeavingTheScopeNormallyDeliversACompleteStream) {
  const std::string upload = make_random_bytes(mebibyte);
  server.emplace(reactor, make_server_options(), [&](Connection accepted) {
    accepted.on_data([&](Bytes bytes) { input += bytes; });
    accepted.on_close([&](const CloseEvent& event) { close_event = event; });
  });
  const TaskHandle task = spawn(reactor, [&]() -> Task<> {
    const auto client = co_await connect(make_client_options(server->address()));
    client.send(upload);
  });
  EXPECT_TRUE(closes_as(CloseReason::peer_closed));
  EXPECT_TRUE(input == upload);
}

}  // namespace
}  // namespace tactus::test
