#include "connection/connection_settings.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>

namespace tactus::detail {

Duration validate_timeout(Duration timeout, std::string_view name) {
  if (timeout < 0ns) {
    throw std::invalid_argument{std::format("{} must not be negative, got {} ns", name, timeout.count())};
  }
  return timeout == 0ns ? never : timeout;
}

ConnectionSettings::ConnectionSettings(Role role, const ConnectionOptions& options, Duration idle_timeout,
                                       Duration handshake_timeout)
    : role{role},
      options{options},
      idle_timeout{validate_timeout(idle_timeout, "idle_timeout")},
      handshake_timeout{validate_timeout(handshake_timeout, "handshake_timeout")} {
  if (options.high_water == 0) throw std::invalid_argument{"high_water must be at least 1, got 0"};
  if (options.max_output == 0) throw std::invalid_argument{"max_output must be at least 1, got 0"};
  ConnectionOptions& validated = this->options;
  validated.read_timeout = validate_timeout(options.read_timeout, "read_timeout");
  validated.write_timeout = validate_timeout(options.write_timeout, "write_timeout");
  validated.linger_timeout = validate_timeout(options.linger_timeout, "linger_timeout");
  validated.keepalive = validate_timeout(options.keepalive, "keepalive");
  validated.reply_timeout = validate_timeout(options.reply_timeout, "reply_timeout");
  validated.exit_timeout = validate_timeout(options.exit_timeout, "exit_timeout");
  // Lowering one limit lowers those beneath it, so that back-pressure still applies before `max_output` does.
  validated.high_water = std::min(options.high_water, (options.max_output - 1) / 2 + 1);
  validated.low_water = std::min(options.low_water, validated.high_water / 2);
}

}  // namespace tactus::detail
