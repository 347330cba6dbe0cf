#include "traffic/connection_oracle.hpp"

#include <algorithm>
#include <format>

namespace tactus::stress {
namespace {

/// One end of a closed connection.
struct Endpoint {
  explicit Endpoint(const EndpointRecord& record)
      : record{record}, event{record.close_event.value_or(CloseEvent{.reason = CloseReason::failed})} {}

  [[nodiscard]] bool was_evicted() const { return event.reason == CloseReason::memory_limit; }

  /// Whether this end reset the connection, and so may discard its own input.
  [[nodiscard]] bool sent_reset() const { return record.called_abort || was_evicted(); }

  const EndpointRecord& record;
  CloseEvent event;
};

std::uint64_t subtract_or_zero(std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); }

std::uint64_t count_lost_bytes(const Endpoint& sender, const Endpoint& receiver) {
  if (receiver.sent_reset()) return 0;
  const std::uint64_t acknowledged = subtract_or_zero(sender.record.bytes_sent, sender.event.unsent);
  return subtract_or_zero(acknowledged, receiver.record.bytes_received);
}

/// `clean_reason` is what `self` must report if the connection ends in order.
bool is_misreported(const Endpoint& self, const Endpoint& peer, CloseReason clean_reason) {
  const CloseReason reason = self.event.reason;
  if (self.event.unsent > self.record.bytes_sent) return true;
  if (self.event.clean() && self.event.unsent > 0) return true;
  if (self.was_evicted()) return false;
  // When both ends reset the connection, either may be first.
  if (peer.sent_reset() && reason == CloseReason::reset) return false;
  if (self.record.called_abort) return reason != CloseReason::aborted;
  if (peer.sent_reset()) return true;
  // A failure without a cause is counted as a dropped connection instead.
  return self.event.clean() && (reason != clean_reason || self.record.bytes_received != peer.record.bytes_sent);
}

std::string describe_endpoint(const Endpoint& endpoint) {
  return std::format("sent {} bytes ({} unacknowledged), received {}, {}closed as \"{}\"", endpoint.record.bytes_sent,
                     endpoint.event.unsent, endpoint.record.bytes_received,
                     endpoint.record.called_abort ? "called abort, " : "", to_string(endpoint.event.reason));
}

}  // namespace

bool verify_connection(const ConnectionRecord& record, TrafficCounters& counters) {
  const Endpoint client{record.client};
  const Endpoint server{record.server};
  const std::uint64_t lost_bytes = count_lost_bytes(client, server) + count_lost_bytes(server, client);
  const int misreported_count = (is_misreported(client, server, CloseReason::closed) ? 1 : 0) +
                                (is_misreported(server, client, CloseReason::peer_closed) ? 1 : 0);
  const bool is_complete = record.called_shutdown && client.event.clean() && server.event.clean() &&
                           record.client.bytes_received >= record.client.bytes_sent;
  const bool has_cause = server.was_evicted() ? record.has_stalled : record.client.called_abort || server.sent_reset();
  const bool is_dropped = !is_complete && !has_cause;

  counters.lost_bytes += lost_bytes;
  counters.misreported_closes += misreported_count;
  if (is_dropped) ++counters.dropped;
  if (server.was_evicted()) ++counters.evictions;
  return lost_bytes == 0 && misreported_count == 0 && !is_dropped;
}

std::string describe_connection(const ConnectionRecord& record) {
  return std::format("{}client {}{}; server {}", record.has_stalled ? "after a stall, " : "",
                     record.called_shutdown ? "called shutdown, " : "", describe_endpoint(Endpoint{record.client}),
                     describe_endpoint(Endpoint{record.server}));
}

void verify_memory(const MemorySample& sample, TrafficCounters& counters) {
  counters.peak_buffered_bytes = std::max<std::uint64_t>(counters.peak_buffered_bytes, sample.held_bytes);
  if (sample.held_bytes > std::min(sample.limit + sample.limit / 16, sample.reported_bytes)) {
    ++counters.budget_violations;
  }
}

}  // namespace tactus::stress
