#pragma once

#include <cstdint>

#include <tactus/net/tcp_client.hpp>

#include "random_generator.hpp"
#include "traffic/connection_oracle.hpp"
#include "traffic/echo_server.hpp"
#include "traffic/echo_verifier.hpp"
#include "traffic/traffic.hpp"

namespace tactus::stress {

enum class TrafficPattern : std::uint8_t {
  paced,  ///< One connection, with a message in each interval.
  churn,  ///< The same, but each connection soon ends, sometimes after a stall, and a new one replaces it.
  flood,  ///< One connection, with the next message as soon as the previous one is echoed.
};

/// How a session behaves. The delays are means.
struct SessionOptions {
  TrafficPattern pattern;
  Duration max_first_delay;
  Duration message_interval;
  Duration stall_time;
  std::uint64_t connections_per_stall;
};

/// What the sessions of one reactor share.
struct SessionContext {
  Reactor& reactor;
  Traffic& traffic;
  TimerGroup timers;
};

/// Makes one connection at a time, drives both of its ends, and verifies it when both have closed.
class EchoSession {
 public:
  EchoSession(SessionContext& context, const SessionOptions& options, EchoServer& server, RandomGenerator random);
  EchoSession(const EchoSession&) = delete;
  EchoSession& operator=(const EchoSession&) = delete;
  ~EchoSession();

  /// Shuts the connection down, and calls `Traffic::record_client_finished` once both ends have closed.
  void start_drain();

 private:
  enum class State : std::uint8_t { initial, connecting, connected, stalled, closing, disconnected };

  void take_next_action();
  void schedule_next_action(Duration mean_delay);

  void start_connect();
  void on_connected(Connection server_end);
  void on_server_input(Bytes bytes);
  void on_client_input(Bytes bytes);
  void on_closed(EndpointRecord& endpoint, const CloseEvent& event);
  void on_disconnected();

  void send_bytes(std::size_t size);
  void send_message();
  void start_stall();
  void end_connection();
  void shut_down();
  void reset_from(Connection connection, EndpointRecord& endpoint);
  void start_closing();

  SessionContext& context_;
  SessionOptions options_;
  TrafficCounters& counters_;
  EchoServer& server_;
  RandomGenerator random_;
  State state_ = State::initial;
  std::uint64_t remaining_messages_ = 0;
  EchoVerifier verifier_;
  ConnectionRecord record_;
  TcpClient client_;
  Connection server_end_;
  Timer timer_;
};

}  // namespace tactus::stress
