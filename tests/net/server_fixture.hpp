#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <tactus/net/tcp_server.hpp>

#include "support/raw_peer.hpp"
#include "support/reactor_test.hpp"

namespace tactus {

inline void PrintTo(CloseReason reason, std::ostream* out) { *out << to_string(reason); }  // NOLINT(*-naming)

namespace test {

/// Returns `options` with `clock` as the time source.
ReactorOptions add_clock(ReactorOptions options, ManualClock& clock);

/// A connection handler that echoes its input.
void echo(Connection peer);

/// Returns the message of the `Error` that `action` throws.
template <class Error, class Action>
std::string get_thrown_message(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

testing::AssertionResult contains_text(const std::string& text, std::string_view substring);

/// A server on a manual clock, with both ends of its latest connection and a record of every close event.
class ServerFixture : protected ManualClockOwner, public ReactorTest {
 protected:
  using Setup = std::function<void(Connection)>;

  /// Small enough to fill quickly, and large enough that TCP does not wait on its own timers.
  static constexpr int small_buffer = 64 * kibibyte;

  explicit ServerFixture(ReactorOptions options = {});

  /// Listens, on IPv4 loopback unless `options.listen` is set. `setup` is called for each connection.
  void listen(ServerOptions options = {}, Setup setup = {});

  /// Connects, and waits until the server has accepted the connection as `peer`.
  RawPeer connect(int buffer_size = 0);

  /// Listens, and connects `client`. Both ends have small buffers.
  void start(ServerOptions options = {}, Setup setup = {});

  /// Appends what `peer` receives to `input`.
  void collect_input();

  /// Sends from `client`, and waits until the server has read it.
  void send_to_server(Bytes bytes);

  /// Waits until `client` has received `expected.size()` bytes, and compares them.
  testing::AssertionResult client_receives(Bytes expected);

  /// Sends `data` from `client` until it is sent or the server stops reading. Returns the number of bytes sent.
  std::size_t send_until_blocked(Bytes data);

  /// Sends `data` from each of `clients` concurrently, and checks that each receives the echo.
  testing::AssertionResult all_receive_echo(std::vector<RawPeer>& clients, Bytes data);

  /// Waits for a close event, and checks that it is the only one.
  testing::AssertionResult closes_once(CloseReason reason);

  /// Checks that the only close event occurs exactly `delay` from now.
  testing::AssertionResult closes_after(Duration delay, CloseReason reason);

  std::vector<CloseEvent> closes;
  std::string input;
  Connection peer;
  RawPeer client;
  std::optional<TcpServer> server;
};

}  // namespace test
}  // namespace tactus
