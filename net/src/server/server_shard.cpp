#include "server/server_shard.hpp"

#include <utility>

#include "connection/connection_core.hpp"

namespace tactus::detail {

ServerShard::ServerShard(Reactor& reactor, const ConnectionSettings& settings,
                         std::shared_ptr<const ServerHandlers> handlers, const std::shared_ptr<MemoryBudget>& budget,
                         std::size_t index)
    : ConnectionSet{reactor, settings, budget, index},
      handlers_{std::move(handlers)},
      tasks_{get_network().loop(), handlers_->max_orphaned_tasks / budget->get_shard_count(),
             [this] { release_token_if_empty(); }},
      memory_limiter_{*this, *budget, index} {}

void ServerShard::serve_connection(IoDescriptor socket, const TlsContext* tls) {
  if (is_retired()) return remove_connection();
  try {
    add_connection(std::move(socket), tls);
  } catch (...) {
    remove_connection();
    throw;
  }
}

void ServerShard::hold_until_empty(std::shared_ptr<void> token) noexcept {
  if (!is_empty() && !is_retired()) drain_token_ = std::move(token);
}

void ServerShard::begin_shutdown(Duration idle_timeout) noexcept {
  limit_idle_time(idle_timeout);
  tasks_.request_stop();
}

void ServerShard::force_shutdown() noexcept {
  for_each_connection([](ConnectionCore& core) { core.close_now(CloseReason::server_shutdown); });
  tasks_.cancel_orphans();
}

void ServerShard::on_open(ConnectionCore& core) {
  const auto handlers = handlers_;  // The handler may destroy the server.
  if (const auto* callback = std::get_if<TcpServer::Handler>(&handlers->on_connection)) {
    return (*callback)(core.get_handle());
  }
  tasks_.start_handler({handlers, &std::get<TcpServer::TaskHandler>(handlers->on_connection)}, core.get_handle(),
                       shared_from_this());
}

void ServerShard::on_destroyed(const CloseEvent& event, const Address* handshake_peer) {
  if (handshake_peer != nullptr) failed_handshake_count_.add(1);
  remove_connection();
  if (handshake_peer == nullptr || !handlers_->on_handshake_failure) return;
  const auto handlers = handlers_;  // The handler may destroy the server.
  handlers->on_handshake_failure(*handshake_peer, event);
}

void ServerShard::on_retire() noexcept {
  tasks_.destroy_tasks();
  memory_limiter_.stop();
  handlers_.reset();
  drain_token_.reset();
}

void ServerShard::on_memory_growth() noexcept {
  if (memory_limiter_.enforce_budget()) return;
  // The memory may be held on a reactor that allocates nothing more, and so would not notice.
  const WorkScope untracked{WorkToken{}};
  for (const Sibling& sibling : siblings_) {
    const std::shared_ptr<ServerShard> shard = sibling.shard.lock();
    if (!shard || shard.get() == this || shard->is_eviction_requested_.exchange(true)) continue;
    const bool is_posted = try_post(sibling.remote, [shard] {
      shard->is_eviction_requested_ = false;
      shard->memory_limiter_.enforce_budget();
    });
    if (!is_posted) shard->is_eviction_requested_ = false;
  }
}

void ServerShard::remove_connection() noexcept {
  --connection_count_;
  release_token_if_empty();
}

void ServerShard::release_token_if_empty() noexcept {
  if (drain_token_ && is_empty()) drain_token_.reset();
}

}  // namespace tactus::detail
