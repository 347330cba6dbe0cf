#pragma once

#include <cstddef>

#include <tactus/net/bytes.hpp>
#include <tactus/net/close_event.hpp>

#include "connection/timeout_tracker.hpp"

namespace tactus::detail {

class ConnectionCore;

/// The one consumer of a connection: the user's callbacks, a task that reads, or a relay.
class ConnectionObserver {
 public:
  /// Returns how many bytes it consumed. An exception closes the connection.
  virtual std::size_t on_input(ConnectionCore& core, Bytes bytes) = 0;

  /// The peer has ended its stream properly, and all of its input has been offered. An exception closes the connection.
  virtual void on_input_end(ConnectionCore& /*core*/) {}

  /// Called in each update after the peer's end, proper or not. It closes the connection, or says what that waits for.
  virtual WaitKind on_half_open(ConnectionCore& core) noexcept = 0;

  /// A write has left no more than `low_water` queued. An exception closes the connection.
  virtual void on_drained(ConnectionCore& core) = 0;

  /// Called in each update while the socket takes no more output.
  virtual void on_output_blocked(ConnectionCore& /*core*/) {}

  /// No more output will be accepted.
  virtual void on_output_stopped(ConnectionCore& /*core*/) noexcept {}

  /// No more input will be delivered to this observer.
  virtual void on_input_stopped(ConnectionCore& /*core*/) noexcept {}

  /// Whether the output stream is complete if the library ends it now, for `reason`.
  [[nodiscard]] virtual bool is_output_complete(const ConnectionCore& core, CloseReason reason) const noexcept = 0;

  /// Whether a reply is being produced, so that silence is not idleness. An update follows when that ends.
  [[nodiscard]] virtual bool is_busy(const ConnectionCore& /*core*/) const noexcept { return false; }

  /// Whether it bounds incomplete input itself, in place of `max_input`.
  [[nodiscard]] virtual bool has_own_input_limit() const noexcept { return false; }

 protected:
  ~ConnectionObserver() = default;
};

}  // namespace tactus::detail
