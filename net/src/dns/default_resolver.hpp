#pragma once

#include <tactus/net/resolver.hpp>

#include "loop_context.hpp"

namespace tactus::detail {

/// The reactor's `threaded_resolver`, which resolves names through the reactor's `SocketApi`.
[[nodiscard]] const Resolver& get_default_resolver(LoopContext& loop);

}  // namespace tactus::detail
