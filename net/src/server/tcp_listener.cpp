#include <deque>
#include <stdexcept>

#include <tactus/net/tcp_listener.hpp>

#include "connection/close_record.hpp"
#include "connection/connection_core.hpp"
#include "task_set.hpp"

namespace tactus {
namespace {

/// Closes a connection when it is destroyed.
class ConnectionOwner final : detail::CloseRecord {
 public:
  explicit ConnectionOwner(Connection connection) : CloseRecord{connection} {}
  ~ConnectionOwner() override {
    using detail::StreamEnd;
    if (detail::ConnectionCore* core = detail::ConnectionTable::find(get_connection())) {
      core->close(CloseReason::closed, detail::is_scope_interrupted(uncaught_exception_count_) ? StreamEnd::incomplete
                                                                                               : StreamEnd::complete);
    }
  }

 private:
  int uncaught_exception_count_ = std::uncaught_exceptions();
};

}  // namespace

AcceptedConnection::AcceptedConnection(Connection connection)
    : Connection{connection}, owner_{std::make_shared<ConnectionOwner>(connection)} {}

/// Its permits as a `WaitQueue` are the connections that no task has taken yet.
class TcpListener::State final : public detail::WaitQueue {
 public:
  State(Reactor& reactor, const ServerOptions& options)
      : server{reactor, adapt_options(options), [this](Connection connection) { add_connection(connection); }} {
    server.set_demand_check([this] { return needs_permit(); });
  }

  void shut_down(const ShutdownOptions& options) {
    server.shutdown(options, [this] { close(); });
    is_shutting_down_ = true;
    close_after_last_handshake();
  }

  std::deque<Connection> connections;
  TcpServer server;

 private:
  ServerOptions adapt_options(ServerOptions options) {
    if (options.pool != nullptr) {
      throw std::invalid_argument{"ServerOptions::pool must be null for a TcpListener; use a TcpServer with a handler"};
    }
    options.on_handshake_failure = [this, handler = std::move(options.on_handshake_failure)](const Address& peer,
                                                                                             const CloseEvent& event) {
      close_after_last_handshake();
      if (handler) handler(peer, event);
    };
    return options;
  }

  void close_after_last_handshake() noexcept {
    if (!is_shutting_down_) return;
    const ServerStats stats = server.stats();
    if (stats.accepted == opened_count_ + stats.failed_handshakes) close();
  }

  void add_connection(Connection connection) {
    detail::TaskObserver::attach(*detail::ConnectionTable::find(connection), detail::TaskObserver::Owner::server);
    connections.push_back(connection);
    ++opened_count_;
    release();
    close_after_last_handshake();
    // The task's next `accept` then lets the acceptor continue with a burst in this iteration.
    resume_granted_waiter();
  }

  std::uint64_t opened_count_ = 0;
  bool is_shutting_down_ = false;
};

bool TcpListener::Accept::start(Waker waker) {
  if (Waiter::start(waker)) return true;
  static_cast<State*>(get_queue())->server.notify_demand();
  return false;
}

std::optional<AcceptedConnection> TcpListener::Accept::finish() {
  if (!take_permit()) return std::nullopt;
  std::deque<Connection>& connections = static_cast<State*>(get_queue())->connections;
  const Connection connection = connections.front();
  connections.pop_front();
  return AcceptedConnection{connection};
}

TcpListener::TcpListener(Reactor& reactor, const ServerOptions& options)
    : state_{std::make_unique<State>(reactor, options)} {}

TcpListener::TcpListener(TcpListener&& other) noexcept = default;
TcpListener& TcpListener::operator=(TcpListener&& other) noexcept = default;
TcpListener::~TcpListener() = default;

TcpListener::Accept TcpListener::accept() noexcept { return Accept{state_.get()}; }

const Address& TcpListener::address() const noexcept { return state_->server.address(); }

TcpServer::Shutdown TcpListener::shutdown(const ShutdownOptions& options) {
  state_->shut_down(options);
  return state_->server.shutdown(options);
}

void TcpListener::reload_tls() { state_->server.reload_tls(); }

ServerStats TcpListener::stats() const noexcept { return state_->server.stats(); }

}  // namespace tactus
