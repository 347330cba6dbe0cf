#pragma once

#include <memory>

#include <tactus/reactor/reactor.hpp>

#include "io_backend.hpp"

namespace tactus::detail {

/// Throws `std::system_error` if epoll_create1 fails.
std::unique_ptr<IoBackend> make_epoll_backend(SlotTable& slots, const ReactorOptions& options);

}  // namespace tactus::detail
