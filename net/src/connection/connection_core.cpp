// Opening a connection, its events, its update in each iteration, and its timer.

#include "connection/connection_core.hpp"

#include <algorithm>

namespace tactus::detail {

ConnectionCore::ConnectionCore(ConnectionSet& set, IoDescriptor socket, const TlsContext* tls)
    : set_{set},
      transport_{get_network().loop(), std::move(socket), *this},
      tls_{tls == nullptr ? nullptr : std::make_unique<TlsLayer>(*tls, set.account_)},
      timer_{get_network().deadlines().at(TimePoint::max(), [this] { on_timer(); })},
      handle_{get_network().get_table().add(*this)} {}

ConnectionCore::~ConnectionCore() = default;

void ConnectionCore::start() noexcept {
  schedule_update();
  if (!tls_) return open();
  if (get_settings().is_client()) abort_on_bad_alloc([this] { get_network().enqueue_handshake(handle_); });
}

void ConnectionCore::open() noexcept {
  timeouts_.record_input();
  invoke_user_code(Callout::other, [this] { set_.on_open(*this); });
  is_streaming_ = false;  // A greeting is no stream.
}

void ConnectionCore::on_event(const Event& event) {
  schedule_update();
  if (event.operation == Operation::send) {
    // This event may call no user code, which the handling of a result never does.
    return record_write(transport_.finish_write(get_wire_queue(), event.result));
  }
  if (lifecycle_.is_closed()) return;
  if (event.operation == Operation::receive) return abort_on_bad_alloc([&] { on_received(event.result, event.data); });
  if (event.result < 0) return abort(CloseReason::failed, -event.result);
  event.operation == Operation::writable ? transport_.retry_write() : transport_.record_state_change();
}

void ConnectionCore::run(Phase /*phase*/) {
  if (!lifecycle_.is_closed()) abort_on_bad_alloc([this] { update(); });
  if (lifecycle_.is_closed()) destroy();
}

void ConnectionCore::update() {
  deliver_buffered_input();
  WaitKind wait = WaitKind::nothing;
  if (lifecycle_.get_input_state() == InputState::half_open && lifecycle_.is_open() &&
      !receiver_.has_deliverable_input()) {
    wait = get_observer().on_half_open(*this);
  }
  // This update does whatever has been requested so far, and so does the write that it starts, if that finishes at
  // once.
  if (transport_.is_writable() && prepare_write()) transport_.start_write(get_wire_queue());
  Job::unlink();

  release_backpressure();
  if (cold_ && transport_.is_blocked()) get_observer().on_output_blocked(*this);
  // A pending read reports an error itself, and behind the input that precedes it.
  if (!should_receive() && !transport_.is_receiving()) {
    if (const int error = transport_.take_state_error(); error != 0) on_socket_error(error);
  }
  if (!lifecycle_.can_send()) [[unlikely]] {
    if (lifecycle_.has_failed()) finish_failed_input();
    finish_output();
    if (lifecycle_.is_closed()) return;
  }
  wait = start_operations(wait);

  // The loop has read the clock since the last iteration ended, so this stamp is never early and costs no clock read.
  const bool has_blocked = (transport_.is_blocked() || transport_.is_starved()) &&
                           (timeouts_.has_recorded_output() || !timeouts_.needs_sample());
  timeouts_.update(get_loop().now(), wait);
  if (has_blocked) timeouts_.record_sample(get_loop().now(), transport_.get_output_status(true), get_settings());
  direct_writes_.on_iteration_end();
  set_timer();
}

/// Returns what the connection waits for.
WaitKind ConnectionCore::start_operations(WaitKind half_open_wait) {
  const bool has_output = lifecycle_.can_write() && get_backlog_size() > 0;
  if (has_output && transport_.is_blocked()) transport_.wait_until_writable();
  if ((has_output && transport_.is_writable()) || receiver_.has_deliverable_input() || can_deliver_end())
    schedule_update();

  if (lifecycle_.can_deliver() && get_memory_size() > MemoryBudget::light_connection_size) {
    set_.on_heavy_connection(*this);
  } else {
    receiver_.resume(PauseReason::memory);
  }
  const bool is_reading = should_receive();
  if (is_reading) {
    transport_.start_receive();
  } else if (!has_output && !is_handshaking() && !transport_.is_receiving()) {
    transport_.watch_state();
  }

  const OutputState output = lifecycle_.get_output_state();
  if (!lifecycle_.can_deliver()) {
    if (output == OutputState::cutting && !has_output) return WaitKind::acknowledgement;
    const bool is_lingering = output >= OutputState::ended && lifecycle_.get_input_state() == InputState::discarding;
    return is_lingering ? WaitKind::peer_end : WaitKind::output;
  }
  if (is_handshaking()) return WaitKind::handshake;
  // A relay's pause is bounded by the write timeout of the other connection.
  if (lifecycle_.has_failed()) return is_paused_for(PauseReason::relay) ? WaitKind::nothing : WaitKind::consumer;
  return is_reading && receiver_.wants_input() ? WaitKind::input : half_open_wait;
}

TimeoutTracker::Deadline ConnectionCore::get_deadline() noexcept {
  const ConnectionSettings& settings = get_settings();
  if (!cold_) return timeouts_.get_deadline(settings, settings.idle_timeout, settings.max_idle_timeout);
  // A shutdown's idle timeout must not cut off a reply that is being produced.
  const bool is_busy = settings.max_idle_timeout != never && get_observer().is_busy(*this);
  return timeouts_.get_deadline(settings, cold_->idle_timeout.value_or(settings.idle_timeout),
                                is_busy ? never : settings.max_idle_timeout);
}

void ConnectionCore::set_timer() {
  TimePoint time = std::min(get_deadline().time, timeouts_.get_sample_time(get_settings()));
  if (transport_.is_starved()) {
    // Retries are on a fixed grid, so that input cannot postpone them.
    constexpr Duration retry_interval = 10ms;
    const TimePoint now = get_loop().now();
    time = std::min(time, now + (retry_interval - now.time_since_epoch() % retry_interval));
  }
  // A busy connection usually waits for the same sample as before, and then the group need not be armed again.
  if (time != timer_.deadline() || !timer_.pending()) timer_.restart_at(time);
}

void ConnectionCore::on_timer() noexcept {
  if (transport_.is_starved()) transport_.retry_write();
  schedule_update();
  if (lifecycle_.is_closed()) return;

  // After a stall, more sockets can have input than one iteration reads. Their peers were not silent.
  const TimePoint now = get_loop().now();
  WaitKind wait = timeouts_.get_wait();
  if (wait == WaitKind::input && get_deadline().time <= now && has_waiting_input()) timeouts_.record_input();
  if (wait == WaitKind::handshake && !is_handshaking()) wait = WaitKind::nothing;
  if (wait == WaitKind::handshake && get_deadline().time <= now &&
      (!tls_->get_handshake_input().empty() || has_waiting_input())) {
    timeouts_.extend_handshake(now);
  }
  timeouts_.stamp_activity(now, wait);
  if (timeouts_.needs_sample()) sample_output(now);

  const TimeoutTracker::Deadline deadline = get_deadline();
  if (deadline.time <= now) handle_timeout(deadline.reason);
  if (lifecycle_.is_closed()) destroy();
}

/// Whether input has arrived and not been dispatched, in the socket or in a read that the back end has completed.
bool ConnectionCore::has_waiting_input() const noexcept {
  return transport_.get_socket().has_unread_input() || transport_.has_completed_receive();
}

void ConnectionCore::handle_timeout(CloseReason reason) noexcept {
  if (reason == CloseReason::peer_closed) {
    // A post may have been queued since the last update.
    if (const ReplyTracker* replies = find_reply_tracker(); replies != nullptr && replies->owes_reply()) return;
    close(get_unread_input().empty() ? reason : CloseReason::truncated, StreamEnd::complete);
  } else if (reason == CloseReason::write_timeout || reason == CloseReason::reply_timeout) {
    abort(reason);
  } else {
    close_now(reason);
  }
}

ColdState& ConnectionCore::get_cold_state() {
  if (!cold_) cold_ = std::make_unique<ColdState>();
  return *cold_;
}

ReplyTracker& ConnectionCore::get_reply_tracker() {
  std::unique_ptr<ReplyTracker>& tracker = get_cold_state().reply_tracker;
  if (!tracker) tracker = std::make_unique<ReplyTracker>(get_loop().reactor().remote(), handle_, get_settings().role);
  return *tracker;
}

std::shared_ptr<RemoteSendState> ConnectionCore::get_remote_channel() {
  ReplyTracker& tracker = get_reply_tracker();
  if (std::shared_ptr<RemoteSendState> channel = tracker.find_channel()) return channel;
  auto channel = std::make_shared<RemoteSendState>(get_loop().reactor().remote(), handle_,
                                                   get_settings().options.max_output, set_.budget_);
  channel->accepts_sends = lifecycle_.can_send();
  tracker.set_channel(channel);
  return channel;
}

std::size_t ConnectionCore::get_memory_size() const noexcept {
  return sender_.get_queue().get_memory_size() + receiver_.get_buffer().capacity() +
         (tls_ ? tls_->get_memory_size() : 0) + (cold_ ? cold_->external_memory_size + cold_->relayed_memory_size : 0);
}

void ConnectionCore::set_indirect_memory(std::size_t ColdState::* field, std::size_t size) {
  if (size == 0 && !cold_) return;
  const std::size_t previous_size = std::exchange(get_cold_state().*field, size);
  if (size == previous_size) return;
  size > previous_size ? set_.account_.charge(size - previous_size) : set_.account_.discharge(previous_size - size);
  schedule_update();
  set_.check_memory();
}

}  // namespace tactus::detail
