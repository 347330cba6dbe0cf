#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <span>

#include "event.hpp"
#include "loop_context.hpp"

namespace tactus::detail {

/// A descriptor that is registered with a reactor. Each operation ends with one last event to the handler, and starting
/// one that is pending does nothing. No event follows the handle's destruction. The loop must outlive it.
class IoHandle {
 public:
  IoHandle(LoopContext& loop, IoDescriptor descriptor, EventHandler& handler, HandleKind kind = HandleKind::general);
  IoHandle(const IoHandle&) = delete;
  IoHandle& operator=(const IoHandle&) = delete;
  ~IoHandle() { static_cast<void>(release()); }

  /// -1 after `release`.
  [[nodiscard]] int fd() const noexcept { return fd_; }
  [[nodiscard]] LoopContext& loop() const noexcept { return loop_; }

  [[nodiscard]] bool is_pending(Operation operation) const noexcept;

  /// Whether a receive has taken bytes from the socket, and its event waits for a later iteration.
  [[nodiscard]] bool has_undispatched_input() const noexcept;

  /// Starts any operation except `Operation::send`.
  void start(Operation operation);

  /// Writes what the socket accepts without waiting, which may be a prefix, or fails with `-EAGAIN`. Only in
  /// `Phase::output`, and one at a time. The bytes must stay valid until the event, which arrives before this returns
  /// or during the next wait. Its handler may only record the result: it must start no operation and call no user code.
  void send(std::span<const iovec> buffers);

  /// Cancels every operation and returns the descriptor. No operation can be started afterwards.
  [[nodiscard]] IoDescriptor release() noexcept;

 private:
  LoopContext& loop_;
  int fd_;
  std::uint32_t slot_index_;
};

}  // namespace tactus::detail
