#pragma once

#include <cstddef>
#include <memory>

#include <tactus/net/connect.hpp>
#include <tactus/reactor/synchronization.hpp>

namespace tactus {

namespace detail {
struct PoolState;
}

/// A connection that a `ConnectionPool` has lent. Unless it is recycled, it closes as a `ClientConnection` does, so a
/// request that fails, times out or is cancelled never leaves its reply for the next one.
class PooledConnection : public Connection {
 public:
  using is_owner = void;

  PooledConnection() noexcept = default;

  /// Gives the connection back for reuse, and leaves this object empty. Call it once the reply has been read.
  /// A connection that has closed, or has unread input, is not reused.
  void recycle();

 private:
  friend struct detail::PoolState;

  std::shared_ptr<detail::PoolState> pool_;
  Permit permit_;
  ClientConnection connection_;
};

/// Reuses connections to one server. An idle one is dropped when the server closes it or sends anything, or after
/// `ClientOptions::idle_timeout`. The idle ones close when the pool and all that it has lent are destroyed.
/// One reactor only.
class ConnectionPool {
 public:
  /// It connects only on demand. Throws `std::invalid_argument` for a malformed address, or if `max_connections` is
  /// zero.
  ConnectionPool(const ClientOptions& options, std::size_t max_connections);

  /// Awaiting this gives the most recently recycled connection, or else a new one, and throws what `connect` throws.
  /// While `max_connections` are in use, callers wait in order.
  Task<PooledConnection> acquire_connection() const;

 private:
  std::shared_ptr<detail::PoolState> state_;
};

}  // namespace tactus
