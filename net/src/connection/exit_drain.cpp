#include "connection/exit_drain.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "connection/connection_core.hpp"
#include "environment.hpp"

namespace tactus::detail {
namespace {

// Longer than a delayed ACK. Under a manual clock it is the whole wait, since a test's peer is on this thread.
constexpr Duration min_stall_timeout = 250ms;

/// One pass over the connections. Returns the sockets that are full, as a prefix of `blocked_sockets`.
std::span<pollfd> advance_drain(LoopContext& loop, Network::SetList& sets, TimePoint start,
                                std::span<pollfd> blocked_sockets) noexcept {
  const TimePoint now{loop.get_system_api().read_clock(CLOCK_MONOTONIC)};
  std::size_t blocked_count = 0;
  for (auto position = sets.begin(); position != sets.end();) {
    const std::shared_ptr<ConnectionSet> set = *position++;
    set->retire();
    const ConnectionOptions& options = set->get_settings().options;
    const Duration stall_timeout = loop.get_time_source() != nullptr && loop.get_environment() == nullptr
                                       ? min_stall_timeout
                                       : std::max<Duration>(options.linger_timeout, min_stall_timeout);
    set->for_each_connection([&](ConnectionCore& core) {
      const TimePoint last_progress = core.drain(now);
      if (now - last_progress >= stall_timeout || now - start >= options.exit_timeout) {
        // If the kernel has the whole stream it goes on delivering it, which a reset would prevent.
        core.close_now(CloseReason::write_timeout);
      }
      if (core.get_lifecycle().is_closed()) return core.destroy();
      if (core.get_backlog_size() > 0 && blocked_count < blocked_sockets.size()) {
        blocked_sockets[blocked_count++] = {.fd = core.get_transport().get_fd(), .events = POLLOUT, .revents = 0};
      }
    });
  }
  return blocked_sockets.first(blocked_count);
}

}  // namespace

void drain_connections(LoopContext& loop, Network::SetList& sets) noexcept {
  const TimePoint start{loop.get_system_api().read_clock(CLOCK_MONOTONIC)};
  for (const auto& set : sets) set->for_each_connection([&](ConnectionCore& core) { core.begin_drain(start); });

  std::array<pollfd, 64> storage{};  // Any other sockets are retried when the wait times out.
  std::span<pollfd> blocked_sockets;
  const auto try_finish = [&] {
    blocked_sockets = advance_drain(loop, sets, start, storage);
    return sets.empty();
  };
  if (Environment* environment = loop.get_environment()) return environment->block_until(try_finish);
  // No event announces an ACK, so poll for it.
  while (!try_finish()) loop.get_socket_api().wait_for_sockets(blocked_sockets, 1ms);
}

}  // namespace tactus::detail
