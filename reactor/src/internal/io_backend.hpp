#pragma once

#include <sys/uio.h>

#include <chrono>
#include <cstdint>
#include <span>

#include "slot_table.hpp"
#include "socket_api.hpp"
#include "system_api.hpp"
#include "time_budget.hpp"

namespace tactus::detail {

enum class Wait : std::uint8_t {
  no,
  bounded,  ///< For at most `bounded_wait_timeout`.
  yes,
};

constexpr std::chrono::milliseconds bounded_wait_timeout{1};

/// The interface between the event loop and the kernel. `Operation` and `IoHandle` define the operations.
class IoBackend {
 public:
  virtual ~IoBackend() = default;

  /// Both outlive the back end, since a descriptor or a `Remote` can outlive its reactor.
  [[nodiscard]] virtual SocketApi& get_socket_api() const noexcept = 0;
  [[nodiscard]] virtual SystemApi& get_system_api() const noexcept = 0;

  /// Starts any operation except a send. The slot already records it as pending.
  virtual void start(std::uint32_t slot_index, Operation operation) = 0;

  virtual void send(std::uint32_t slot_index, std::span<const iovec> buffers) = 0;

  /// Removes the kernel's references to the slot's descriptor, which is about to be closed.
  virtual void cancel(std::uint32_t slot_index) noexcept = 0;

  /// Whether there are events to dispatch already, in which case `wait` must not block.
  [[nodiscard]] virtual bool has_work() const noexcept = 0;

  /// After `dispatch`: whether an event that was ready at the last `wait` may still be undelivered.
  [[nodiscard]] virtual bool has_backlog() const noexcept = 0;

  /// Completes the sends, when no `wait` follows.
  virtual void submit() = 0;

  /// Submits the started operations and collects the events. It delivers only those of sends.
  virtual void wait(Wait wait) = 0;

  /// Delivers the collected events, within the budgets, and those of timers regardless. Returns whether there were any.
  virtual bool dispatch(TimeBudget& time_budget) = 0;
};

/// The base of the io_uring and epoll back ends.
class KernelBackend : public IoBackend {
 public:
  [[nodiscard]] SocketApi& get_socket_api() const noexcept final { return get_kernel_socket_api(); }
  [[nodiscard]] SystemApi& get_system_api() const noexcept final { return get_kernel_system_api(); }
};

}  // namespace tactus::detail
