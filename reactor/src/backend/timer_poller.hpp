#pragma once

#include <cstdint>

#include <tactus/reactor/descriptor.hpp>

#include "slot_table.hpp"

namespace tactus::detail {

/// Finds the `HandleKind::timer` handles that are readable, whose events may be queued behind thousands of others.
/// It registers them with an epoll instance of their own, which the back end consults only when it has a backlog.
class TimerPoller {
 public:
  explicit TimerPoller(SlotTable& slots);

  /// Registers the slot if it is a timer and is not registered yet.
  void add(std::uint32_t slot_index, Slot& slot) noexcept {
    if (slot.kind == HandleKind::timer && !slot.is_in_timer_poller) register_slot(slot_index);
  }

  void remove(const Slot& slot) noexcept;

  /// Delivers an event that does not end the operation: the back end still delivers the one that does.
  void dispatch() noexcept;

 private:
  void register_slot(std::uint32_t slot_index) noexcept;

  SlotTable& slots_;
  Descriptor epoll_;
};

}  // namespace tactus::detail
