#include <format>
#include <stdexcept>

#include <tactus/net/udp_sessions.hpp>

#include "udp/receive_barrier.hpp"

namespace tactus::detail {

void validate_session_options(const SessionOptions& options) {
  if (options.idle_timeout > 0ns) return;
  throw std::invalid_argument{
      std::format("SessionOptions::idle_timeout must be positive, got {}ns", options.idle_timeout.count())};
}

bool has_delivered_datagrams(Reactor& reactor, TimePoint time) {
  return get_loop(reactor)->get_service<ReceiveBarrier>().has_delivered(time);
}

}  // namespace tactus::detail
