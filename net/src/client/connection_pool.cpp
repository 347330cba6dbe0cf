#include <stdexcept>
#include <utility>
#include <vector>

#include <tactus/net/connection_pool.hpp>

#include "address/endpoint.hpp"
#include "connection/connection_core.hpp"

namespace tactus {

struct detail::PoolState {
  PoolState(ClientOptions client_options, std::size_t max_connections)
      : options{std::move(client_options)}, permits{max_connections} {}

  static Task<PooledConnection> acquire_connection(std::shared_ptr<PoolState> pool) {
    PooledConnection lease;
    lease.pool_ = pool;
    lease.permit_ = co_await pool->permits.acquire();
    // The task that recycled a connection may still be inside the delivery of its reply, with input left over.
    if (!pool->idle_connections.empty() && pool->has_delivery_in_progress()) co_await yield();
    lease.connection_ = pool->take_idle_connection();
    if (!lease.connection_.is_open()) lease.connection_ = co_await connect(pool->options);
    static_cast<Connection&>(lease) = static_cast<const Connection&>(lease.connection_);
    co_return lease;
  }

  [[nodiscard]] bool has_delivery_in_progress() const noexcept {
    const ConnectionCore* core = ConnectionTable::find(static_cast<const Connection&>(idle_connections.back()));
    return core != nullptr && core->is_in_request();
  }

  ClientConnection take_idle_connection() {
    for (; !idle_connections.empty(); idle_connections.pop_back()) {
      ConnectionCore* core = ConnectionTable::find(static_cast<const Connection&>(idle_connections.back()));
      if (core == nullptr || !core->get_lifecycle().is_open() ||
          core->get_lifecycle().get_input_state() != InputState::open || !core->get_unread_input().empty()) {
        continue;
      }
      TaskObserver::attach(*core);
      ClientConnection connection = std::move(idle_connections.back());
      idle_connections.pop_back();
      return connection;
    }
    return {};
  }

  const ClientOptions options;
  Semaphore permits;
  std::vector<ClientConnection> idle_connections;
};

void PooledConnection::recycle() {
  if (!pool_) return;
  PooledConnection lease = std::exchange(*this, {});
  const Connection connection = static_cast<const Connection&>(lease);
  const detail::ConnectionCore* core = detail::ConnectionTable::find(connection);
  if (core == nullptr || !core->get_lifecycle().can_send()) return;
  // With a data handler, the server's FIN closes the connection. The handler also gets any input that is left over.
  connection.on_data([connection](Bytes /*unrequested*/) { connection.abort(); });
  lease.pool_->idle_connections.push_back(std::move(lease.connection_));
}

ConnectionPool::ConnectionPool(const ClientOptions& options, std::size_t max_connections)
    : state_{std::make_shared<detail::PoolState>(options, max_connections)} {
  if (max_connections == 0) throw std::invalid_argument{"a ConnectionPool's max_connections must be at least 1, got 0"};
  static_cast<void>(detail::Endpoint::parse(options.connect));
}

Task<PooledConnection> ConnectionPool::acquire_connection() const {
  return detail::PoolState::acquire_connection(state_);
}

}  // namespace tactus
