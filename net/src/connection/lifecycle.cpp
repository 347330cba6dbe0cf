#include "connection/lifecycle.hpp"

#include <cassert>
#include <cerrno>

namespace tactus::detail {
namespace {

bool is_clean(CloseReason reason) noexcept { return CloseEvent{reason}.clean(); }
/// `aborted` on a connection that has not closed yet only says that its stream is being cut.
bool is_provisional(CloseReason reason) noexcept { return is_clean(reason) || reason == CloseReason::aborted; }
bool is_reset_error(int error) noexcept { return error == ECONNRESET || error == EPIPE || error == ENOTCONN; }

}  // namespace

void Lifecycle::shut_down() noexcept {
  if (output_ == OutputState::open) output_ = OutputState::flushing;
}

void Lifecycle::close(CloseReason reason, StreamEnd end) noexcept {
  if (is_closed()) return;
  record_reason(reason);
  if (output_ == OutputState::open) output_ = end == StreamEnd::complete ? OutputState::flushing : OutputState::cutting;
  stop_input();
}

void Lifecycle::cut(CloseReason reason) noexcept {
  assert(!is_clean(reason));
  if (is_closed()) return;
  record_reason(reason);
  if (!has_failed()) output_ = OutputState::cutting;
  stop_input();
}

void Lifecycle::abort(CloseReason reason, int error) noexcept {
  assert(!is_clean(reason));
  if (is_closed()) return;
  if (!has_failed()) {
    record_failure(reason, error);
    output_ = OutputState::reset;
  }
  input_ = InputState::closed;
}

void Lifecycle::close_now(CloseReason reason) noexcept {
  if (is_closed()) return;
  record_reason(reason);
  if (!has_failed()) output_ = output_ == OutputState::cutting ? OutputState::reset : OutputState::finished;
  input_ = InputState::closed;
}

void Lifecycle::on_input_end(StreamEnd end) noexcept {
  if (input_ == InputState::discarding) input_ = InputState::closed;
  if (input_ == InputState::open) input_ = end == StreamEnd::complete ? InputState::ended : InputState::truncated;
}

void Lifecycle::on_input_delivered() noexcept {
  if (has_failed()) {
    input_ = InputState::closed;
    return;
  }
  assert(input_ == InputState::ended || input_ == InputState::truncated);
  if (can_send()) reason_ = CloseReason::peer_closed;
  if (input_ == InputState::truncated) reason_ = CloseReason::truncated;
  input_ = InputState::half_open;
}

void Lifecycle::on_fin_sent() noexcept {
  assert(output_ == OutputState::flushing);
  output_ = OutputState::ended;
}

void Lifecycle::on_output_acknowledged() noexcept {
  if (output_ == OutputState::cutting) {
    output_ = OutputState::reset;
    input_ = InputState::closed;
    return;
  }
  assert(output_ == OutputState::ended || (output_ == OutputState::flushing && input_ == InputState::closed));
  output_ = OutputState::finished;
}

void Lifecycle::on_socket_error(int error, ErrorContext context) noexcept {
  if (is_closed() || has_failed()) return;
  // A peer may close its socket right after its close_notify (RFC 8446, section 6.1), and then resets whatever TLS
  // message it has not read. Nor does a reset matter once both sides have ended. In both cases nothing is lost.
  const bool has_input_ended = input_ == InputState::ended || input_ == InputState::half_open;
  const bool is_peer_done =
      input_ == InputState::closed || (has_input_ended && (context.has_close_notify || !can_send()));
  if (is_reset_error(error) && is_peer_done && !context.has_unacknowledged_output && is_clean(reason_)) {
    if (can_send()) reason_ = CloseReason::peer_closed;
    output_ = OutputState::finished;
    return;
  }
  // A reset is often the peer's answer to an earlier failure, such as a TLS alert, whose reason says more.
  if (!is_reset_error(error)) {
    record_failure(CloseReason::failed, error);
  } else if (is_provisional(reason_)) {
    record_failure(CloseReason::reset, error);
  }
  output_ = OutputState::failed;
  if (input_ == InputState::discarding) input_ = InputState::closed;
}

CloseEvent Lifecycle::get_close_event(std::size_t unacknowledged, std::error_code tls_error) const noexcept {
  assert(is_closed());
  assert(!is_clean(reason_) || (unacknowledged == 0 && output_ == OutputState::finished));
  if (reason_ == CloseReason::tls_failed) return {reason_, tls_error, unacknowledged};
  return {reason_, error_ == 0 ? std::error_code{} : std::error_code{error_, std::system_category()}, unacknowledged};
}

void Lifecycle::stop_input() noexcept {
  const bool expects_input = input_ == InputState::open || input_ == InputState::discarding;
  input_ = expects_input && !has_failed() ? InputState::discarding : InputState::closed;
}

/// The first reason stands, unless it would hide a failure.
void Lifecycle::record_reason(CloseReason reason) noexcept {
  if (is_provisional(reason_) && !is_clean(reason)) reason_ = reason;
}

void Lifecycle::record_failure(CloseReason reason, int error) noexcept {
  reason_ = reason;
  error_ = static_cast<std::uint8_t>(error);
}

}  // namespace tactus::detail
