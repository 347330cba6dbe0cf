#pragma once

#include <cstddef>
#include <cstdint>
#include <system_error>

#include <tactus/net/close_event.hpp>

namespace tactus::detail {

enum class InputState : std::uint8_t {
  open,        ///< Input is received and delivered.
  ended,       ///< The peer's end waits behind undelivered input.
  truncated,   ///< The same, for a TLS stream that ended without close_notify.
  half_open,   ///< The end has been delivered, and the connection stays open for output.
  discarding,  ///< The connection is closing. Input is read, so that it cannot cause a reset, and dropped.
  closed,
};

enum class OutputState : std::uint8_t {
  open,
  flushing,  ///< The stream is complete: the queued output is written, and then a FIN.
  cutting,   ///< The stream is incomplete: the queued output is written and acknowledged, and then a reset.
  ended,     ///< The FIN has been written, and the acknowledgement of the last byte is outstanding.
  finished,  ///< Nothing remains but to close the socket.
  failed,    ///< The socket has reported an error. Input that TCP had received is still delivered.
  reset,     ///< Closing the socket must reset the connection.
};

/// How the peer is to see the end of a stream.
enum class StreamEnd : std::uint8_t { complete, incomplete };

/// The state of both directions of a connection, and the reason for its end. It does no I/O. The user's events are
/// valid in every state; the others assert their preconditions.
class Lifecycle {
 public:
  /// What is known about a connection when its socket reports an error.
  struct ErrorContext {
    bool has_unacknowledged_output;
    bool has_close_notify;  ///< Whether an end of input is a TLS close_notify.
  };

  [[nodiscard]] InputState get_input_state() const noexcept { return input_; }
  [[nodiscard]] OutputState get_output_state() const noexcept { return output_; }
  [[nodiscard]] CloseReason get_reason() const noexcept { return reason_; }

  [[nodiscard]] bool can_send() const noexcept { return output_ == OutputState::open; }
  [[nodiscard]] bool can_write() const noexcept { return output_ <= OutputState::cutting; }
  [[nodiscard]] bool can_deliver() const noexcept { return input_ <= InputState::half_open; }
  [[nodiscard]] bool has_failed() const noexcept { return output_ == OutputState::failed; }
  /// As `Connection::is_open`.
  [[nodiscard]] bool is_open() const noexcept { return can_deliver() && !has_failed(); }
  [[nodiscard]] bool is_closed() const noexcept {
    return input_ == InputState::closed && output_ >= OutputState::finished;
  }

  // Events from the user and from the library's limits.

  /// Ends the output stream, as complete.
  void shut_down() noexcept;
  /// Stops delivering input, and ends the output stream unless it has ended already.
  void close(CloseReason reason, StreamEnd end) noexcept;
  /// Stops delivering input, and resets the connection after its output, even if the stream had been ended.
  void cut(CloseReason reason) noexcept;
  /// Closes with a reset, and drops the queued output.
  void abort(CloseReason reason, int error = 0) noexcept;
  /// Closes without waiting for an acknowledgement or for the peer's end. All output must have been written.
  void close_now(CloseReason reason) noexcept;

  // Events from the transport.

  void on_input_end(StreamEnd end) noexcept;
  /// All input before the peer's end, or before a failure, has been delivered.
  void on_input_delivered() noexcept;
  void on_fin_sent() noexcept;
  /// The peer has acknowledged all output. In `flushing`, closing the socket will send the FIN.
  void on_output_acknowledged() noexcept;
  void on_socket_error(int error, ErrorContext context) noexcept;

  /// How the connection ended. It must be closed. `tls_error` is the TLS session's, if there is one.
  [[nodiscard]] CloseEvent get_close_event(std::size_t unacknowledged, std::error_code tls_error = {}) const noexcept;

 private:
  void stop_input() noexcept;
  void record_reason(CloseReason reason) noexcept;
  void record_failure(CloseReason reason, int error) noexcept;

  InputState input_ = InputState::open;
  OutputState output_ = OutputState::open;
  CloseReason reason_ = CloseReason::closed;
  std::uint8_t error_ = 0;  // An errno.
};

}  // namespace tactus::detail
