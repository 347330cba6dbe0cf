// Checks of what both ends of a connection observed. They do no I/O, so that tests can inject any fault.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <tactus/net/close_event.hpp>

#include "traffic/traffic_counters.hpp"

namespace tactus::stress {

/// What one end of a connection did and was told.
struct EndpointRecord {
  std::uint64_t bytes_sent = 0;      ///< Accepted by `send`.
  std::uint64_t bytes_received = 0;  ///< Delivered to the data handler.
  bool called_abort = false;
  std::optional<CloseEvent> close_event{};
};

/// One connection to an echo server, which closes only after the client's `shutdown`.
struct ConnectionRecord {
  EndpointRecord client{};
  EndpointRecord server{};
  bool called_shutdown = false;  ///< By the client.
  bool has_stalled = false;      ///< Only a connection that has stalled holds enough memory to be evicted.
};

/// Adds the violations in `record` to `counters`, and returns true if there are none. Both ends must have closed.
bool verify_connection(const ConnectionRecord& record, TrafficCounters& counters);

/// All of `record` in one line, for diagnosing a violation.
[[nodiscard]] std::string describe_connection(const ConnectionRecord& record);

/// A server's memory at one instant.
struct MemorySample {
  std::size_t limit;
  std::size_t held_bytes;      ///< Queued output and unread input, summed over open connections.
  std::size_t reported_bytes;  ///< `ServerStats::buffered_bytes`.
};

/// Counts a violation if the server holds more than 17/16 of its limit, or more than it reports. The margin allows for
/// the allocations between two of the server's own checks.
void verify_memory(const MemorySample& sample, TrafficCounters& counters);

}  // namespace tactus::stress
