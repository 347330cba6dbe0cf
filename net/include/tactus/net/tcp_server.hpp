#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <tactus/net/address.hpp>
#include <tactus/net/connection.hpp>
#include <tactus/net/connection_options.hpp>
#include <tactus/net/tls.hpp>
#include <tactus/reactor/detail/wait_queue.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus {

class ReactorPool;

/// Takes the peer's address, and the reason and error of its failed TLS handshake.
using HandshakeFailureHandler = std::function<void(const Address& peer, const CloseEvent& event)>;

struct ServerOptions {
  /// Anything that `Address::parse` reads; port 0 selects a free one. Or `fd:3`, to adopt a socket that is listening
  /// already, as systemd passes them. The server then owns that descriptor.
  std::string listen{};
  /// Close a connection when no byte has moved in either direction for this long.
  DurationOption idle_timeout = never;
  ConnectionOptions connection{};
  /// A connection beyond this many is closed as soon as it is accepted. The same goes while this many of a coroutine
  /// handler's tasks are running, since they may outlive their connections.
  std::size_t max_connections = SIZE_MAX;
  /// Serve each connection on the reactor of this pool that has the fewest. The handler then runs on all of its
  /// threads at once. Constructing and destroying the server wait for an iteration of each. If one stops, the others
  /// take the new connections.
  ReactorPool* pool = nullptr;
  /// Off by default. The handler sees a connection once its handshake is done.
  TlsServerOptions tls{.opt_in = std::nullopt};
  /// The most memory that its connections may buffer, over all of its reactors: output, unconsumed input, TLS buffers,
  /// queued remote sends and `set_external_memory`. From three quarters of it, those that hold more than 16 KiB are not
  /// read. At the limit the largest are reset, the stalled ones first, as `CloseReason::memory_limit`.
  std::size_t memory_limit = 1024 * mebibyte;
  /// Optional. It runs on the connection's reactor, so with a pool on several threads at once.
  HandshakeFailureHandler on_handshake_failure{};
  /// How many of a coroutine handler's tasks may outlive their connections, in equal shares for the reactors of a pool.
  /// Beyond that the oldest is cancelled, which is reported to the error handler at most once in 10 s.
  std::size_t max_orphaned_tasks = 10'000;
};

struct ShutdownOptions {
  /// Connections that are still open after this long are closed, and reset if their output is incomplete.
  /// Handler tasks that do not then end at once are cancelled.
  DurationOption deadline = 10s;
  /// A shorter idle timeout during the shutdown, so that quiet connections do not use up the deadline. It also lowers
  /// the linger and handshake timeouts. It does not apply to a connection that has output left or owes a reply.
  DurationOption idle_timeout = never;
};

struct ServerStats {
  std::size_t active = 0;
  std::uint64_t accepted = 0;
  std::uint64_t refused = 0;            ///< Over `max_connections`.
  std::uint64_t accept_failures = 0;    ///< Pauses for lack of descriptors or memory.
  std::uint64_t failed_handshakes = 0;  ///< These never reached the handler.
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
  std::size_t buffered_bytes = 0;     ///< What counts against `memory_limit` now.
  std::uint64_t cancelled_tasks = 0;  ///< Over `max_orphaned_tasks`, or at the deadline of a shutdown.
};

/// Accepts connections and passes each to a handler. Any callback may move or destroy it. Reactor thread only.
/// After a move, the old object may only be assigned or destroyed.
class TcpServer {
 public:
  using Handler = Callback<void(Connection)>;
  using TaskHandler = Callback<Task<>(const Connection&)>;

  /// What `shutdown` gives a task to await. It has no result.
  class Shutdown : public detail::Waiter {
   public:
    using Waiter::Waiter;

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): awaitables are dispatched statically.
    bool start(Waker waker);
    void finish() noexcept { cancel(); }
  };

  /// Listens at once. Throws `std::system_error` if it cannot, and `std::invalid_argument` for a bad address or option.
  TcpServer(Reactor& reactor, const ServerOptions& options, Handler handler);

  /// The same with a coroutine, which runs as a task for each connection. A lambda's captures outlive those tasks.
  /// Returning flushes and closes the connection. An exception flushes and resets it, and goes to the error handler.
  /// The peer's end closes nothing. A task outlives its connection's close, within `max_orphaned_tasks`, and is
  /// cancelled with the server.
  template <std::invocable<const Connection&> F>
    requires Awaitable<std::invoke_result_t<F&, const Connection&>>
  TcpServer(Reactor& reactor, const ServerOptions& options, F coroutine)
      : TcpServer{reactor, options, std::in_place, make_task_handler(std::move(coroutine))} {}

  TcpServer(TcpServer&& other) noexcept;
  TcpServer& operator=(TcpServer&& other) noexcept;

  /// Frees the port, and stops all callbacks. Its connections deliver their output and close, while the reactor runs
  /// or as it is destroyed. One that still owes its peer a reply ends in a reset.
  ~TcpServer();

  /// The address that it listens on.
  [[nodiscard]] const Address& address() const noexcept;
  [[nodiscard]] std::uint16_t port() const noexcept { return address().port(); }

  /// Stops accepting, sends each handler task a stop request, and lets connections and tasks finish until the deadline.
  /// It calls `done` when the last has ended, which a task's `shield` can delay past the deadline.
  /// A second call may bring the deadline nearer, and replaces `done`.
  void shutdown(const ShutdownOptions& options, Callback<void()> done);

  /// The same for a task. The shutdown starts within the call, and awaiting the result waits for its end, or for the
  /// server's destruction. That throws `std::logic_error` in one of the server's own handler tasks.
  Shutdown shutdown(const ShutdownOptions& options = {});

  /// Reads the TLS files again, for the connections still to come. If that throws, the old ones stay in use.
  void reload_tls();

  [[nodiscard]] ServerStats stats() const noexcept;

 private:
  friend class TcpListener;

  class State;

  template <class F>
  static TaskHandler make_task_handler(F coroutine) {
    if constexpr (std::is_same_v<std::invoke_result_t<F&, const Connection&>, Task<>>) {
      return coroutine;
    } else {
      static_assert(false, "a TcpServer's coroutine handler must return tactus::Task<>");
    }
  }

  TcpServer(Reactor& reactor, const ServerOptions& options, std::in_place_t /*tag*/, TaskHandler handler);

  /// Accepts only while `has_demand` returns true. `notify_demand` must follow each change to true.
  void set_demand_check(Callback<bool()> has_demand) noexcept;
  void notify_demand();

  std::shared_ptr<State> state_;
};

}  // namespace tactus
