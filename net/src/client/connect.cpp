#include <optional>
#include <stdexcept>

#include <tactus/net/connect.hpp>

#include "connection/close_record.hpp"
#include "connection/connection_core.hpp"
#include "task_set.hpp"

namespace tactus {
namespace {

class ConnectAttempt {
 public:
  explicit ConnectAttempt(const ClientOptions& options) noexcept : options_{options} {}

  bool start(Waker waker) {
    const auto on_connect = [waker](Connection connection) {
      detail::TaskObserver::attach(*detail::ConnectionTable::find(connection))
          .set_owning_task(detail::get_root_task(waker));
      waker.resume();
    };
    const auto on_failure = [this, waker](const std::system_error& error) {
      error_ = error;
      waker.resume();
    };
    client_ = TcpClient{waker.reactor(), options_, on_connect, on_failure};
    return false;
  }

  ClientConnection finish() {
    if (error_) throw std::system_error{*error_};
    return ClientConnection{std::move(client_)};
  }

 private:
  const ClientOptions& options_;
  TcpClient client_;
  std::optional<std::system_error> error_;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): the task may start after the caller's options are destroyed.
Task<ClientConnection> connect_once(ClientOptions options) {
  if (options.reconnect)
    throw std::invalid_argument{
        "connect makes one attempt, so ClientOptions::reconnect must be unset: use tactus::retry"};
  co_return co_await ConnectAttempt{options};
}

}  // namespace

ClientConnection::ClientConnection(TcpClient client)
    : Connection{client.connection()},
      client_{std::move(client)},
      close_record_{std::make_shared<detail::CloseRecord>(client_.connection())} {}

Task<ClientConnection> connect(const ClientOptions& options) { return connect_once(options); }

Task<ClientConnection> connect(std::string_view address) { return connect_once({.connect = std::string{address}}); }

Task<ClientConnection> connect(const Address& address) { return connect_once({.connect = address}); }

}  // namespace tactus
