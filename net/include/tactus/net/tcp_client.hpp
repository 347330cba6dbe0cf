#pragma once

#include <memory>
#include <optional>
#include <string>
#include <system_error>

#include <tactus/net/backoff.hpp>
#include <tactus/net/connection.hpp>
#include <tactus/net/connection_options.hpp>
#include <tactus/net/opt_in.hpp>
#include <tactus/net/resolver.hpp>
#include <tactus/net/tls.hpp>
#include <tactus/reactor/reactor.hpp>

namespace tactus {

struct ClientOptions {
  /// `HOST:PORT`, where the host is a name or an IP address, or `unix:PATH`. Without a host it means localhost.
  std::string connect{};
  /// How long an attempt may take, for the name lookup and all of the addresses together. A TLS handshake has its own.
  /// If a stall of the reactor delays a result past it, the remaining addresses get a new timeout.
  DurationOption connect_timeout = 10s;
  /// Close the connection when no byte has moved in either direction for this long.
  DurationOption idle_timeout = never;
  ConnectionOptions connection{};
  /// With `BackoffOptions{}` or others here, a failed attempt or a lost connection is followed by another attempt,
  /// unless the program ended the connection first, so that it closed as `closed` or `aborted`. A close that fails
  /// counts as a loss. The delays start again only after a connection that lasted as long as the longest of them.
  OptIn<BackoffOptions> reconnect = std::nullopt;
  /// Asked at each attempt, if the host is a name. By default, the reactor's own `threaded_resolver`.
  Resolver resolver{};
  /// Off by default. With `{}` or other options here, the program sees the connection once its handshake is done.
  TlsClientOptions tls{.opt_in = std::nullopt};
};

/// Makes a connection and owns it. A name's addresses are tried in order with the families alternating, each as soon
/// as the one before has failed or has taken 250 ms (less if the deadline is near), and the first to connect wins.
///
/// Without TLS it is cheap enough to make one for each accepted connection. Any callback may move or destroy it.
/// Reactor thread only.
class TcpClient {
 public:
  using ConnectHandler = Callback<void(Connection)>;
  /// The error's text names the address and the cause. Its code is an errno, such as `std::errc::timed_out`, or one
  /// from the resolver or from TLS.
  using FailureHandler = Callback<void(const std::system_error&)>;

  /// Connects to nothing, as does one that has been moved from.
  TcpClient() noexcept = default;

  /// Starts in the next iteration. Each attempt ends in one call, of `on_connect` or of `on_failure`; without the
  /// latter, the error goes to the reactor's error handler. The end of a connection is no failure: its `on_close`
  /// reports that. Throws `std::invalid_argument` for a bad address or option, and `std::system_error` for a bad TLS
  /// file.
  TcpClient(Reactor& reactor, const ClientOptions& options, ConnectHandler on_connect, FailureHandler on_failure = {});

  TcpClient(TcpClient&& other) noexcept = default;
  TcpClient& operator=(TcpClient&& other) noexcept;

  /// Stops all attempts and callbacks. Its connection delivers its output and closes, while the reactor runs or as that
  /// is destroyed. During a task's cancellation or an exception it ends in a reset, since its stream is incomplete.
  ~TcpClient();

  /// Empty while it has none.
  [[nodiscard]] Connection connection() const noexcept;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace tactus
