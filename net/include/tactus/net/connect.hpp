#pragma once

#include <memory>
#include <string_view>

#include <tactus/net/tcp_client.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus {

/// A `Connection` that owns its connection. Destroying it, or assigning over it, flushes and closes that. If a task's
/// cancellation or an exception destroys it, the output is followed by a reset, because the stream is incomplete.
/// Keep it in an `auto` variable; plain handles may be copied from there.
class ClientConnection : public Connection {
 public:
  using is_owner = void;

  ClientConnection() noexcept = default;
  explicit ClientConnection(TcpClient client);

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same wait, for its owner.
  CloseWait wait_for_close() const noexcept {
    return {static_cast<const Connection&>(*this), CloseWait::Caller::owner};
  }

 private:
  TcpClient client_;
  std::shared_ptr<void> close_record_;
};

/// Makes one attempt to connect, as a `TcpClient` does, with any TLS handshake. Awaiting it throws what that would
/// throw or report, and `std::invalid_argument` if `reconnect` is set: a task uses `retry`.
Task<ClientConnection> connect(const ClientOptions& options);

/// The same with the default options.
Task<ClientConnection> connect(std::string_view address);
Task<ClientConnection> connect(const Address& address);

}  // namespace tactus
