// From `send` to the socket: queueing, back-pressure, writing, and the end of the output stream.

#include <algorithm>

#include "connection/connection_core.hpp"

namespace tactus::detail {

bool ConnectionCore::send_first(Bytes bytes, SendMode mode) noexcept {
  direct_writes_.on_send();
  if (direct_writes_.allows(bytes.size())) [[unlikely]] {
    write_directly(bytes);
  }
  return enqueue(bytes.size(), mode, bytes);
}

bool ConnectionCore::send(const Payload& payload, SendMode mode) noexcept {
  direct_writes_.on_send();
  return enqueue(payload.bytes().size(), mode, payload);
}

bool ConnectionCore::send(Bytes first, Bytes second, SendMode mode) noexcept {
  direct_writes_.on_send();
  return enqueue(first.size() + second.size(), mode, first, second);
}

/// Removes from `bytes` the prefix that the socket takes.
void ConnectionCore::write_directly(Bytes& bytes) noexcept {
  if (!lifecycle_.can_send() || tls_ || !sender_.get_queue().empty() || timeouts_.has_recorded_output()) return;
  if (bytes.size() > get_settings().options.max_output || !get_loop().try_reserve_write()) return;
  const SystemResult<std::size_t> count = transport_.write_now(bytes);
  record_write(count);
  if (count.value_or(0) == 0) return;
  direct_writes_.on_direct_write();
  bytes.remove_prefix(*count);
}

template <class... Data>
bool ConnectionCore::enqueue(std::size_t size, SendMode mode, const Data&... data) noexcept {
  if (!lifecycle_.can_send()) return false;
  const ConnectionSettings& settings = get_settings();
  const SendCause cause = classify_send();
  const std::size_t backlog_size = get_backlog_size() + size;
  if (backlog_size > settings.options.max_output) [[unlikely]] {
    const std::size_t awaited_size =
        (cold_ ? cold_->writers.get_awaited_size() : 0) + (mode == SendMode::awaited ? size : 0);
    if (backlog_size - std::min(awaited_size, backlog_size) > sender_.get_limit(cause, settings)) {
      abort(CloseReason::output_overflow);
      return false;
    }
  }
  try {
    (sender_.get_queue().append(set_.account_, data), ...);
  } catch (const std::bad_alloc&) {
    abort(CloseReason::failed, ENOMEM);
    return false;
  }
  if (sender_.record_send(size, backlog_size, cause, settings)) receiver_.pause(PauseReason::backpressure);
  schedule_update();
  set_.check_memory();
  return true;  // If that evicted this connection, the bytes are counted in `CloseEvent::unsent`.
}

SendCause ConnectionCore::classify_send() noexcept {
  if (is_in_request()) {
    callout_ = Callout::answered_request;
    return SendCause::input;
  }
  if (ReplyTracker* replies = find_reply_tracker(); replies != nullptr && replies->record_late_send()) {
    return SendCause::pending_work;
  }
  record_unattributed_send();
  return SendCause::unknown;
}

/// Encrypts, and returns whether there is anything to write.
bool ConnectionCore::prepare_write() noexcept {
  if (!lifecycle_.can_write()) return false;
  if (!tls_) return !sender_.get_queue().empty();
  if (!tls_->encrypt(sender_.get_queue(), transport_.get_bytes_sent())) {
    abort(CloseReason::tls_failed);
    return false;
  }
  if (sender_.get_queue().empty() && lifecycle_.get_output_state() == OutputState::flushing) tls_->send_close_notify();
  return !tls_->get_output().empty();
}

/// Writes what the socket takes within this call.
void ConnectionCore::write_now() noexcept {
  while (!transport_.is_writing() && prepare_write()) {
    const SystemResult<std::size_t> count = transport_.write_now(get_wire_queue());
    record_write(count);
    if (count.value_or(0) == 0) return;
  }
}

void ConnectionCore::record_write(SystemResult<std::size_t> result) noexcept {
  if (!result) return on_socket_error(result.error());
  if (*result == 0) return;
  set_.bytes_sent_.add(*result);
  sender_.record_write(*result);
  timeouts_.record_output();
}

void ConnectionCore::release_backpressure() noexcept {
  if (!timeouts_.has_recorded_output()) return;
  const std::size_t backlog_size = get_backlog_size();
  if (is_paused_for(PauseReason::backpressure) && sender_.can_resume_reading(backlog_size, get_settings())) {
    receiver_.resume(PauseReason::backpressure);
  }
  // The observer may be waiting for the backlog before it takes the peer's end, or closes.
  const InputState input = lifecycle_.get_input_state();
  if (!sender_.try_drain(backlog_size, get_settings())) return;
  if (input != InputState::open && lifecycle_.can_deliver()) schedule_update();
  if (!cold_) return;
  cold_->writers.release_all(WaitingWriter::State::accepted);
  invoke_user_code(Callout::other, [this] { get_observer().on_drained(*this); });
}

/// Once the queue is empty, sends the FIN or the reset, and waits for the acknowledgement of the last byte.
void ConnectionCore::finish_output() {
  const OutputState output = lifecycle_.get_output_state();
  if (output == OutputState::open || output >= OutputState::finished) return;
  if (get_backlog_size() > 0 || transport_.is_writing()) return;
  const bool is_input_closed = lifecycle_.get_input_state() == InputState::closed;

  if (output == OutputState::cutting) {
    // A reset would discard whatever TCP has not delivered.
    const OutputStatus status = transport_.get_settled_output_status(false);
    if (count_unacknowledged(status) == 0) return on_output_acknowledged();
    if (status.unsent > 0) transport_.wait_until_transmitted();
    return;
  }
  // TLS may have yet to queue its close_notify.
  if (output == OutputState::flushing && prepare_write()) return schedule_update();
  if (is_input_closed && lifecycle_.get_output_state() == output && count_unacknowledged() == 0) {
    return on_output_acknowledged();
  }
  // The last ACK gives an event only if the socket has hung up, which a close_notify alone does not make it.
  if (is_input_closed && tls_) transport_.shut_down_input();
  if (lifecycle_.get_output_state() != OutputState::flushing) return;
  if (const SystemResult<> result = transport_.send_fin(); !result) return on_socket_error(result.error());
  lifecycle_.on_fin_sent();
  // No further sample is due if the last one found everything acknowledged.
  if (!timeouts_.needs_sample() && !timeouts_.has_recorded_output()) on_output_acknowledged();
}

void ConnectionCore::sample_output(TimePoint now) noexcept {
  const OutputStatus status = transport_.get_settled_output_status(get_backlog_size() > 0);
  timeouts_.record_sample(now, lifecycle_.has_failed() ? OutputStatus{} : status, get_settings());
  if (lifecycle_.get_output_state() == OutputState::ended && count_unacknowledged(status) == 0)
    on_output_acknowledged();
}

std::size_t ConnectionCore::count_unacknowledged() const noexcept {
  if (lifecycle_.get_output_state() == OutputState::finished && CloseEvent{lifecycle_.get_reason()}.clean()) return 0;
  return count_unacknowledged(transport_.get_output_status(false));
}

std::size_t ConnectionCore::count_unacknowledged(const OutputStatus& status) const noexcept {
  const std::uint64_t acknowledged_size = transport_.get_bytes_sent() - status.unacknowledged;
  return sender_.get_queue().size() +
         (tls_ ? tls_->count_application_bytes_after(acknowledged_size) : status.unacknowledged);
}

}  // namespace tactus::detail
