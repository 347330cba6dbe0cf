#include "traffic/echo_server.hpp"

#include "traffic/connection_oracle.hpp"
#include "traffic/traffic.hpp"

namespace tactus::stress {
namespace {

// Small, so that a stalled client soon fills the kernel's buffer and makes the server queue its output.
constexpr int send_buffer_size = 32 * kibibyte;

}  // namespace

EchoServer::EchoServer(Reactor& reactor, std::size_t memory_limit, TrafficCounters& counters)
    : memory_limit_{memory_limit},
      counters_{counters},
      server_{reactor,
              {.listen = "127.0.0.1:0", .connection = Traffic::options_without_timeouts, .memory_limit = memory_limit},
              [this](Connection connection) { on_accept(connection); }} {}

void EchoServer::wait_for_accept(Connection client, AcceptHandler handler) {
  const std::uint16_t port = client.local_address().port();
  pending_pairs_[port].handler = std::move(handler);
  complete_pair(port);
}

void EchoServer::on_accept(Connection connection) {
  connection.set_option(SOL_SOCKET, SO_SNDBUF, send_buffer_size);
  const std::uint16_t port = connection.peer_address().port();
  pending_pairs_[port].server = connection;
  complete_pair(port);
}

void EchoServer::complete_pair(std::uint16_t client_port) {
  const auto entry = pending_pairs_.find(client_port);
  if (!entry->second.handler || entry->second.server == Connection{}) return;
  const auto node = pending_pairs_.extract(entry);
  node.mapped().handler(node.mapped().server);
}

void EchoServer::check_memory() {
  if (memory_limit_ > soak_memory_limit) return;  // The load cannot approach the default limit.
  std::size_t held_bytes = 0;
  for (const Connection connection : stalled_connections_) {
    if (connection.is_open()) held_bytes += connection.queued() + connection.unread().size();
  }
  verify_memory({.limit = memory_limit_, .held_bytes = held_bytes, .reported_bytes = server_.stats().buffered_bytes},
                counters_);
}

}  // namespace tactus::stress
