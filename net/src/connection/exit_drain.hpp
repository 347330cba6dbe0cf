#pragma once

#include "connection/network.hpp"

namespace tactus::detail {

/// Blocks until the connections of the retired `sets` have delivered their output, and destroys them, which empties
/// `sets`. A connection is given up after `linger_timeout` without progress, or `exit_timeout` in total.
///
/// It does not use the event loop: that would run the user's callbacks, and may belong to another thread's io_uring.
void drain_connections(LoopContext& loop, Network::SetList& sets) noexcept;

}  // namespace tactus::detail
