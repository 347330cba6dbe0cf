#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>

namespace tactus {

enum class CloseReason : std::uint8_t {
  closed,             ///< This side closed it first.
  peer_closed,        ///< The peer did.
  truncated,          ///< The peer ended within a message, or ended TLS without close_notify.
  reset,              ///< The peer reset it.
  aborted,            ///< This side did.
  idle_timeout,       ///< No byte moved in either direction.
  read_timeout,       ///< No input arrived.
  write_timeout,      ///< The peer stopped acknowledging output.
  handshake_timeout,  ///< TLS was not established in time.
  input_overflow,     ///< The handler left more than `max_input` unconsumed.
  output_overflow,    ///< A send would have queued more than `max_output`.
  frame_too_large,    ///< A frame exceeded its framing's maximum.
  tls_failed,         ///< `error` has the cause.
  handler_failed,     ///< A callback threw, and the reactor's error handler has the exception.
  server_shutdown,    ///< It was still open at the deadline of a shutdown.
  failed,             ///< A system call failed, or memory was exhausted. See `error`.
  reply_timeout,      ///< The peer had ended, and a reply that it was owed did not come.
  memory_limit,       ///< The server reached its `memory_limit`, and this connection was among the largest holders.
};

/// How a connection ended.
struct CloseEvent {
  CloseReason reason = CloseReason::closed;
  std::error_code error{};
  /// Bytes that `send` accepted and that the peer's TCP did not acknowledge. Under TLS, those that had been encrypted
  /// count as ciphertext, so it is no offset to resume from.
  std::size_t unsent = 0;

  /// Whether both streams ended properly, and the peer's TCP acknowledged every byte.
  [[nodiscard]] bool clean() const noexcept { return reason <= CloseReason::peer_closed; }
};

/// A short text for a log, such as "idle timeout".
[[nodiscard]] std::string_view to_string(CloseReason reason) noexcept;

/// The same, with the error's message.
[[nodiscard]] std::string to_string(const CloseEvent& event);

}  // namespace tactus
