#pragma once

#include <memory>
#include <string>
#include <system_error>

#include <tactus/net/connection_options.hpp>
#include <tactus/reactor/reactor.hpp>

#include "settings.hpp"
#include "traffic/connection_oracle.hpp"

namespace tactus::stress {

/// One reactor's part of the connections: servers on loopback, and their clients. It starts when it is constructed.
/// Reactor thread only.
class Traffic {
 public:
  /// Fits in a listen backlog, and is far below the number of ephemeral ports for one destination.
  static constexpr std::uint64_t connections_per_server = 1024;

  /// On a slow machine a timeout would be misreported as a dropped connection.
  static constexpr ConnectionOptions options_without_timeouts{.write_timeout = never, .linger_timeout = never};

  virtual ~Traffic() = default;

  /// Closes each connection after its whole echo has arrived, and then calls `done`.
  void start_drain(Callback<void()> done);

  /// After `start_drain`: stops waiting, and counts the remaining connections as dropped.
  void abort_drain();

  [[nodiscard]] bool is_draining() const noexcept { return is_draining_; }
  [[nodiscard]] TrafficCounters& get_counters() noexcept { return counters_; }

  /// Why the last attempt to connect failed. Empty if none has.
  [[nodiscard]] const std::string& get_connect_error() const noexcept { return connect_error_; }

  /// Describes the first connection that had a violation. Empty if none has.
  [[nodiscard]] const std::string& get_first_violation() const noexcept { return first_violation_; }

  // For the clients.
  void record_connection(const ConnectionRecord& record);
  void record_connect_error(const std::system_error& error);
  void record_client_finished();

 protected:
  explicit Traffic(std::size_t client_count) : unfinished_count_{client_count} {}

  /// Each client must then call `record_client_finished` once, immediately or later.
  virtual void drain_clients() = 0;

  /// Resets and destroys the clients, without running their callbacks.
  virtual void destroy_clients() noexcept = 0;

 private:
  TrafficCounters counters_;
  std::string connect_error_;
  std::string first_violation_;
  std::size_t unfinished_count_;
  bool is_draining_ = false;
  Callback<void()> done_;
};

/// TCP connections to echo servers, whose behaviour depends on the scenario.
[[nodiscard]] std::unique_ptr<Traffic> make_echo_traffic(Reactor& reactor, const Settings& settings,
                                                         std::uint64_t thread_index);

/// TLS clients that each repeat a full handshake and one request. Throws `std::runtime_error` in a build without TLS.
[[nodiscard]] std::unique_ptr<Traffic> make_handshake_storm(Reactor& reactor, const Settings& settings,
                                                            std::uint64_t thread_index);

}  // namespace tactus::stress
