#pragma once

#include <memory>
#include <optional>

#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/detail/wait_queue.hpp>

namespace tactus {

/// A `Connection` that a `TcpListener` has accepted. Destroying it, or assigning over it, flushes and closes that. If a
/// task's cancellation or an exception destroys it, the output is followed by a reset, because the stream is
/// incomplete. Move it into the task that serves it; plain handles may be copied from there.
class AcceptedConnection : public Connection {
 public:
  using is_owner = void;

  AcceptedConnection() noexcept = default;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same wait, for its owner.
  CloseWait wait_for_close() const noexcept {
    return {static_cast<const Connection&>(*this), CloseWait::Caller::owner};
  }

 private:
  friend class TcpListener;

  explicit AcceptedConnection(Connection connection);

  std::shared_ptr<void> owner_;
};

/// A server from which a task accepts connections. It takes one from the kernel's backlog only while a task is waiting
/// in `accept`. TLS handshakes run concurrently, so with TLS it takes all that arrive until one completes. The
/// connections stay under its limits, and end with it as those of a `TcpServer` do. After a move, the old object may
/// only be assigned or destroyed.
class TcpListener {
  class State;

 public:
  class [[nodiscard]] Accept : public detail::Waiter {
   public:
    using Waiter::Waiter;

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): awaitables are dispatched statically.
    bool start(Waker waker);
    std::optional<AcceptedConnection> finish();
  };

  /// Throws what `TcpServer` throws, and `std::invalid_argument` if `options.pool` is set.
  TcpListener(Reactor& reactor, const ServerOptions& options);
  TcpListener(TcpListener&& other) noexcept;
  TcpListener& operator=(TcpListener&& other) noexcept;
  ~TcpListener();

  /// Awaiting this gives the next connection, after any TLS handshake, or `std::nullopt` once the listener has been
  /// destroyed, or shut down and has no connection left to give. Cancelling the wait loses no connection.
  Accept accept() noexcept;

  // These are as in `TcpServer`. A shutdown waits for the connections; the tasks that serve them are yours to stop.

  [[nodiscard]] const Address& address() const noexcept;
  [[nodiscard]] std::uint16_t port() const noexcept { return address().port(); }
  TcpServer::Shutdown shutdown(const ShutdownOptions& options = {});
  void reload_tls();
  [[nodiscard]] ServerStats stats() const noexcept;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace tactus
