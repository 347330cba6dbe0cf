#pragma once

#include <cstdint>
#include <string_view>

#include <tactus/net/connection_options.hpp>

namespace tactus::detail {

/// A server's or client's validated options for each connection. Every timeout that is off is `never`.
struct ConnectionSettings {
  enum class Role : std::uint8_t { server, client };

  /// Throws `std::invalid_argument` for an option out of range.
  ConnectionSettings(Role role, const ConnectionOptions& options, Duration idle_timeout, Duration handshake_timeout);

  [[nodiscard]] bool is_client() const noexcept { return role == Role::client; }

  Role role;
  ConnectionOptions options;
  Duration idle_timeout;
  Duration handshake_timeout;
  Duration max_idle_timeout = never;  ///< During a shutdown. It also binds a connection with its own idle timeout.
};

/// Maps zero to `never`. Throws `std::invalid_argument`, naming the option, if `timeout` is negative.
Duration validate_timeout(Duration timeout, std::string_view name);

}  // namespace tactus::detail
