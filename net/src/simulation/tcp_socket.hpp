#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "simulation/file.hpp"
#include "simulation/network_model.hpp"
#include "simulation/stream_buffers.hpp"
#include "socket_api.hpp"

namespace tactus::detail::simulation {

class Kernel;

/// One end of a TCP connection, or a listener, with the results and errors that Linux gives. It has flow control,
/// retransmission and keepalive, and neither congestion control nor delayed ACKs.
///
/// tcp_socket.cpp has the system calls, and tcp_protocol.cpp the packets and timers.
class TcpSocket final : public SocketFile, public std::enable_shared_from_this<TcpSocket> {
 public:
  explicit TcpSocket(Kernel& kernel) noexcept : kernel_{kernel} {}

  // System calls.

  void listen() noexcept { state_ = State::listening; }
  void connect(Peer to);
  /// Null if none is queued.
  std::shared_ptr<TcpSocket> accept();
  SystemResult<std::size_t> send(std::span<const iovec> buffers);
  SystemResult<std::size_t> receive(std::span<char> buffer);
  SystemResult<> shutdown(int direction);
  void close();
  void apply_keepalive() {
    if (state_ == State::established) restart_keepalive_timer();
  }
  [[nodiscard]] int take_error() noexcept { return std::exchange(error_, 0); }
  [[nodiscard]] std::size_t get_queue_size(SocketQueue queue) const noexcept;
  [[nodiscard]] unsigned get_poll_events() const noexcept override;
  [[nodiscard]] bool is_listening() const noexcept { return state_ == State::listening; }
  [[nodiscard]] Peer get_remote() const noexcept { return remote_; }

  // The network.

  /// For a listener.
  void receive_syn(const Packet& packet);
  void receive_packet(Packet& packet);

  /// Ends the connection without a packet.
  void fail(int error);

  [[nodiscard]] std::string describe() const;

 private:
  enum class State : std::uint8_t {
    unconnected,
    listening,
    syn_sent,
    syn_received,
    established,
    time_wait,  ///< Both streams have ended. It still acknowledges a repeated FIN.
    closed,
  };

  /// Postponing it schedules no event.
  struct LazyTimer {
    Duration deadline = never;
    Duration event_time = never;
  };

  [[nodiscard]] bool has_ended() const noexcept { return state_ >= State::time_wait; }
  [[nodiscard]] bool has_received_fin() const noexcept { return peer_fin_offset_ == input_.get_end(); }
  [[nodiscard]] std::uint64_t get_output_end() const noexcept {
    return output_.get_end() + (is_output_shut_down_ ? 1 : 0);
  }
  [[nodiscard]] std::size_t get_buffer_size(int option) const noexcept;
  [[nodiscard]] std::uint64_t get_window_end() const noexcept;
  [[nodiscard]] NetworkModel& get_network() const noexcept;

  void record_state_change() noexcept;
  void reset_connection(int error);

  void send_packet(Packet::Kind kind, std::uint64_t offset = 0, std::string_view bytes = {});
  std::uint64_t send_range(std::uint64_t begin, std::uint64_t end);
  void send_new_output();
  bool complete_handshake(const Packet& packet);
  void process_acknowledgement(const Packet& packet);
  void process_input(Packet& packet);
  void finish_if_ended();

  void set_timer(LazyTimer TcpSocket::* timer, Duration delay);
  void restart_retransmission_timer();
  void restart_keepalive_timer();
  void on_retransmission_timeout();
  void on_keepalive_timeout();

  Kernel& kernel_;
  State state_ = State::unconnected;
  std::uint64_t id_ = 0;
  Peer remote_;
  int error_ = 0;
  bool is_orphan_ = false;

  std::weak_ptr<TcpSocket> listener_;
  std::list<std::shared_ptr<TcpSocket>> accept_queue_;

  StreamWindow output_;  // Not yet acknowledged.
  std::uint64_t acknowledged_ = 0;
  std::uint64_t transmitted_ = 0;
  std::uint64_t peer_window_end_ = 0;
  std::optional<std::uint64_t> repaired_gap_;  // Where the last gap began that has been retransmitted.
  bool is_output_shut_down_ = false;
  bool is_encrypted_ = false;

  ReassemblyBuffer input_;
  std::uint64_t advertised_window_end_ = 0;
  std::optional<std::uint64_t> peer_fin_offset_;
  bool is_input_shut_down_ = false;

  LazyTimer retransmission_timer_;
  LazyTimer keepalive_timer_;  // It also limits `time_wait`, and an orphan's wait for the peer's FIN.
  unsigned backoff_count_ = 0;
  int unanswered_count_ = 0;
};

}  // namespace tactus::detail::simulation
