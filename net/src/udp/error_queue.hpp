#pragma once

#include <optional>

#include "socket_api.hpp"

namespace tactus::detail {

/// Removes one entry from a socket's error queue, which options such as IP_RECVERR fill. Returns its errno if it is an
/// ICMP error, zero for any other entry, and nothing if the queue is empty.
[[nodiscard]] std::optional<int> pop_error_queue(SocketApi& api, int fd) noexcept;

}  // namespace tactus::detail
