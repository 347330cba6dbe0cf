#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include <tactus/net/tcp_server.hpp>

#include "connection/connection_set.hpp"
#include "server/handler_tasks.hpp"
#include "server/memory_limiter.hpp"

namespace tactus::detail {

/// The user's callbacks, and their limit, which a server's shards share.
struct ServerHandlers {
  using OnConnection = std::variant<TcpServer::Handler, TcpServer::TaskHandler>;

  OnConnection on_connection;
  HandshakeFailureHandler on_handshake_failure;
  std::size_t max_orphaned_tasks;
};

/// A server's connections on one reactor, which may be another thread's.
class ServerShard final : public ConnectionSet {
 public:
  /// Another shard of the same server.
  struct Sibling {
    Remote remote;
    std::weak_ptr<ServerShard> shard;
  };

  ServerShard(Reactor& reactor, const ConnectionSettings& settings, std::shared_ptr<const ServerHandlers> handlers,
              const std::shared_ptr<MemoryBudget>& budget, std::size_t index);

  // For the thread that accepts.

  /// Counts a connection that is on its way to `serve_connection`, so that a burst is spread before any of it arrives.
  void reserve_connection() noexcept { ++connection_count_; }
  void cancel_reservation() noexcept { --connection_count_; }

  [[nodiscard]] std::size_t get_connection_count() const noexcept { return connection_count_; }
  [[nodiscard]] const HandlerTasks& get_tasks() const noexcept { return tasks_; }
  [[nodiscard]] bool is_empty() const noexcept { return connection_count_ == 0 && tasks_.get_running_count() == 0; }
  [[nodiscard]] std::uint64_t get_failed_handshake_count() const noexcept { return failed_handshake_count_.get(); }

  // For its own thread.

  void set_siblings(std::vector<Sibling> siblings) noexcept { siblings_ = std::move(siblings); }

  /// Takes over a reservation.
  void serve_connection(IoDescriptor socket, const TlsContext* tls);

  void begin_shutdown(Duration idle_timeout) noexcept;

  /// The deadline of the shutdown has passed.
  void force_shutdown() noexcept;

  /// Holds `token`, in place of any earlier one, until no connection or task is left, or the shard is retired.
  void hold_until_empty(std::shared_ptr<void> token) noexcept;

 private:
  void on_open(ConnectionCore& core) override;
  void on_destroyed(const CloseEvent& event, const Address* handshake_peer) override;
  void on_retire() noexcept override;
  void on_memory_growth() noexcept override;
  void on_heavy_connection(ConnectionCore& core) override { memory_limiter_.admit_heavy_connection(core); }
  void remove_connection() noexcept;
  void release_token_if_empty() noexcept;

  std::shared_ptr<const ServerHandlers> handlers_;
  HandlerTasks tasks_;
  MemoryLimiter memory_limiter_;
  std::vector<Sibling> siblings_;
  std::shared_ptr<void> drain_token_;
  std::atomic<std::size_t> connection_count_{0};
  std::atomic<bool> is_eviction_requested_{false};
  SingleWriterCounter failed_handshake_count_;
};

}  // namespace tactus::detail
