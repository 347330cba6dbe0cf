#pragma once

#include <cstdint>
#include <utility>

#include <tactus/net/close_event.hpp>

#include "connection/connection_settings.hpp"
#include "transport/output_status.hpp"

namespace tactus::detail {

/// What a connection is waiting for, apart from the delivery of its output.
enum class WaitKind : std::uint8_t {
  nothing,          ///< Reading is paused, or the connection is half open at the user's request.
  handshake,        ///< Bounded by `handshake_timeout`.
  input,            ///< By `read_timeout`.
  reply,            ///< The peer has ended, and deferred work owes it a reply. By `reply_timeout`.
  follow_up,        ///< The peer has ended, and another thread may still send. By `follow_up_window`.
  consumer,         ///< The socket has failed, and input is undelivered. By `write_timeout`.
  output,           ///< Closing: only the write timeout applies.
  acknowledgement,  ///< The same, where no event announces the last ACK, so that it is polled for.
  peer_end,         ///< Closing, after the FIN. By `linger_timeout`, from when all output is acknowledged.
};

/// Computes a connection's next deadline from timestamps. It reads no clock and does no I/O.
///
/// Asking the kernel after each write would cost a system call, so acknowledgements are sampled, 16 times for each
/// write timeout and only while output is outstanding.
class TimeoutTracker {
 public:
  struct Deadline {
    TimePoint time;
    CloseReason reason;  ///< A clean one if the connection is to close without a failure.
  };

  /// These are stamped by the next `update`, whose time is later than the events, so that no timeout is early.
  void record_input() noexcept { activity_ |= input_activity; }
  void record_output() noexcept { activity_ |= output_activity; }
  [[nodiscard]] bool has_recorded_output() const noexcept { return (activity_ & output_activity) != 0; }

  /// Call it once an iteration in which anything happened.
  void update(TimePoint now, WaitKind wait) noexcept {
    stamp_activity(now, wait);
    activity_ = 0;
  }

  /// The same with a time that may precede the events, which the next `update` therefore stamps again.
  void stamp_activity(TimePoint now, WaitKind wait) noexcept;

  /// Takes in what the kernel says about the output.
  void record_sample(TimePoint now, const OutputStatus& status, const ConnectionSettings& settings) noexcept;

  [[nodiscard]] WaitKind get_wait() const noexcept { return wait_; }
  [[nodiscard]] TimePoint get_last_activity() const noexcept { return last_activity_; }
  [[nodiscard]] TimePoint get_last_progress() const noexcept { return last_progress_; }

  /// Restarts the handshake timeout, once, because it is the peer that has been waiting.
  void extend_handshake(TimePoint now) noexcept {
    if (!std::exchange(is_handshake_extended_, true)) wait_start_ = now;
  }

  /// Counts the time without progress from `now`.
  void restart_progress(TimePoint now) noexcept {
    output_ = Output::in_flight;
    last_progress_ = last_sample_ = now;
  }

  /// The earliest timeout. It is reliable only after a sample. `max_idle_timeout` applies unless output is delayed.
  [[nodiscard]] Deadline get_deadline(const ConnectionSettings& settings, Duration idle_timeout,
                                      Duration max_idle_timeout) const noexcept;

  /// Whether output has been written that no sample has shown to be acknowledged.
  [[nodiscard]] bool needs_sample() const noexcept { return output_ != Output::acknowledged; }

  /// When the next sample is due, or the maximum.
  [[nodiscard]] TimePoint get_sample_time(const ConnectionSettings& settings) const noexcept;

 private:
  enum class Output : std::uint8_t {
    acknowledged,
    in_flight,  ///< Written, and presumably on its way.
    delayed,    ///< The last sample found it waiting for the peer.
  };

  static constexpr std::uint8_t input_activity = 1;
  static constexpr std::uint8_t output_activity = 2;

  TimePoint last_activity_;
  TimePoint
      wait_start_;  // During `WaitKind::nothing`, an offset from the epoch: the time already spent waiting for input.
  TimePoint last_progress_;
  TimePoint last_sample_;
  std::uint32_t progress_ = 0;  // `OutputStatus::progress` at the last sample.
  WaitKind wait_ = WaitKind::nothing;
  Output output_ = Output::acknowledged;
  std::uint8_t activity_ = input_activity;
  bool is_handshake_extended_ = false;
};

}  // namespace tactus::detail
