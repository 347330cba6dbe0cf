#pragma once

#include "errors.hpp"
#include "io_handle.hpp"

namespace tactus::detail {

/// The eventfd by which other threads wake the reactor. Its event needs no priority in a backlog, because every
/// iteration checks for posts and for a stop request.
class WakeupEvent final : private EventHandler {
 public:
  explicit WakeupEvent(LoopContext& loop)
      : handle_{loop, check_syscall(loop.get_system_api().open_event(), "eventfd"), *this} {
    handle_.start(Operation::readable);
  }

  [[nodiscard]] int fd() const noexcept { return handle_.fd(); }
  [[nodiscard]] IoDescriptor release() noexcept { return handle_.release(); }

 private:
  void on_event(const Event& /*event*/) override {
    handle_.loop().get_system_api().clear_event(fd());
    handle_.start(Operation::readable);
  }

  IoHandle handle_;
};

}  // namespace tactus::detail
