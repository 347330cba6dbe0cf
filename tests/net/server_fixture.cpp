#include "server_fixture.hpp"

#include <algorithm>
#include <stdexcept>

namespace tactus::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

AssertionResult has_single_close(const std::vector<CloseEvent>& closes, CloseReason reason) {
  if (closes.size() == 1 && closes[0].reason == reason) return AssertionSuccess();
  AssertionResult failure = AssertionFailure() << closes.size() << " close events";
  for (const CloseEvent& event : closes) failure << ", " << to_string(event);
  return failure;
}

}  // namespace

ReactorOptions add_clock(ReactorOptions options, ManualClock& clock) {
  options.clock = &clock;
  return options;
}

void echo(Connection peer) {
  peer.on_data([peer](Bytes bytes) { peer.send(bytes); });
}

AssertionResult contains_text(const std::string& text, std::string_view substring) {
  if (text.find(substring) != std::string::npos) return AssertionSuccess();
  return AssertionFailure() << '"' << text << "\" does not contain \"" << substring << '"';
}

ServerFixture::ServerFixture(ReactorOptions options) : ReactorTest{add_clock(options, clock)} {}

void ServerFixture::listen(ServerOptions options, Setup setup) {
  if (options.listen.empty()) options.listen = "127.0.0.1:0";
  server.emplace(reactor, options, [this, setup = std::move(setup)](Connection accepted) {
    peer = accepted;
    peer.on_close([this](const CloseEvent& event) { closes.push_back(event); });
    if (setup) setup(accepted);
  });
}

RawPeer ServerFixture::connect(int buffer_size) {
  const Connection previous_peer = peer;
  RawPeer connected{server->address(), buffer_size};
  if (!poll_until([&] { return peer != previous_peer; })) throw std::runtime_error{"the server did not accept"};
  return connected;
}

void ServerFixture::start(ServerOptions options, Setup setup) {
  listen(std::move(options), std::move(setup));
  client = connect(small_buffer);
  peer.set_option(SOL_SOCKET, SO_SNDBUF, small_buffer);
  peer.set_option(SOL_SOCKET, SO_RCVBUF, small_buffer);
  reactor.poll();
}

void ServerFixture::collect_input() {
  peer.on_data([this](Bytes bytes) { input += bytes; });
}

void ServerFixture::send_to_server(Bytes bytes) {
  const std::uint64_t expected_total = server->stats().bytes_received + bytes.size();
  ASSERT_TRUE(poll_until([&] {
    bytes.remove_prefix(client.send(bytes));
    return !server || server->stats().bytes_received == expected_total;
  }));
}

AssertionResult ServerFixture::client_receives(Bytes expected) {
  const bool arrived = poll_until([&] { return client.receive().size() >= expected.size() || client.was_reset(); });
  if (arrived && client.received == expected) return AssertionSuccess();
  return AssertionFailure() << "received " << client.received.size() << " bytes of " << expected.size()
                            << ", beginning " << testing::PrintToString(client.received.substr(0, 60));
}

std::size_t ServerFixture::send_until_blocked(Bytes data) {
  std::size_t sent = 0;
  while (sent < data.size()) {
    std::size_t count = client.send(data.substr(sent));
    if (count == 0) {
      poll_until_idle();
      count = client.send(data.substr(sent));
    }
    if (count == 0) break;
    sent += count;
  }
  return sent;
}

AssertionResult ServerFixture::all_receive_echo(std::vector<RawPeer>& clients, Bytes data) {
  std::vector<std::size_t> sent(clients.size());
  const bool finished = poll_until([&] {
    bool all_finished = true;
    for (std::size_t i = 0; i < clients.size(); ++i) {
      if (clients[i].received.size() >= data.size()) continue;
      if (sent[i] < data.size()) sent[i] += clients[i].send(data.substr(sent[i]));
      clients[i].receive();
      all_finished = false;
    }
    return all_finished;
  });
  const auto mismatch_count = std::count_if(clients.begin(), clients.end(), [&](RawPeer& echo_client) {
    return std::exchange(echo_client.received, {}) != data;
  });
  return finished && mismatch_count == 0 ? AssertionSuccess()
                                         : AssertionFailure() << mismatch_count << " clients received other data";
}

AssertionResult ServerFixture::closes_once(CloseReason reason) {
  if (poll_until([&] { return !closes.empty(); })) poll_until_idle();
  return has_single_close(closes, reason);
}

AssertionResult ServerFixture::closes_after(Duration delay, CloseReason reason) {
  poll_until_idle();
  clock.advance(delay - 1ns);
  poll_until_idle();
  if (!closes.empty()) return AssertionFailure() << "the connection closed early: " << to_string(closes[0]);
  clock.advance(1ns);
  poll_until_idle();
  return has_single_close(closes, reason);
}

}  // namespace tactus::test
