// The ways in which a connection ends, and its destruction.

#include <cassert>
#include <exception>
#include <format>
#include <optional>
#include <system_error>

#include "connection/connection_core.hpp"
#include "connection/remote_call.hpp"

namespace tactus::detail {

/// Changes the lifecycle, and informs whatever waits on a direction that has stopped.
template <class Transition>
void ConnectionCore::apply_transition(Transition transition) noexcept {
  const Lifecycle previous = lifecycle_;
  transition();
  schedule_update();
  if (previous.can_send() && !lifecycle_.can_send()) {
    receiver_.resume(PauseReason::backpressure);
    get_observer().on_output_stopped(*this);
    if (const ReplyTracker* replies = find_reply_tracker()) {
      if (const auto channel = replies->find_channel()) channel->accepts_sends = false;
    }
    // A close may take long, and no task should wait through it.
    const bool is_shutdown = lifecycle_.is_open() && lifecycle_.get_output_state() == OutputState::flushing;
    if (cold_) cold_->writers.release_all(is_shutdown ? WaitingWriter::State::accepted : WaitingWriter::State::failed);
  }
  if (previous.can_deliver() && !lifecycle_.can_deliver()) {
    receiver_.pause(PauseReason::closing);
    get_observer().on_input_stopped(*this);
  }
}

void ConnectionCore::shut_down() noexcept {
  apply_transition([this] { lifecycle_.shut_down(); });
}

void ConnectionCore::close(CloseReason reason, StreamEnd end) noexcept {
  // An incomplete stream ends in a reset, which is no clean close.
  const bool is_cut = end == StreamEnd::incomplete && lifecycle_.can_send();
  if (is_cut && CloseEvent{reason}.clean()) reason = CloseReason::aborted;
  apply_transition([&] { lifecycle_.close(reason, end); });
}

void ConnectionCore::cut(CloseReason reason) noexcept {
  apply_transition([&] { lifecycle_.cut(reason); });
}

void ConnectionCore::abort(CloseReason reason, int error) noexcept {
  apply_transition([&] { lifecycle_.abort(reason, error); });
}

void ConnectionCore::on_output_acknowledged() noexcept {
  apply_transition([this] { lifecycle_.on_output_acknowledged(); });
}

void ConnectionCore::on_socket_error(int error) noexcept {
  if (lifecycle_.is_closed() || lifecycle_.has_failed()) return;
  // It matters only after the peer's end, and asking costs a system call.
  const bool has_lost_output = lifecycle_.get_input_state() == InputState::open || count_unacknowledged() > 0;
  apply_transition([&] {
    lifecycle_.on_socket_error(error,
                               {.has_unacknowledged_output = has_lost_output, .has_close_notify = tls_ != nullptr});
  });
}

/// After a failure, closes once the observer has had all the input that TCP received.
void ConnectionCore::finish_failed_input() noexcept {
  if (lifecycle_.is_closed()) return;
  // The consumer may take long, or be paused for the very memory that the lost output holds.
  free_output();
  const bool has_consumer = !is_paused_for(PauseReason::no_handler) || is_handshaking();
  const bool expects_input = lifecycle_.get_input_state() == InputState::open &&
                             (transport_.is_receiving() || transport_.get_socket().has_unread_input() ||
                              (tls_ && !tls_->get_handshake_input().empty()));
  // Not every failure ends a read, as a Unix-domain peer that has only stopped receiving shows.
  if (has_consumer && expects_input) return transport_.shut_down_input();
  if (has_consumer && receiver_.has_undelivered_input()) return;
  apply_transition([this] { lifecycle_.on_input_delivered(); });
}

StreamEnd ConnectionCore::get_stream_end(CloseReason reason) noexcept {
  const bool has_writers = cold_ && !cold_->writers.empty();
  return !has_writers && get_observer().is_output_complete(*this, reason) ? StreamEnd::complete : StreamEnd::incomplete;
}

void ConnectionCore::close_now(CloseReason reason) noexcept {
  if (lifecycle_.is_closed()) return;
  // A connection that is only lingering ends as it meant to.
  const bool was_closing = !lifecycle_.can_deliver();
  if (!was_closing) close(reason);
  write_now();
  if (get_backlog_size() > 0 && lifecycle_.can_write()) return abort(reason);
  // Closing over unread input would send a reset, which discards the output that the kernel still holds.
  static_cast<void>(transport_.get_socket().discard_input());
  const bool is_delivered = count_unacknowledged(transport_.get_settled_output_status(false)) == 0;
  assert(is_delivered || !CloseEvent{reason}.clean());
  apply_transition([&] { lifecycle_.close_now(was_closing && is_delivered ? CloseReason::closed : reason); });
}

void ConnectionCore::evict() noexcept {
  abort(CloseReason::memory_limit);
  free_output();
}

/// For output that will never be written.
void ConnectionCore::free_output() noexcept {
  if (transport_.is_writing()) return;  // A write in flight still points into the queue.
  sender_.get_queue().free_segments();
  if (tls_) tls_->get_output().clear();
}

void ConnectionCore::orphan() noexcept {
  // Other threads' sends have been accepted, and the reactor may never run their posts.
  if (const ReplyTracker* replies = find_reply_tracker()) {
    if (const auto channel = replies->find_channel()) RemoteCall::flush(*channel);
  }
  close(CloseReason::closed);
  if (callout_ == Callout::none) release_user_objects();
}

bool ConnectionCore::is_closed_by_user(CloseReason reason) const noexcept {
  return reason == CloseReason::closed && (get_settings().is_client() || callout_ != Callout::none);
}

void ConnectionCore::begin_drain(TimePoint now) noexcept { timeouts_.restart_progress(now); }

TimePoint ConnectionCore::drain(TimePoint now) noexcept {
  if (lifecycle_.is_closed()) return now;
  // The peer may have to finish sending before it reads.
  const int error = transport_.get_socket().discard_input();
  if (const int socket_error = error != 0 ? error : transport_.get_socket().take_error(); socket_error != 0) {
    on_socket_error(socket_error);
  }
  write_now();
  const OutputStatus status = transport_.get_output_status(get_backlog_size() > 0);
  timeouts_.record_sample(now, status, get_settings());
  if (lifecycle_.get_output_state() == OutputState::flushing && get_backlog_size() == 0) {
    // The FIN makes the peer acknowledge at once, unless it is still sending.
    const SystemResult<> result = transport_.send_fin();
    result ? lifecycle_.on_fin_sent() : on_socket_error(result.error());
  }
  if (get_backlog_size() == 0 && count_unacknowledged(status) == 0) lifecycle_.close_now(CloseReason::closed);
  return timeouts_.get_last_progress();
}

void ConnectionCore::destroy() noexcept {
  assert(callout_ == Callout::none);
  const std::size_t unacknowledged_size = on_close_ || cold_ || set_.is_retired() ? count_unacknowledged() : 0;
  const CloseEvent event =
      lifecycle_.get_close_event(unacknowledged_size, tls_ ? tls_->get_error() : std::error_code{});
  const bool was_reset_by_peer = event.error == std::errc::connection_reset;
  if (lifecycle_.get_output_state() != OutputState::finished && !was_reset_by_peer)
    transport_.get_socket().set_zero_linger();

  const std::shared_ptr<ConnectionSet> set = set_.shared_from_this();
  if (set->is_retired()) {
    report_lost_output(event);
  } else if (on_close_) {
    invoke_user_code(Callout::other, [&] { std::exchange(on_close_, {})(event); });
  }
  if (cold_) cold_->notify_closed(event);
  std::optional<Address> handshake_peer;
  if (is_handshaking()) handshake_peer = transport_.get_socket().get_peer_address();
  Link<ConnectionCore>::unlink();
  release_user_objects();

  LoopContext& loop = get_loop();
  delete this;
  --set->core_count_;
  set->unregister_if_done();
  if (set->is_retired()) return;
  loop.invoke_and_report([&] { set->on_destroyed(event, handshake_peer ? &*handshake_peer : nullptr); });
}

/// With the owner destroyed there is no `on_close`, so the error handler is the only one left to tell.
void ConnectionCore::report_lost_output(const CloseEvent& event) noexcept {
  if (event.unsent == 0 || event.reason == CloseReason::aborted) return;
  get_loop().invoke_and_report([&] {
    const bool is_timeout = event.reason == CloseReason::write_timeout;
    const std::error_code fallback{is_timeout ? ETIMEDOUT : ECONNABORTED, std::system_category()};
    throw std::system_error{
        event.error ? event.error : fallback,
        std::format("{} bytes of output to {} were not delivered ({})", event.unsent,
                    transport_.get_socket().get_peer_address().to_string(), to_string(event.reason))};
  });
}

void ConnectionCore::release_user_objects() noexcept {
  // The handle goes first, so that no destructor below can reach this connection.
  if (handle_ != Connection{}) get_network().get_table().remove(std::exchange(handle_, {}));
  callbacks_.set_data_handler({}, CallbackObserver::InputLimit::max_input);
  on_close_ = {};
  if (const std::unique_ptr<ColdState> cold = std::move(cold_)) {
    set_.account_.discharge(cold->external_memory_size + cold->relayed_memory_size);
  }
}

}  // namespace tactus::detail
