#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "buffer/send_queue.hpp"
#include "connection/connection_settings.hpp"

namespace tactus::detail {

/// What caused a send, as far as the connection can tell.
enum class SendCause : std::uint8_t {
  input,         ///< It was made while input was being delivered.
  pending_work,  ///< Deferred work that the data handler started is outstanding.
  unknown,
};

/// A connection's send queue and its back-pressure. It does no I/O. A `backlog` parameter is the size of all output
/// that has not been written, which under TLS includes ciphertext.
///
/// Reading pauses only when it is what makes the output grow, so that a feed does not hide its subscriber's input. If
/// both ends of a connection paused they would deadlock, so a client pauses only at the brink of `max_output`.
class Sender {
 public:
  [[nodiscard]] SendQueue& get_queue() noexcept { return queue_; }
  [[nodiscard]] const SendQueue& get_queue() const noexcept { return queue_; }

  /// Whether the backlog has reached `high_water` and not yet fallen to `low_water`.
  [[nodiscard]] bool is_backed_up() const noexcept { return is_backed_up_; }

  /// The backlog beyond which a send overflows. A client cannot stop in time for a large reply, so that has headroom.
  [[nodiscard]] std::size_t get_limit(SendCause cause, const ConnectionSettings& settings) const noexcept {
    const std::size_t limit = settings.options.max_output;
    const bool has_headroom = cause == SendCause::input && is_backed_up_ && settings.is_client();
    return has_headroom ? limit + std::min(limit, SIZE_MAX - limit) : limit;
  }

  void record_input(std::size_t size) noexcept {
    if (is_backed_up_) input_while_backed_up_ = std::min(input_while_backed_up_ + size, max_heartbeat_size);
  }

  /// Appends `bytes` if that needs no allocation and has no effect on back-pressure. They make the backlog `backlog`.
  [[nodiscard]] bool try_append(Bytes bytes, std::size_t backlog, bool is_reply,
                                const ConnectionSettings& settings) noexcept {
    if (is_backed_up_ || backlog >= settings.options.high_water || !queue_.try_append(bytes)) return false;
    if (is_reply) reply_size_ += bytes.size();
    return true;
  }

  /// `size` bytes have been queued, which made the backlog `backlog`. Returns whether reading must pause.
  [[nodiscard]] bool record_send(std::size_t size, std::size_t backlog, SendCause cause,
                                 const ConnectionSettings& settings) noexcept {
    if (cause == SendCause::input || (is_backed_up_ && is_late_reply(backlog, cause, settings))) reply_size_ += size;
    if (backlog < settings.options.high_water) return false;
    is_backed_up_ = true;
    if (settings.is_client()) return reply_size_ > 0 && backlog >= get_client_pause_threshold(settings);
    return reply_size_ >= settings.options.high_water;
  }

  /// `size` bytes have been written.
  void record_write(std::size_t size) noexcept { reply_size_ -= std::min(reply_size_, size); }

  /// Whether reading may resume after a write.
  [[nodiscard]] bool can_resume_reading(std::size_t backlog, const ConnectionSettings& settings) const noexcept {
    if (settings.is_client()) return backlog < get_client_pause_threshold(settings);
    return std::min(reply_size_, backlog) <= settings.options.low_water;
  }

  /// Returns whether a write has left no more than `low_water`, which ends the backed-up state.
  [[nodiscard]] bool try_drain(std::size_t backlog, const ConnectionSettings& settings) noexcept {
    if (backlog > settings.options.low_water) return false;
    is_backed_up_ = false;
    input_while_backed_up_ = 0;
    return true;
  }

 private:
  // Up to this much input during one backlog is taken for heartbeats, which cause no output.
  static constexpr std::size_t max_heartbeat_size = 4 * kibibyte;

  static std::size_t get_client_pause_threshold(const ConnectionSettings& settings) noexcept {
    return std::max(settings.options.max_output - settings.options.high_water, settings.options.high_water);
  }

  /// Whether a send that disregards the backlog is the result of input that was read despite it.
  [[nodiscard]] bool is_late_reply(std::size_t backlog, SendCause cause,
                                   const ConnectionSettings& settings) const noexcept {
    if (cause == SendCause::pending_work) return true;
    if (input_while_backed_up_ == 0) return false;
    return input_while_backed_up_ == max_heartbeat_size || backlog >= settings.options.max_output / 2;
  }

  std::size_t reply_size_ = 0;             // The output that input has caused, less what has been written since.
  [[no_unique_address]] SendQueue queue_;  // The members that follow fill its tail padding.
  std::uint16_t input_while_backed_up_ = 0;
  bool is_backed_up_ = false;
};

}  // namespace tactus::detail
