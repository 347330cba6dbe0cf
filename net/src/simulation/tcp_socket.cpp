#include "simulation/tcp_socket.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <format>

#include "simulation/kernel.hpp"

namespace tactus::detail::simulation {

NetworkModel& TcpSocket::get_network() const noexcept { return kernel_.get_network(); }

std::size_t TcpSocket::get_buffer_size(int option) const noexcept {
  const int size = get_option(SOL_SOCKET, option);
  return size > 0 ? size : kernel_.get_options().socket_buffer_size;
}

void TcpSocket::connect(Peer to) {
  remote_ = to;
  state_ = State::syn_sent;
  id_ = get_network().generate_socket_id();
  kernel_.add_connection(id_, shared_from_this());
  send_packet(Packet::Kind::syn);
  restart_retransmission_timer();
}

std::shared_ptr<TcpSocket> TcpSocket::accept() {
  if (accept_queue_.empty()) return nullptr;
  std::shared_ptr<TcpSocket> socket = std::move(accept_queue_.front());
  accept_queue_.pop_front();
  return socket;
}

SystemResult<std::size_t> TcpSocket::send(std::span<const iovec> buffers) {
  if (error_ != 0) return std::unexpected{take_error()};
  if (state_ == State::syn_sent) return std::unexpected{EAGAIN};
  if (state_ != State::established || is_output_shut_down_) return std::unexpected{EPIPE};
  const std::size_t capacity = get_buffer_size(SO_SNDBUF);
  if (output_.size() >= capacity) return std::unexpected{EAGAIN};

  const std::uint64_t begin = output_.get_end();
  for (const iovec& buffer : buffers) {
    output_.append({static_cast<const char*>(buffer.iov_base), std::min(buffer.iov_len, capacity - output_.size())});
  }
  if (begin == 0) is_encrypted_ = output_.view(0, 2) == "\x16\x03";  // A TLS handshake record.
  send_new_output();
  return output_.get_end() - begin;
}

SystemResult<std::size_t> TcpSocket::receive(std::span<char> buffer) {
  if (input_.size() == 0) {
    if (has_received_fin()) return 0;
    if (error_ != 0) return std::unexpected{take_error()};
    if (has_ended() || is_input_shut_down_) return 0;
    return std::unexpected{EAGAIN};
  }
  const std::size_t count = input_.view(input_.get_begin(), buffer.size()).copy(buffer.data(), buffer.size());
  input_.remove_front(count);
  const std::size_t threshold = get_buffer_size(SO_RCVBUF) / 2;
  const bool is_window_small = advertised_window_end_ - input_.get_end() <= threshold;
  if (state_ == State::established && is_window_small && get_window_end() - advertised_window_end_ > threshold / 2) {
    send_packet(Packet::Kind::ack);
  }
  return count;
}

SystemResult<> TcpSocket::shutdown(int direction) {
  if (state_ == State::listening) {
    state_ = State::closed;
    while (const std::shared_ptr<TcpSocket> queued = accept()) queued->reset_connection(ECONNRESET);
    return {};
  }
  if (state_ != State::established) return std::unexpected{ENOTCONN};
  if (direction != SHUT_WR) is_input_shut_down_ = true;
  if (direction != SHUT_RD) is_output_shut_down_ = true;
  send_new_output();
  record_state_change();
  return {};
}

void TcpSocket::close() {
  is_orphan_ = true;
  if (state_ == State::syn_sent) return fail(0);
  const bool has_zero_linger = get_option(SOL_SOCKET, SO_LINGER) != 0;
  if (state_ == State::established && (input_.size() > 0 || has_zero_linger)) return reset_connection(0);
  if (shutdown(SHUT_RDWR)) restart_keepalive_timer();
}

std::size_t TcpSocket::get_queue_size(SocketQueue queue) const noexcept {
  if (queue == SocketQueue::unread) return input_.size();
  return get_output_end() - (queue == SocketQueue::unsent ? transmitted_ : acknowledged_);
}

unsigned TcpSocket::get_poll_events() const noexcept {
  if (state_ == State::listening) return accept_queue_.empty() ? 0 : POLLIN;
  if (has_ended()) return POLLIN | POLLOUT | POLLHUP | (error_ != 0 ? POLLERR : 0);
  if (state_ != State::established) return 0;
  const bool has_input_ended = has_received_fin() || is_input_shut_down_;
  const bool has_space =
      3 * output_.size() <= 2 * get_buffer_size(SO_SNDBUF) &&
      std::cmp_less(get_queue_size(SocketQueue::unsent), get_option(IPPROTO_TCP, TCP_NOTSENT_LOWAT, INT32_MAX));
  return (input_.size() > 0 || has_input_ended ? POLLIN : 0) | (has_space || is_output_shut_down_ ? POLLOUT : 0) |
         (has_input_ended && is_output_shut_down_ ? POLLHUP : 0);
}

void TcpSocket::record_state_change() noexcept {
  has_state_changed = true;
  notify_observer();
}

void TcpSocket::fail(int error) {
  const auto keep_alive = shared_from_this();
  state_ = State::closed;
  error_ = error;
  retransmission_timer_.deadline = keepalive_timer_.deadline = never;
  kernel_.remove_connection(id_);
  record_state_change();
}

void TcpSocket::reset_connection(int error) {
  if (!has_ended()) send_packet(Packet::Kind::reset);
  fail(error);
}

std::string TcpSocket::describe() const {
  if (state_ == State::listening) {
    return std::format("listening on port {}, with {} connections to accept", local.port, accept_queue_.size());
  }
  const std::string peer = get_network().format_peer(kernel_.get_index(), remote_);
  if (state_ == State::syn_sent) return "connecting to " + peer;
  if (state_ != State::established) return std::format("connection to {}: closed", peer);
  std::string text = std::format("connection from port {} to {}: ", local.port, peer);
  text += input_.size() > 0    ? std::format("{} bytes of input are not being read", input_.size())
          : has_received_fin() ? "the peer has ended"
                               : "no input has arrived";
  if (output_.size() > 0) {
    const bool is_window_full = acknowledged_ == peer_window_end_;
    text += std::format(", {} bytes of output wait for {}", output_.size(),
                        is_window_full ? "the peer to read" : "an acknowledgement");
  }
  return is_output_shut_down_ ? text + ", this side has ended" : text;
}

}  // namespace tactus::detail::simulation
