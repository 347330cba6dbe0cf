#pragma once

#include <algorithm>
#include <cstdint>

namespace tactus::stress {

struct TrafficCounters {
  std::uint64_t opened = 0;
  std::uint64_t failed_connects = 0;
  std::uint64_t messages = 0;
  std::uint64_t bytes_echoed = 0;
  std::uint64_t stalls = 0;
  std::uint64_t resets = 0;               ///< Calls of `abort`, by either end.
  std::uint64_t evictions = 0;            ///< Connections that a server closed at its memory limit.
  std::uint64_t peak_buffered_bytes = 0;  ///< The most that a memory-limited server held for its stalled connections.

  // Violations.
  std::uint64_t wrong_bytes = 0;         ///< Echoed bytes that differ from, or exceed, those sent.
  std::uint64_t lost_bytes = 0;          ///< Reported as acknowledged, and never delivered to the receiver's handler.
  std::uint64_t dropped = 0;             ///< Connections that failed without a cause, or never closed.
  std::uint64_t misreported_closes = 0;  ///< Close events that contradict what happened to the connection.
  std::uint64_t failed_handshakes = 0;
  std::uint64_t budget_violations = 0;  ///< Samples in which a server held more than its limit, or than it reported.

  TrafficCounters& operator+=(const TrafficCounters& other) noexcept {
    opened += other.opened;
    failed_connects += other.failed_connects;
    messages += other.messages;
    bytes_echoed += other.bytes_echoed;
    stalls += other.stalls;
    resets += other.resets;
    evictions += other.evictions;
    peak_buffered_bytes = std::max(peak_buffered_bytes, other.peak_buffered_bytes);
    wrong_bytes += other.wrong_bytes;
    lost_bytes += other.lost_bytes;
    dropped += other.dropped;
    misreported_closes += other.misreported_closes;
    failed_handshakes += other.failed_handshakes;
    budget_violations += other.budget_violations;
    return *this;
  }
};

}  // namespace tactus::stress
