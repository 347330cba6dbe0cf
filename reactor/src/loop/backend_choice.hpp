#pragma once

#include <memory>
#include <string>

#include <tactus/reactor/reactor.hpp>

#include "io_backend.hpp"
#include "loop_context.hpp"

namespace tactus::detail {

struct BackendChoice {
  std::unique_ptr<IoBackend> backend;
  Backend kind;
  std::string reason;
};

/// Creates the back end that the environment, `options`, TACTUS_BACKEND and the kernel allow.
BackendChoice choose_backend(LoopContext& loop, SlotTable& slots, const ReactorOptions& options);

}  // namespace tactus::detail
