#pragma once

#include <memory>

#include <tactus/reactor/reactor.hpp>

#include "io_backend.hpp"

namespace tactus::detail {

/// Throws `std::system_error` if io_uring is unavailable.
std::unique_ptr<IoBackend> make_uring_backend(SlotTable& slots, const ReactorOptions& options);

}  // namespace tactus::detail
