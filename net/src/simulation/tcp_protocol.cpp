#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>

#include "simulation/kernel.hpp"
#include "simulation/tcp_socket.hpp"

namespace tactus::detail::simulation {
namespace {

using Kind = Packet::Kind;

// Linux's defaults.
constexpr Duration min_retransmission_timeout = 200ms;
constexpr Duration max_retransmission_timeout = 120s;
constexpr Duration handshake_retransmission_timeout = 1s;
constexpr Duration fin_timeout = 60s;
constexpr int max_handshake_retries = 6;
constexpr int max_retries = 15;

}  // namespace

std::uint64_t TcpSocket::get_window_end() const noexcept {
  return std::max(advertised_window_end_, input_.get_begin() + get_buffer_size(SO_RCVBUF));
}

void TcpSocket::send_packet(Kind kind, std::uint64_t offset, std::string_view bytes) {
  advertised_window_end_ = get_window_end();
  kernel_.send_packet({.kind = kind,
                       .from = local,
                       .to = remote_,
                       .bytes = std::string{bytes},
                       .socket_id = id_ ^ 1U,
                       .offset = offset,
                       .acknowledged = input_.get_end() + (has_received_fin() ? 1 : 0),
                       .window_end = advertised_window_end_,
                       .gap_end = input_.get_gap_end(),
                       .is_encrypted = is_encrypted_});
}

/// Sends the output up to `end` that the peer's window admits, and returns where that ended.
std::uint64_t TcpSocket::send_range(std::uint64_t begin, std::uint64_t end) {
  for (const std::uint64_t data_end = std::min({end, output_.get_end(), peer_window_end_}); begin < data_end;) {
    const std::size_t size = get_network().choose_segment_size(kernel_.get_index(), remote_, data_end - begin);
    send_packet(Kind::data, begin, output_.view(begin, size));
    begin += size;
  }
  if (begin == output_.get_end() && begin < end) send_packet(Kind::fin, begin++);
  return begin;
}

void TcpSocket::send_new_output() {
  transmitted_ = send_range(transmitted_, get_output_end());
  if (retransmission_timer_.deadline == never) restart_retransmission_timer();
}

void TcpSocket::receive_syn(const Packet& packet) {
  if (accept_queue_.size() >= kernel_.get_options().backlog) return;
  const auto socket = std::make_shared<TcpSocket>(kernel_);
  socket->local = packet.to;
  socket->options = options;
  socket->remote_ = packet.from;
  socket->state_ = State::syn_received;
  socket->id_ = packet.socket_id;
  socket->listener_ = weak_from_this();
  kernel_.add_connection(packet.socket_id, socket);
  socket->send_packet(Kind::syn_ack);
  socket->restart_retransmission_timer();
}

void TcpSocket::receive_packet(Packet& packet) {
  if (packet.kind == Kind::reset) {
    if (state_ == State::time_wait) return;
    const bool is_close_wait = has_received_fin() && !is_output_shut_down_;
    return fail(state_ == State::syn_sent ? ECONNREFUSED : is_close_wait ? EPIPE : ECONNRESET);
  }
  if (state_ < State::established && !complete_handshake(packet)) return;
  unanswered_count_ = 0;
  if (state_ == State::established) process_acknowledgement(packet);
  if (packet.kind == Kind::data || packet.kind == Kind::fin) process_input(packet);
  if (state_ == State::closed) return;
  if (packet.kind != Kind::ack) send_packet(Kind::ack);
  finish_if_ended();
  restart_keepalive_timer();
  notify_observer();
}

/// Returns whether the connection is now established.
bool TcpSocket::complete_handshake(const Packet& packet) {
  if (packet.kind == Kind::syn) return send_packet(Kind::syn_ack), false;
  if (state_ == State::syn_received) {
    const std::shared_ptr<TcpSocket> listener = listener_.lock();
    if (!listener || !listener->is_listening()) return reset_connection(ECONNRESET), false;
    if (listener->accept_queue_.size() >= kernel_.get_options().backlog) return false;
    listener->accept_queue_.push_back(shared_from_this());
    listener->notify_observer();
  }
  state_ = State::established;
  backoff_count_ = 0;
  retransmission_timer_.deadline = never;
  return true;
}

void TcpSocket::process_acknowledgement(const Packet& packet) {
  if (packet.acknowledged > acknowledged_ || packet.window_end > peer_window_end_) {
    acknowledged_ = std::max(acknowledged_, packet.acknowledged);
    peer_window_end_ = std::max(peer_window_end_, packet.window_end);
    output_.remove_front(std::min(acknowledged_, output_.get_end()) - output_.get_begin());
    if (is_output_shut_down_ && acknowledged_ == get_output_end()) record_state_change();
    backoff_count_ = 0;
    retransmission_timer_.deadline = never;
  }
  // TCP packets are never reordered, so a gap is a loss.
  if (packet.gap_end > acknowledged_ && std::exchange(repaired_gap_, acknowledged_) != acknowledged_) {
    send_range(acknowledged_, packet.gap_end);
  }
  send_new_output();
}

void TcpSocket::process_input(Packet& packet) {
  const bool had_fin = has_received_fin();
  if (packet.kind == Kind::fin) {
    peer_fin_offset_ = packet.offset;
  } else if (packet.offset + packet.bytes.size() > input_.get_end()) {
    if (is_input_shut_down_ && is_output_shut_down_) return reset_connection(ECONNRESET);
    input_.insert(packet.offset, std::move(packet.bytes));
  }
  if (has_received_fin() && !had_fin) record_state_change();
}

void TcpSocket::finish_if_ended() {
  if (has_received_fin() && is_output_shut_down_ && acknowledged_ == get_output_end()) state_ = State::time_wait;
}

void TcpSocket::set_timer(LazyTimer TcpSocket::* timer, Duration delay) {
  EventQueue& events = get_network().events;
  LazyTimer& state = this->*timer;
  state.deadline = saturating_add(events.now(), delay);
  if (state.deadline >= state.event_time) return;
  state.event_time = state.deadline;
  events.schedule_at(state.deadline, [weak_self = weak_from_this(), timer] {
    const std::shared_ptr<TcpSocket> self = weak_self.lock();
    if (!self) return;
    LazyTimer& due = (*self).*timer;
    const Duration now = self->get_network().events.now();
    if (due.event_time != now) return;
    due.event_time = never;
    if (due.deadline > now) return self->set_timer(timer, due.deadline == never ? never : due.deadline - now);
    due.deadline = never;
    timer == &TcpSocket::keepalive_timer_ ? self->on_keepalive_timeout() : self->on_retransmission_timeout();
  });
}

void TcpSocket::restart_retransmission_timer() {
  const bool is_handshake = state_ < State::established;
  if (!is_handshake && acknowledged_ == get_output_end()) return;
  const Duration base = is_handshake ? handshake_retransmission_timeout : min_retransmission_timeout;
  const Duration delay = std::min<Duration>(base * (1U << std::min(backoff_count_, 10U)), max_retransmission_timeout);
  set_timer(&TcpSocket::retransmission_timer_, delay + get_network().estimate_round_trip(kernel_.get_index(), remote_));
}

void TcpSocket::on_retransmission_timeout() {
  if (++unanswered_count_ > (state_ < State::established ? max_handshake_retries : max_retries)) return fail(ETIMEDOUT);
  ++backoff_count_;
  if (state_ < State::established) {
    send_packet(state_ == State::syn_sent ? Kind::syn : Kind::syn_ack);
  } else if (send_range(acknowledged_, transmitted_) == acknowledged_) {
    send_packet(Kind::probe);  // The update that opens the peer's window may have been lost.
  }
  restart_retransmission_timer();
}

void TcpSocket::restart_keepalive_timer() {
  if (is_orphan_ || state_ == State::time_wait) return set_timer(&TcpSocket::keepalive_timer_, fin_timeout);
  if (get_option(SOL_SOCKET, SO_KEEPALIVE) == 0) return;
  const int seconds =
      unanswered_count_ == 0 ? get_option(IPPROTO_TCP, TCP_KEEPIDLE, 7200) : get_option(IPPROTO_TCP, TCP_KEEPINTVL, 75);
  set_timer(&TcpSocket::keepalive_timer_, seconds * 1s);
}

void TcpSocket::on_keepalive_timeout() {
  // While output is outstanding, the retransmission timer detects a dead peer.
  if (acknowledged_ == get_output_end()) {
    if (is_orphan_ || state_ == State::time_wait) return fail(0);
    if (++unanswered_count_ > get_option(IPPROTO_TCP, TCP_KEEPCNT, 9)) return reset_connection(ETIMEDOUT);
    send_packet(Kind::probe);
  }
  restart_keepalive_timer();
}

}  // namespace tactus::detail::simulation
