#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include <tactus/net/tcp_server.hpp>

#include "traffic/traffic_counters.hpp"

namespace tactus::stress {

/// A loopback server that hands the server's end of each connection to the owner of the client's end, so that one
/// object can control and check both. Reactor thread only.
class EchoServer {
 public:
  using AcceptHandler = Callback<void(Connection)>;

  EchoServer(Reactor& reactor, std::size_t memory_limit, TrafficCounters& counters);
  EchoServer(const EchoServer&) = delete;
  EchoServer& operator=(const EchoServer&) = delete;

  [[nodiscard]] std::string get_address() const { return server_.address().to_string(); }

  /// Calls `handler` with the server's end of `client`, immediately if that has been accepted already.
  void wait_for_accept(Connection client, AcceptHandler handler);

  // The connections whose buffers `check_memory` sums.
  void add_stalled_connection(Connection connection) { stalled_connections_.insert(connection); }
  void remove_stalled_connection(Connection connection) { stalled_connections_.erase(connection); }

  /// Compares the memory of the stalled connections with the limit, and with what the server reports.
  void check_memory();

 private:
  /// Whichever of the two ends was reported first.
  struct PendingPair {
    Connection server;
    AcceptHandler handler;
  };

  void on_accept(Connection connection);
  void complete_pair(std::uint16_t client_port);

  std::size_t memory_limit_;
  TrafficCounters& counters_;
  std::unordered_map<std::uint16_t, PendingPair> pending_pairs_;  // By the client's port.
  std::unordered_set<Connection> stalled_connections_;
  TcpServer server_;
};

}  // namespace tactus::stress
