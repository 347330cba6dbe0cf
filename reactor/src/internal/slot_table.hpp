#pragma once

#include <array>
#include <cassert>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "error_sink.hpp"
#include "event.hpp"

namespace tactus::detail {

/// Identifies one use of a slot. The kernel holds these, never a pointer, so a late event cannot reach a newer handle.
struct SlotId {
  std::uint32_t index;
  std::uint32_t generation;
};

/// The reactor's record of one `IoHandle`.
struct Slot {
  [[nodiscard]] bool is_pending(Operation operation) const noexcept { return (pending & bit(operation)) != 0; }

  EventHandler* handler = nullptr;
  int fd = -1;  ///< In a free slot, the index of the next free slot.
  std::uint32_t generation = 0;
  std::uint16_t undispatched_read_count = 0;  ///< Reads whose bytes have left the socket and not reached the handler.
  HandleKind kind = HandleKind::general;
  std::uint8_t pending = 0;  ///< The operations that have started and not ended.

  // The back end defines the meaning of these.
  std::uint8_t registered = 0;  ///< What the kernel has been asked to do.
  std::uint8_t flags = 0;
  std::uint8_t read_count = 0;
  bool is_in_timer_poller = false;
};

/// Maps the identifiers in the kernel's events to handlers. Slots never move, but a handler can close and reuse any
/// slot, so look a slot up again with `find` after `deliver`.
class SlotTable {
 public:
  /// Leaves room for an operation beside a `SlotId` in 64 bits.
  static constexpr unsigned index_bits = 27;

  explicit SlotTable(ErrorSink& errors) noexcept : errors_{errors} {}

  std::uint32_t open(int fd, EventHandler& handler, HandleKind kind) {
    if (first_free_ < 0) add_free_slot();
    const auto index = static_cast<std::uint32_t>(first_free_);
    Slot& slot = (*this)[index];
    first_free_ = std::exchange(slot.fd, fd);
    slot.handler = &handler;
    slot.kind = kind;
    ++open_count_;
    return index;
  }

  void close(std::uint32_t index) noexcept {
    Slot& slot = (*this)[index];
    assert(slot.handler != nullptr);
    slot = {.fd = first_free_, .generation = slot.generation + 1};
    first_free_ = static_cast<int>(index);
    --open_count_;
  }

  [[nodiscard]] std::uint32_t get_open_count() const noexcept { return open_count_; }

  /// How many events have been delivered, except those of sends, which never wait in a backlog.
  [[nodiscard]] std::uint64_t get_event_count() const noexcept { return event_count_; }

  Slot& operator[](std::uint32_t index) noexcept {
    assert(index < slot_count_);
    return (*blocks_[index / block_size])[index % block_size];
  }

  [[nodiscard]] SlotId get_id(std::uint32_t index) noexcept { return {index, (*this)[index].generation}; }

  /// Null if that handle has been released.
  Slot* find(SlotId id) noexcept {
    Slot& slot = (*this)[id.index];
    return slot.generation == id.generation ? &slot : nullptr;
  }

  /// For an event that is soon to be delivered. With thousands of connections its slot and its handler miss the cache.
  void prefetch_slot(std::uint32_t index) noexcept { __builtin_prefetch(&(*this)[index]); }
  void prefetch_handler(std::uint32_t index) noexcept {
    constexpr std::size_t max_handler_size = 320;  // A connection's.
    const auto address = reinterpret_cast<std::uintptr_t>((*this)[index].handler);
    for (std::size_t offset = 0; offset < max_handler_size; offset += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(address + offset));
    }
  }

  /// Passes an event to the slot's handler.
  void deliver(Slot& slot, const Event& event) noexcept {
    assert(slot.is_pending(event.operation));
    if (event.last) slot.pending &= ~bit(event.operation);
    if (event.operation != Operation::send) ++event_count_;
    try {
      slot.handler->on_event(event);
    } catch (...) {
      errors_.report(std::current_exception());
    }
  }

 private:
  static constexpr std::uint32_t block_size = 256;
  using Block = std::array<Slot, block_size>;

  void add_free_slot() {
    assert(slot_count_ < 1U << index_bits);
    if (slot_count_ % block_size == 0) blocks_.push_back(std::make_unique<Block>());
    first_free_ = static_cast<int>(slot_count_++);
  }

  std::vector<std::unique_ptr<Block>> blocks_;
  std::uint32_t slot_count_ = 0;
  std::uint32_t open_count_ = 0;
  std::uint64_t event_count_ = 0;
  int first_free_ = -1;
  ErrorSink& errors_;
};

}  // namespace tactus::detail
