#include "connection/timeout_tracker.hpp"

#include <algorithm>
#include <utility>

#include <tactus/reactor/detail/work_token.hpp>

namespace tactus::detail {
namespace {

TimePoint add_timeout(TimePoint start, Duration timeout) noexcept {
  return TimePoint{saturating_add(start.time_since_epoch(), timeout)};
}

Duration get_sample_interval(Duration write_timeout) noexcept {
  return write_timeout == never ? never : std::max<Duration>(write_timeout / 16, 1ms);
}

}  // namespace

void TimeoutTracker::stamp_activity(TimePoint now, WaitKind wait) noexcept {
  if (activity_ != 0) last_activity_ = now;
  if ((activity_ & output_activity) != 0 && output_ == Output::acknowledged) restart_progress(now);

  const WaitKind previous = std::exchange(wait_, wait);
  if (wait != WaitKind::input && wait != WaitKind::nothing) {
    if (wait != previous) wait_start_ = now;
    return;
  }
  // The read timeout counts only the time spent waiting for input.
  Duration elapsed{};
  if ((activity_ & input_activity) == 0) {
    if (previous == WaitKind::input) elapsed = now - wait_start_;
    if (previous == WaitKind::nothing) elapsed = wait_start_.time_since_epoch();
  }
  wait_start_ = wait == WaitKind::input ? now - elapsed : TimePoint{elapsed};
}

void TimeoutTracker::record_sample(TimePoint now, const OutputStatus& status,
                                   const ConnectionSettings& settings) noexcept {
  const bool has_progress = std::exchange(progress_, status.progress) != status.progress;
  const bool has_bytes_in_flight = status.unacknowledged > status.unsent;
  const bool is_delayed = status.is_pending && (!has_progress || !has_bytes_in_flight || status.unsent > 0);
  if (output_ == Output::acknowledged) {
    last_progress_ = now;
  } else if (has_progress) {
    // The progress was made at some time since the last sample. With bytes in flight the peer may have died, so assume
    // the earliest, and detect that within the timeout. Otherwise it is alive, so assume the latest, and never be
    // early.
    const Duration interval = std::min(get_sample_interval(settings.options.write_timeout), now - last_sample_);
    last_progress_ = has_bytes_in_flight ? now - interval : now;
  }
  // A slow reader is not idle.
  if (has_progress && (is_delayed || output_ == Output::delayed)) last_activity_ = now;
  if (status.is_pending && wait_ == WaitKind::peer_end) wait_start_ = now;
  last_sample_ = now;
  output_ = is_delayed ? Output::delayed : status.is_pending ? Output::in_flight : Output::acknowledged;
}

TimeoutTracker::Deadline TimeoutTracker::get_deadline(const ConnectionSettings& settings, Duration idle_timeout,
                                                      Duration max_idle_timeout) const noexcept {
  Deadline earliest{TimePoint::max(), CloseReason::closed};
  const auto consider = [&earliest](TimePoint start, Duration timeout, CloseReason reason) {
    if (const TimePoint time = add_timeout(start, timeout); time < earliest.time) earliest = {time, reason};
  };
  const ConnectionOptions& options = settings.options;
  const TimePoint quiet_since = std::max(wait_start_, last_activity_);

  if (needs_sample()) consider(last_progress_, options.write_timeout, CloseReason::write_timeout);
  switch (wait_) {
    case WaitKind::handshake:
      consider(wait_start_, settings.handshake_timeout, CloseReason::handshake_timeout);
      return earliest;
    case WaitKind::peer_end:
      consider(quiet_since, options.linger_timeout, CloseReason::closed);
      return earliest;
    case WaitKind::output:
    case WaitKind::acknowledgement:
      return earliest;
    case WaitKind::input:
      consider(wait_start_, options.read_timeout, CloseReason::read_timeout);
      break;
    case WaitKind::reply:
      // Output that waits for a slow reader is the write timeout's concern.
      if (output_ != Output::delayed) consider(quiet_since, options.reply_timeout, CloseReason::reply_timeout);
      break;
    case WaitKind::follow_up:
      consider(last_activity_, follow_up_window, CloseReason::peer_closed);
      break;
    case WaitKind::consumer:
      consider(quiet_since, options.write_timeout, CloseReason::reset);
      break;
    case WaitKind::nothing:
      break;
  }
  if (output_ != Output::delayed) idle_timeout = std::min(idle_timeout, max_idle_timeout);
  consider(last_activity_, idle_timeout, CloseReason::idle_timeout);
  return earliest;
}

TimePoint TimeoutTracker::get_sample_time(const ConnectionSettings& settings) const noexcept {
  if (!needs_sample()) return TimePoint::max();
  Duration interval = get_sample_interval(settings.options.write_timeout);
  if (wait_ == WaitKind::acknowledgement) {
    interval = std::min(interval, std::clamp<Duration>((last_sample_ - wait_start_) / 2, 1ms, 250ms));
  }
  return add_timeout(last_sample_, interval);
}

}  // namespace tactus::detail
