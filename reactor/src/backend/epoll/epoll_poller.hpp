#pragma once

#include <sys/epoll.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include <tactus/reactor/descriptor.hpp>

#include "io_backend.hpp"

namespace tactus::detail {

/// Runs every operation except sends on an epoll instance.
///
/// It is level-triggered by default, so the kernel queues the ready descriptors and reports them round-robin. A
/// registration outlasts its operation, which is nearly always restarted at once, and is narrowed when it reports an
/// event for an operation that is not pending.
///
/// Level triggering makes the kernel poll a descriptor again after each event. To save that, a socket that every read
/// drains is edge-triggered until a read may have left data behind.
class EpollPoller {
 public:
  EpollPoller(SlotTable& slots, std::size_t max_events, std::size_t read_size);

  void start(std::uint32_t slot_index, Operation operation);
  void cancel(std::uint32_t slot_index) noexcept;

  /// The epoll instance, which is readable when the kernel has an event.
  [[nodiscard]] int fd() const noexcept { return epoll_.get(); }

  /// Calls epoll_wait, unless events from the last call have yet to be dispatched.
  void collect_events(Wait wait);

  /// Equivalent to `collect_events(Wait::no)` when `fd` was reported readable. If only one descriptor is registered,
  /// and only for input, it infers the event without a system call.
  void collect_reported_events();

  void dispatch(TimeBudget& time_budget);

  /// Whether there is anything to `dispatch`.
  [[nodiscard]] bool has_events() const noexcept { return next_index_ < event_count_ || !failures_.empty(); }

  /// Whether an event that was ready at the last `collect_events` may still be undelivered.
  [[nodiscard]] bool has_backlog() const noexcept { return !has_drained_kernel_ || next_index_ < event_count_; }

 private:
  /// An operation for which epoll_ctl failed.
  struct Failure {
    SlotId id;
    Event event;
  };

  int set_interest(std::uint32_t slot_index, std::uint8_t interest) noexcept;
  void dispatch_event(SlotId id, std::uint32_t events);
  Slot* find_pending(SlotId id, Operation operation) noexcept;
  void notify(SlotId id, Operation operation);
  void receive(SlotId id);
  void update_trigger_mode(std::uint32_t slot_index, bool was_short_read) noexcept;

  SlotTable& slots_;
  Descriptor epoll_;
  std::vector<epoll_event> events_;
  std::size_t event_count_ = 0;
  std::size_t next_index_ = 0;
  bool has_drained_kernel_ = true;
  std::vector<Failure> failures_;
  std::vector<char> read_buffer_;
  std::size_t registered_count_ = 0;
  std::uint32_t registered_index_xor_ = 0;  // The XOR of the registered slots' indexes: with one slot, its index.
};

}  // namespace tactus::detail
