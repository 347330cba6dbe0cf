#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "buffer/send_queue.hpp"
#include "io_handle.hpp"
#include "transport/output_status.hpp"
#include "transport/socket.hpp"

namespace tactus::detail {

/// Moves a connection's bytes through a stream socket, and counts them. Errors are errno values.
class SocketTransport {
 public:
  SocketTransport(LoopContext& loop, IoDescriptor socket, EventHandler& handler)
      : handle_{loop, std::move(socket), handler} {}

  [[nodiscard]] LoopContext& get_loop() const noexcept { return handle_.loop(); }
  [[nodiscard]] Socket get_socket() const noexcept { return Socket{handle_}; }
  [[nodiscard]] int get_fd() const noexcept { return handle_.fd(); }
  [[nodiscard]] std::uint64_t get_bytes_received() const noexcept { return bytes_received_; }
  [[nodiscard]] std::uint64_t get_bytes_sent() const noexcept { return bytes_sent_; }

  // Input.

  void start_receive() { handle_.start(Operation::receive); }
  [[nodiscard]] bool is_receiving() const noexcept { return handle_.is_pending(Operation::receive); }
  [[nodiscard]] bool has_completed_receive() const noexcept { return handle_.has_undispatched_input(); }
  void record_received(std::size_t count) noexcept { bytes_received_ += count; }

  /// Makes reads end after the input that has already arrived.
  void shut_down_input() noexcept;

  // Output.

  /// Whether a write can be started. Otherwise one is in flight, or the last was short.
  [[nodiscard]] bool is_writable() const noexcept { return write_state_ == WriteState::idle; }
  [[nodiscard]] bool is_writing() const noexcept { return write_state_ == WriteState::writing; }
  [[nodiscard]] bool is_blocked() const noexcept { return write_state_ == WriteState::blocked; }
  /// Whether the kernel had no memory for the last write. The socket is then writable, so only a timer can pace
  /// retries.
  [[nodiscard]] bool is_starved() const noexcept { return write_state_ == WriteState::starved; }

  /// Writes from the front of `queue`. The result arrives as an event, possibly within this call.
  void start_write(const SendQueue& queue);
  /// Applies that result to `queue`, and returns the byte count.
  SystemResult<std::size_t> finish_write(SendQueue& queue, int result) noexcept;

  /// These write within the call, and return the byte count, which is zero if the socket is full.
  SystemResult<std::size_t> write_now(Bytes bytes) noexcept;
  SystemResult<std::size_t> write_now(SendQueue& queue) noexcept;

  /// Requests the event after which to call `retry_write`.
  void wait_until_writable() { handle_.start(Operation::writable); }
  /// The same event, once the kernel has transmitted everything.
  void wait_until_transmitted();
  void retry_write() noexcept {
    if (!is_writing()) write_state_ = WriteState::idle;
  }

  SystemResult<> send_fin() noexcept;

  /// Asks the kernel. `has_backlog` says whether the caller still has output queued.
  [[nodiscard]] OutputStatus get_output_status(bool has_backlog) const noexcept;

  /// The same, after giving a delayed ACK time to arrive if the loop's clock is not the kernel's.
  [[nodiscard]] OutputStatus get_settled_output_status(bool has_backlog) const noexcept;

  // Failures that no read or write would reveal.

  /// Requests the events for which to call `record_state_change`.
  void watch_state() { handle_.start(Operation::state_change); }
  void record_state_change() noexcept { has_state_changed_ = true; }
  /// The socket's error, if its state has changed since the last call. Otherwise zero.
  [[nodiscard]] int take_state_error() noexcept {
    return std::exchange(has_state_changed_, false) ? get_socket().take_error() : 0;
  }

 private:
  enum class WriteState : std::uint8_t { idle, writing, blocked, starved };

  // The bits of `shutdown_mask_`.
  static constexpr std::uint8_t input_direction = 1;
  static constexpr std::uint8_t output_direction = 2;

  [[nodiscard]] bool has_sent_fin() const noexcept { return (shutdown_mask_ & output_direction) != 0; }
  [[nodiscard]] SocketApi& get_api() const noexcept { return handle_.loop().get_socket_api(); }
  SystemResult<std::size_t> record_write(SystemResult<std::size_t> result) noexcept;

  IoHandle handle_;
  std::uint64_t bytes_received_ = 0;
  std::uint64_t bytes_sent_ = 0;
  std::uint32_t write_size_ = 0;  // Of the write in flight.
  WriteState write_state_ = WriteState::idle;
  std::uint8_t shutdown_mask_ = 0;
  bool has_state_changed_ = false;
};

}  // namespace tactus::detail
