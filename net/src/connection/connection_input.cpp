// From the socket to the observer: decrypting, delivering, and the peer's end.

#include <algorithm>

#include "connection/connection_core.hpp"

namespace tactus::detail {

void ConnectionCore::set_observer(ConnectionObserver& observer) noexcept {
  if (ConnectionObserver& previous = get_observer(); &previous != &observer) {
    cold_->observer = &observer == &callbacks_ ? nullptr : &observer;
    previous.on_input_stopped(*this);
  }
  for (const PauseReason reason : {PauseReason::no_handler, PauseReason::no_reader, PauseReason::relay}) {
    receiver_.resume(reason);
  }
  receiver_.on_consumer_changed();
  schedule_update();
}

void ConnectionCore::set_data_handler(CallbackObserver::DataHandler handler,
                                      CallbackObserver::InputLimit limit) noexcept {
  if (handler || &get_observer() == &callbacks_) {
    set_observer(callbacks_);
    if (!handler) receiver_.pause(PauseReason::no_handler);
  }
  callbacks_.set_data_handler(std::move(handler), limit);
}

bool ConnectionCore::should_receive() const noexcept {
  const InputState input = lifecycle_.get_input_state();
  if (input != InputState::open) return input == InputState::discarding;
  if (is_handshaking()) return tls_->get_handshake_input().empty();
  if (receiver_.wants_input()) return true;
  // A client's task that writes all of its requests before it reads would deadlock with a server that has paused.
  return get_settings().is_client() && cold_ && !cold_->writers.empty() &&
         receiver_.is_paused_only_for(PauseReason::no_reader) &&
         get_unread_input().size() < get_settings().options.max_output;
}

void ConnectionCore::on_received(int result, const char* data) {
  if (result <= 0) {
    if (is_handshaking() && !tls_->get_handshake_input().empty()) continue_handshake();
    if (result < 0) on_socket_error(-result);
    lifecycle_.on_input_end(tls_ ? StreamEnd::incomplete : StreamEnd::complete);
    if (is_handshaking()) close(CloseReason::truncated, StreamEnd::complete);
    return deliver_end();
  }

  const Bytes bytes{data, static_cast<std::size_t>(result)};
  transport_.record_received(bytes.size());
  set_.bytes_received_.add(bytes.size());
  if (lifecycle_.get_input_state() != InputState::open) {
    // Even discarded input is decrypted, because a close_notify in it shows that a reset which follows is harmless.
    if (tls_ && tls_->is_established() && lifecycle_.get_input_state() == InputState::discarding) decrypt(bytes);
    return;
  }
  timeouts_.record_input();
  if (is_handshaking()) {
    if (tls_->get_handshake_input().empty()) get_network().enqueue_handshake(handle_);
    tls_->get_handshake_input().append(set_.account_, bytes);
  } else {
    tls_ ? decrypt(bytes) : receive_plaintext(bytes);
  }
  set_.check_memory();
}

void ConnectionCore::continue_handshake() noexcept {
  if (!is_handshaking() || !lifecycle_.can_deliver()) return;
  schedule_update();
  InputBuffer& input = tls_->get_handshake_input();
  abort_on_bad_alloc([&] { decrypt(input.view()); });
  input.clear();
  set_.check_memory();
}

void ConnectionCore::decrypt(Bytes ciphertext) {
  using Status = TlsSession::Status;
  const std::size_t output_size = tls_->get_output().size();
  while (lifecycle_.get_input_state() == InputState::open || lifecycle_.get_input_state() == InputState::discarding) {
    const bool was_handshaking = is_handshaking();
    const auto [status, plaintext] = tls_->decrypt(ciphertext, get_network().get_plaintext_buffer());
    if (was_handshaking && tls_->is_established()) open();
    if (status == Status::needs_input) break;
    if (status == Status::failed) {
      // The alert is the last output. A failed session sends no close_notify, so the stream does not look complete.
      if (lifecycle_.can_deliver()) close(CloseReason::tls_failed, StreamEnd::complete);
      return;
    }
    if (status == Status::ended) {
      lifecycle_.on_input_end(StreamEnd::complete);
      if (is_handshaking()) close(CloseReason::truncated, StreamEnd::complete);
    } else if (lifecycle_.can_deliver() && !plaintext.empty()) {
      receive_plaintext(plaintext);
    }
  }
  // TLS answers some messages itself. A peer could send those without end, and never read the answers.
  if (const std::size_t growth = tls_->get_output().size() - std::min(output_size, tls_->get_output().size());
      growth > 0) {
    if (!lifecycle_.can_write()) free_output();
    if (sender_.record_send(growth, get_backlog_size(), SendCause::input, get_settings())) {
      receiver_.pause(PauseReason::backpressure);
    }
    if (tls_->get_output().size() > std::max(get_settings().options.max_output, mebibyte))
      abort(CloseReason::output_overflow);
  }
  deliver_end();
}

/// Calls `deliver` with the consumer for a `Receiver`.
template <class Deliver>
void ConnectionCore::deliver_input(Deliver deliver) {
  {
    const CallbackObserver::Batch batch{callbacks_, *this, set_.work_token_.get_counter()};
    deliver([this](Bytes input) { return invoke_observer(input); });
  }
  set_.is_retired() ? release_user_objects() : check_input_limit();
}

void ConnectionCore::receive_plaintext(Bytes bytes) {
  sender_.record_input(bytes.size());
  deliver_input([&](auto consumer) { receiver_.receive(set_.account_, bytes, consumer); });
}

[[gnu::always_inline]] inline std::size_t ConnectionCore::invoke_observer(Bytes bytes) noexcept {
  std::size_t count = 0;
  invoke_user_code(Callout::request, [&] {
    // The common observer is called directly.
    ConnectionObserver& observer = get_observer();
    count = &observer == &callbacks_ ? callbacks_.on_input(*this, bytes) : observer.on_input(*this, bytes);
  });
  return count;
}

void ConnectionCore::deliver_buffered_input() noexcept {
  if (receiver_.has_deliverable_input()) {
    if (lifecycle_.has_failed()) timeouts_.record_input();  // The consumer is making progress.
    deliver_input([this](auto consumer) { receiver_.deliver_buffered(consumer); });
  }
  if (lifecycle_.get_input_state() == InputState::open) return;
  deliver_end();
  if (!lifecycle_.can_deliver()) receiver_.discard_buffer();
}

void ConnectionCore::check_input_limit() noexcept {
  if (receiver_.is_incomplete() && get_unread_input().size() > get_settings().options.max_input &&
      lifecycle_.can_deliver() && !get_observer().has_own_input_limit()) {
    close(CloseReason::input_overflow);
  }
}

bool ConnectionCore::can_deliver_end() const noexcept {
  const InputState input = lifecycle_.get_input_state();
  const bool has_ended = input == InputState::ended || input == InputState::truncated;
  return has_ended && !lifecycle_.has_failed() && receiver_.can_deliver_end();
}

void ConnectionCore::deliver_end() noexcept {
  if (!can_deliver_end()) return;
  const InputState input = lifecycle_.get_input_state();
  lifecycle_.on_input_delivered();
  if (input == InputState::ended) invoke_user_code(Callout::other, [this] { get_observer().on_input_end(*this); });
}

}  // namespace tactus::detail
