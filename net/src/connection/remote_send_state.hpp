#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include <tactus/net/connection.hpp>

#include "buffer/memory_budget.hpp"
#include "mpsc_queue.hpp"

namespace tactus::detail {

class RemoteCall;

/// What the `RemoteConnection`s of one connection share with it. Any thread.
struct RemoteSendState {
  RemoteSendState(Remote remote, Connection connection, std::size_t max_output, std::shared_ptr<MemoryBudget> budget)
      : remote{std::move(remote)}, connection{connection}, max_output{max_output}, budget{std::move(budget)} {}

  const Remote remote;
  const Connection connection;
  const std::size_t max_output;
  const std::shared_ptr<MemoryBudget> budget;  ///< Null for a client.

  std::atomic<bool> accepts_sends{true};
  std::atomic<std::size_t> queued_size{0};     ///< Of the sends that have not reached the reactor.
  std::atomic<std::size_t> post_count{0};      ///< Calls of any kind that have not finished there.
  MpscQueue<std::weak_ptr<RemoteCall>> calls;  ///< The same calls, which their posts own. The reactor consumes it.
};

}  // namespace tactus::detail
