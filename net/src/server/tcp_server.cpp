#include <algorithm>
#include <stdexcept>
#include <vector>

#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/reactor_pool.hpp>

#include "connection/connection_core.hpp"
#include "server/acceptor.hpp"
#include "server/shard_handle.hpp"

namespace tactus {
namespace {

using detail::ConnectionSettings;
using detail::IoDescriptor;
using detail::MemoryBudget;
using detail::ServerHandlers;
using detail::ServerShard;
using detail::ShardHandle;

std::shared_ptr<MemoryBudget> make_budget(const ServerOptions& options) {
  if (options.memory_limit == 0) throw std::invalid_argument{"ServerOptions::memory_limit must be at least 1, got 0"};
  return std::make_shared<MemoryBudget>(options.memory_limit, options.pool != nullptr ? options.pool->size() : 1);
}

TlsServerOptions validate_tls(const TlsServerOptions& tls) {
  tls.opt_in.validate(tls, "ServerOptions::tls");
  return tls;
}

std::vector<ShardHandle> make_shards(Reactor& reactor, const ReactorPool* pool, const ConnectionSettings& settings,
                                     ServerHandlers handlers, const std::shared_ptr<MemoryBudget>& budget) {
  if (!std::visit([](const auto& handler) { return static_cast<bool>(handler); }, handlers.on_connection)) {
    throw std::invalid_argument{"a TcpServer's handler must not be empty or null"};
  }
  const auto shared_handlers = std::make_shared<const ServerHandlers>(std::move(handlers));
  std::vector<ShardHandle> shards;
  std::vector<ServerShard::Sibling> siblings;
  for (std::size_t index = 0; index < budget->get_shard_count(); ++index) {
    ShardHandle shard{reactor, pool != nullptr ? (*pool)[index] : reactor.remote(), settings, shared_handlers, budget,
                      index};
    if (!shard.is_alive()) continue;
    siblings.push_back(shard.get_sibling());
    shards.push_back(std::move(shard));
  }
  if (shards.empty()) throw std::logic_error{"every reactor of ServerOptions::pool has stopped"};
  for (const ShardHandle& handle : shards) {
    handle.run_task([siblings](ServerShard& shard) mutable { shard.set_siblings(std::move(siblings)); });
  }
  return shards;
}

}  // namespace

/// Accepts on the server's own reactor, and dispatches the connections to its shards. As a `WaitQueue` it has the tasks
/// that await a shutdown.
class TcpServer::State final : public std::enable_shared_from_this<State>, public detail::WaitQueue {
 public:
  State(Reactor& reactor, const ServerOptions& options, ServerHandlers handlers)
      : loop_{detail::get_loop(reactor)},
        home_{reactor.remote()},
        max_connections_{options.max_connections},
        tls_options_{validate_tls(options.tls)},
        tls_{options.tls ? detail::make_tls_context(*options.tls) : nullptr},
        settings_{ConnectionSettings::Role::server, options.connection, options.idle_timeout,
                  options.tls ? options.tls->handshake_timeout : never},
        budget_{make_budget(options)},
        shards_{make_shards(reactor, options.pool, settings_, std::move(handlers), budget_)},
        acceptor_{reactor, options.listen, settings_.options,
                  [this](IoDescriptor socket) { dispatch_connection(std::move(socket)); }},
        deadline_timer_{detail::Network::of(reactor).deadlines().at(TimePoint::max(), [this] { drain_shards(); })} {}

  ~State() override { loop_->check_thread(); }

  [[nodiscard]] detail::Acceptor& get_acceptor() noexcept { return acceptor_; }

  /// Whether `waker` belongs to a handler task on the server's own reactor.
  [[nodiscard]] bool is_handler_task(Waker waker) const noexcept {
    loop_->check_thread();
    return std::ranges::any_of(shards_, [waker](const ShardHandle& handle) {
      return handle.is_local() && handle.get_shard()->get_tasks().contains(waker);
    });
  }

  /// Without `done`, the previous one stays.
  void shut_down(const ShutdownOptions& options, std::optional<Callback<void()>> done) {
    loop_->check_thread();
    const Duration idle_timeout = detail::validate_timeout(options.idle_timeout, "ShutdownOptions::idle_timeout");
    const detail::WorkScope untracked{detail::WorkToken{}};  // A shutdown is no reply to the request that asks for it.
    acceptor_.close();
    if (options.deadline < deadline_timer_.remaining() || !deadline_timer_.pending())
      deadline_timer_.restart(options.deadline);

    if (done) on_drained_ = std::move(*done);
    reopen();
    for (const ShardHandle& handle : shards_) {
      handle.run_task([idle_timeout](ServerShard& shard) { shard.begin_shutdown(idle_timeout); });
    }
    drain_shards();
  }

  void reload_tls() {
    loop_->check_thread();
    if (!tls_options_) throw std::logic_error{"reload_tls needs a server with ServerOptions::tls"};
    tls_ = detail::make_tls_context(*tls_options_);
  }

  [[nodiscard]] ServerStats get_stats() const noexcept {
    ServerStats stats{.accepted = accepted_count_,
                      .refused = refused_count_,
                      .accept_failures = acceptor_.get_failure_count(),
                      .buffered_bytes = budget_->get_usage()};
    for (const ShardHandle& handle : shards_) {
      const ServerShard& shard = *handle.get_shard();
      if (handle.is_alive()) stats.active += shard.get_connection_count();
      stats.failed_handshakes += shard.get_failed_handshake_count();
      stats.cancelled_tasks += shard.get_tasks().get_cancelled_count();
      stats.bytes_received += shard.get_bytes_received();
      stats.bytes_sent += shard.get_bytes_sent();
    }
    return stats;
  }

 private:
  /// Reports the end of a drain when it is destroyed, on whichever thread.
  class DrainToken {
   public:
    explicit DrainToken(State& server) noexcept
        : home_{server.home_}, server_{server.weak_from_this()}, number_{++server.shutdown_count_} {}
    DrainToken(const DrainToken&) = delete;
    DrainToken& operator=(const DrainToken&) = delete;
    ~DrainToken() {
      post_to_server(home_, server_, [number = number_](State& server) {
        if (number == server.shutdown_count_) server.finish_drain();
      });
    }

   private:
    Remote home_;
    std::weak_ptr<State> server_;
    std::uint64_t number_;
  };

  /// A connection on its way to another thread. If that thread's reactor stops first, it goes back to the server.
  class Handoff {
   public:
    Handoff(State& server, IoDescriptor socket) noexcept
        : home_{server.home_}, server_{server.weak_from_this()}, tls_{server.tls_}, socket_{std::move(socket)} {}
    Handoff(Handoff&&) noexcept = default;
    ~Handoff() {
      if (!socket_) return;
      post_to_server(home_, server_, [socket = std::move(socket_)](State& server) mutable {
        --server.accepted_count_;
        server.dispatch_connection(std::move(socket));
      });
    }

    void operator()(ServerShard& shard) { shard.serve_connection(std::move(socket_), tls_.get()); }

   private:
    Remote home_;
    std::weak_ptr<State> server_;
    std::shared_ptr<const detail::TlsContext> tls_;
    IoDescriptor socket_;
  };

  /// Calls `action(State&)` on the server's reactor, if the server still exists. Any thread.
  template <class Action>
  static void post_to_server(const Remote& home, const std::weak_ptr<State>& server, Action action) noexcept {
    // If this fails, a socket closes, and a drain ends at its deadline.
    detail::try_post(home, [server, action = std::move(action)]() mutable {
      // No share is held during the call, because destroying the `TcpServer` must take effect at once.
      if (State* state = server.lock().get()) action(*state);
    });
  }

  /// Gives the connection to the shard with the fewest, taking equals in turn.
  void dispatch_connection(IoDescriptor socket) {
    std::size_t total_count = 0;
    const ShardHandle* chosen = nullptr;
    for (std::size_t step = 0; step < shards_.size(); ++step) {
      const ShardHandle& handle = shards_[(accepted_count_ + step) % shards_.size()];
      if (!handle.is_alive()) continue;
      const std::size_t count = handle.get_shard()->get_connection_count();
      total_count += std::max(count, handle.get_shard()->get_tasks().get_running_count());
      if (chosen == nullptr || count < chosen->get_shard()->get_connection_count()) chosen = &handle;
    }
    if (chosen == nullptr || total_count >= max_connections_) {
      ++refused_count_;
      return;
    }
    ++accepted_count_;
    const std::shared_ptr<ServerShard> shard = chosen->get_shard();  // The handler may destroy the server.
    shard->reserve_connection();
    if (chosen->is_local()) return shard->serve_connection(std::move(socket), tls_.get());
    try {
      chosen->run_task(Handoff{*this, std::move(socket)});
    } catch (...) {
      shard->cancel_reservation();
      throw;
    }
  }

  /// Calls `finish_drain` once each shard has been empty, or its reactor has stopped.
  void drain_shards() {
    const std::shared_ptr<void> token = std::make_shared<DrainToken>(*this);
    const std::weak_ptr<State> self = weak_from_this();
    const bool is_overdue = !deadline_timer_.pending();
    // A cancelled task's destructors may destroy the server.
    for (std::size_t index = 0; !self.expired() && index < shards_.size(); ++index) {
      shards_[index].run_task([token, is_overdue](ServerShard& shard) {
        if (is_overdue) shard.force_shutdown();
        shard.hold_until_empty(token);
      });
    }
  }

  void finish_drain() {
    // A reactor that has stopped returns its queued connections, which then go to shards that had been empty.
    const auto is_busy = [](const ShardHandle& handle) { return handle.is_alive() && !handle.get_shard()->is_empty(); };
    if (std::ranges::any_of(shards_, is_busy)) return drain_shards();
    close();
    if (on_drained_) std::exchange(on_drained_, {})();
  }

  std::shared_ptr<detail::LoopContext> loop_;
  Remote home_;
  std::size_t max_connections_;
  TlsServerOptions tls_options_;
  std::shared_ptr<const detail::TlsContext> tls_;
  ConnectionSettings settings_;
  std::shared_ptr<MemoryBudget> budget_;
  std::vector<ShardHandle> shards_;
  detail::Acceptor acceptor_;
  Timer deadline_timer_;
  Callback<void()> on_drained_;
  std::uint64_t shutdown_count_ = 0;
  std::uint64_t accepted_count_ = 0;
  std::uint64_t refused_count_ = 0;
};

TcpServer::TcpServer(Reactor& reactor, const ServerOptions& options, Handler handler)
    : state_{std::make_shared<State>(
          reactor, options,
          ServerHandlers{ServerHandlers::OnConnection{std::in_place_type<Handler>, std::move(handler)},
                         options.on_handshake_failure, options.max_orphaned_tasks})} {}

TcpServer::TcpServer(Reactor& reactor, const ServerOptions& options, std::in_place_t /*tag*/, TaskHandler handler)
    : state_{std::make_shared<State>(
          reactor, options,
          ServerHandlers{ServerHandlers::OnConnection{std::in_place_type<TaskHandler>, std::move(handler)},
                         options.on_handshake_failure, options.max_orphaned_tasks})} {}

TcpServer::TcpServer(TcpServer&& other) noexcept = default;
TcpServer& TcpServer::operator=(TcpServer&& other) noexcept = default;
TcpServer::~TcpServer() = default;

const Address& TcpServer::address() const noexcept { return state_->get_acceptor().get_address(); }

void TcpServer::shutdown(const ShutdownOptions& options, Callback<void()> done) {
  state_->shut_down(options, std::move(done));
}

TcpServer::Shutdown TcpServer::shutdown(const ShutdownOptions& options) {
  state_->shut_down(options, std::nullopt);
  return Shutdown{state_.get()};
}

bool TcpServer::Shutdown::start(Waker waker) {
  if (const auto* server = static_cast<const State*>(get_queue());
      server != nullptr && server->is_handler_task(waker)) {
    throw std::logic_error{"a handler task cannot await its own server's shutdown, which waits for that task"};
  }
  return Waiter::start(waker);
}

void TcpServer::set_demand_check(Callback<bool()> has_demand) noexcept {
  state_->get_acceptor().set_demand_check(std::move(has_demand));
}

void TcpServer::notify_demand() { state_->get_acceptor().notify_demand(); }

void TcpServer::reload_tls() { state_->reload_tls(); }

ServerStats TcpServer::stats() const noexcept { return state_->get_stats(); }

}  // namespace tactus
