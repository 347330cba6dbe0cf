#include <cerrno>
#include <exception>
#include <new>
#include <stdexcept>
#include <utility>

#include <tactus/net/tcp_client.hpp>

#include "callback_slot.hpp"
#include "client/connector.hpp"
#include "connection/connection_core.hpp"
#include "errors.hpp"
#include "task_set.hpp"
#include "text.hpp"

namespace tactus {
namespace {

using detail::ConnectionSettings;
using detail::Connector;

Connector::Target make_target(const ClientOptions& options) {
  auto endpoint = detail::Endpoint::parse(options.connect);
  std::string name{detail::trim_whitespace(options.connect)};
  if (!endpoint.address || endpoint.address->family() != AF_UNIX) {
    if (endpoint.port == 0) throw std::invalid_argument{"cannot connect to \"" + name + "\": the port must not be 0"};
    if (endpoint.host.empty()) endpoint = {"localhost", endpoint.port, std::nullopt};
  }
  return {std::move(name), std::move(endpoint), detail::validate_timeout(options.connect_timeout, "connect_timeout"),
          options.resolver};
}

ConnectionOptions get_connection_options(const ClientOptions& options) {
  ConnectionOptions connection = options.connection;
  // While it waits to reply to a server that has ended its stream, a client cannot reconnect.
  if (options.reconnect)
    connection.reply_timeout = std::min<Duration>(connection.reply_timeout, detail::follow_up_window);
  return connection;
}

std::system_error make_handshake_error(const std::string& name, const CloseEvent& event) {
  const std::string call = "TLS handshake with " + name;
  if (event.error) return {event.error, call};
  if (event.reason == CloseReason::truncated)
    return detail::make_system_error(ECONNABORTED, call, "the server closed the connection");
  const bool is_timeout = event.reason == CloseReason::handshake_timeout || event.reason == CloseReason::write_timeout;
  return detail::make_system_error(is_timeout ? ETIMEDOUT : EPROTO, call, to_string(event.reason));
}

}  // namespace

/// At any time it is waiting for an attempt, making one, holding a connection, or finished.
class TcpClient::State final : public detail::ConnectionSet, private Connector::Observer {
 public:
  State(Reactor& reactor, const ClientOptions& options, ConnectHandler on_connect, FailureHandler on_failure)
      : ConnectionSet{reactor,
                      ConnectionSettings{ConnectionSettings::Role::client, get_connection_options(options),
                                         options.idle_timeout, options.tls ? options.tls->handshake_timeout : never}},
        target_{make_target(options)},
        tls_{options.tls ? detail::make_tls_context(*options.tls, target_.endpoint.host) : nullptr},
        backoff_{options.reconnect ? std::optional{Backoff{*options.reconnect}} : std::nullopt},
        on_connect_{std::move(on_connect)},
        on_failure_{std::move(on_failure)} {
    options.tls.opt_in.validate(options.tls, "ClientOptions::tls");
    if (!on_connect_) throw std::invalid_argument{"a TcpClient's on_connect handler must not be empty or null"};
    // A client that a data handler creates may fetch the reply. One token stands for all of its attempts.
    set_work_token(detail::WorkScope::make_token(detail::WorkKind::handle));
    const detail::WorkScope untracked{detail::WorkToken{}};
    attempt_timer_ = get_network().deadlines().at(reactor.now(), [this] { start_attempt(); });
  }

  /// Retires the client. If its owner is being cancelled or unwound, what it was sending is incomplete.
  void close() noexcept {
    detail::ConnectionCore* core = detail::ConnectionTable::find(connection_);
    if (core != nullptr && detail::is_scope_interrupted(uncaught_exception_count_)) {
      core->close(CloseReason::closed, detail::StreamEnd::incomplete);
    }
    retire();
  }

  [[nodiscard]] Connection get_connection() const noexcept { return connection_; }

 private:
  void start_attempt() {
    const auto keep_alive = shared_from_this();  // The resolver may destroy the client.
    Observer& observer = *this;
    connector_.emplace(get_network(), target_, get_settings().options, observer).start();
  }

  void on_connected(detail::IoDescriptor socket) override {
    const auto keep_alive = shared_from_this();
    connector_.reset();
    try {
      add_connection(std::move(socket), tls_.get());
    } catch (const std::system_error& error) {
      on_failed({error.code(), "connect to " + target_.name});
    } catch (const std::bad_alloc&) {
      on_failed(detail::make_system_error(ENOMEM, "connect to " + target_.name));
    }
  }

  void on_failed(const std::system_error& error) override {
    const auto keep_alive = shared_from_this();
    connector_.reset();
    if (!backoff_) set_work_token({});
    schedule_next_attempt();
    on_failure_ ? on_failure_(error) : get_network().loop().report(std::make_exception_ptr(error));
  }

  void on_open(detail::ConnectionCore& core) override {
    connection_ = core.get_handle();
    connected_at_ = get_network().loop().now();
    on_connect_(connection_);
  }

  void on_destroyed(const CloseEvent& event, const Address* handshake_peer) override {
    if (handshake_peer != nullptr) return on_failed(make_handshake_error(target_.name, event));
    connection_ = {};
    set_work_token({});
    if (event.reason == CloseReason::closed || event.reason == CloseReason::aborted) return;
    // A successful connect does not reset the back-off, because a server may accept and close at once.
    if (backoff_ && get_network().loop().now() - connected_at_ >= backoff_->longest()) backoff_->reset();
    schedule_next_attempt();
  }

  void on_retire() noexcept override {
    attempt_timer_ = {};
    connector_.reset();
    connection_ = {};
    on_connect_ = ConnectHandler{};
    on_failure_ = FailureHandler{};
    set_work_token({});
  }

  void schedule_next_attempt() {
    if (backoff_) attempt_timer_.restart(backoff_->next());
  }

  Connector::Target target_;
  std::shared_ptr<const detail::TlsContext> tls_;
  std::optional<Backoff> backoff_;
  detail::CallbackSlot<void(Connection)> on_connect_;
  detail::CallbackSlot<void(const std::system_error&)> on_failure_;
  int uncaught_exception_count_ = std::uncaught_exceptions();
  Timer attempt_timer_;
  std::optional<Connector> connector_;
  Connection connection_;
  TimePoint connected_at_;
};

TcpClient::TcpClient(Reactor& reactor, const ClientOptions& options, ConnectHandler on_connect,
                     FailureHandler on_failure)
    : state_{detail::ConnectionSet::create<State>(reactor, options, std::move(on_connect), std::move(on_failure))} {}

TcpClient& TcpClient::operator=(TcpClient&& other) noexcept {
  TcpClient old{std::move(other)};
  state_.swap(old.state_);
  return *this;
}

TcpClient::~TcpClient() {
  if (state_) state_->close();
}

Connection TcpClient::connection() const noexcept { return state_ ? state_->get_connection() : Connection{}; }

}  // namespace tactus
