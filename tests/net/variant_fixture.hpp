#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tactus/net/connect.hpp>
#include <tactus/net/tcp_server.hpp>
#include <tactus/timers/sleep.hpp>

#include "net/server_fixture.hpp"
#include "net/stream_peer.hpp"

namespace tactus::test {

enum class Side : std::uint8_t { server, client };
enum class Security : std::uint8_t { plain, tls };
enum class Form : std::uint8_t { callback, task };

/// One way of using a connection.
struct Variant {
  Backend backend;
  Side side;
  Security security;
  Form form;
};

/// Prints a test name suffix, such as "epoll_server_tls_task".
void PrintTo(const Variant& variant, std::ostream* out);  // NOLINT(*-naming)

/// An empty field selects every value.
struct VariantFilter {
  std::optional<Side> side{};
  std::optional<Security> security{};
  std::optional<Form> form{};
  bool needs_real_kernel = false;  ///< For tests with other reactors or threads, or in real time.
};

/// Returns the variants that match `filter`. A build without TLS has no TLS variants.
std::vector<Variant> select_variants(const VariantFilter& filter);

/// A tactus connection of the variant under test, on a manual clock, with a `StreamPeer` at its other end.
class VariantFixture : public testing::TestWithParam<Variant>, protected ManualClockOwner, protected PolledReactor {
 protected:
  /// One behaviour in both forms. When the task returns, the connection is closed.
  struct Program {
    std::function<void()> callback{};
    std::function<Task<>()> task{};
  };

  /// The size of SO_SNDBUF and SO_RCVBUF at both ends.
  static constexpr int socket_buffer_size = 64 * kibibyte;

  /// What TLS 1.3 adds to the content of a record.
  static constexpr std::size_t record_overhead = 22;

  explicit VariantFixture(ReactorOptions reactor_options = {});
  ~VariantFixture() override;
  void SetUp() override { skip_if_unavailable(GetParam().backend); }

  static bool is_server() { return GetParam().side == Side::server; }
  static bool is_tls() { return GetParam().security == Security::tls; }
  static bool is_task() { return GetParam().form == Form::task; }

  /// These apply `options`, `idle_timeout` and the variant's security.
  [[nodiscard]] ServerOptions make_server_options() const;
  [[nodiscard]] ClientOptions make_client_options(const Address& address) const;

  static void limit_socket_buffers(Connection target);

  /// Connects a peer to `address`. Its TLS handshake, if any, has not started.
  static StreamPeer make_peer(const Address& address);

  /// Connects a peer to `address`, and completes its side of any handshake.
  StreamPeer connect_peer(const Address& address);

  /// Connects `connection` and `peer`. No handler is set, and no task has used the connection.
  void establish() { establish(reactor); }
  void establish(Reactor& host);

  /// Starts the form of `program` that the variant selects, and polls. It calls `establish` if the test has not.
  void start(Program program);

  /// Appends all input to `input`, until the stream ends.
  Program collect_input();

  /// Sends `data` and closes.
  Program send_and_close(Bytes data);

  /// Destroys the server or the client, or cancels the task that owns the client's connection.
  void destroy_owner();

  /// Destroys both ends and clears what was recorded, so that `establish` can be called again.
  void disconnect();

  /// Sends `bytes` from `peer`, and waits until the local TCP has acknowledged them. It does not poll.
  void send_from_peer(Bytes bytes);

  /// Waits until `peer` has received exactly `expected`, and then `expected_end`.
  testing::AssertionResult peer_receives(Bytes expected, StreamEnd expected_end = StreamEnd::open);

  /// Waits for the close event, and compares its reason.
  testing::AssertionResult closes_as(CloseReason expected);

  /// Checks `CloseEvent::unsent`, which under TLS includes the overhead of `record_count` records.
  [[nodiscard]] testing::AssertionResult reports_unsent(std::size_t expected, std::size_t record_count = 1) const;

  /// Checks that the close event occurs no earlier than `min_delay` from now, and no later than `max_delay`.
  testing::AssertionResult closes_between(Duration min_delay, Duration max_delay, CloseReason expected);

  ConnectionOptions options;
  Duration idle_timeout = never;
  std::string input;
  std::optional<CloseEvent> close_event;
  Connection connection;
  StreamPeer peer;

 private:
  void adopt(Connection established);
  Task<> run_program();
  Task<> run_client(ClientOptions client_options);
  void connect_client(Reactor& host);

  Reactor* host_ = nullptr;
  Program program_;
  TcpClient client_;
  TaskHandle client_task_;

 protected:
  std::optional<TcpServer> server;
};

}  // namespace tactus::test

/// Instantiates `Suite` for each variant that matches the fields of a `VariantFilter`.
#define TEST_ON_VARIANTS(Suite, ...)                                                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(tactus::test::select_variants({__VA_ARGS__})), \
                           testing::PrintToStringParamName())
