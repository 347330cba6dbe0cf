#include "io_handle.hpp"

#include <cassert>

#include "loop/event_loop.hpp"

namespace tactus::detail {
namespace {

EventLoop& to_event_loop(LoopContext& loop) noexcept { return static_cast<EventLoop&>(loop); }

}  // namespace

IoHandle::IoHandle(LoopContext& loop, IoDescriptor descriptor, EventHandler& handler, HandleKind kind)
    : loop_{loop}, fd_{descriptor.get()}, slot_index_{to_event_loop(loop).get_slots().open(fd_, handler, kind)} {
  static_cast<void>(descriptor.release());
}

bool IoHandle::is_pending(Operation operation) const noexcept {
  return fd_ >= 0 && to_event_loop(loop_).get_slots()[slot_index_].is_pending(operation);
}

bool IoHandle::has_undispatched_input() const noexcept {
  return fd_ >= 0 && to_event_loop(loop_).get_slots()[slot_index_].undispatched_read_count > 0;
}

void IoHandle::start(Operation operation) {
  assert(fd_ >= 0 && operation != Operation::send);
  EventLoop& loop = to_event_loop(loop_);
  Slot& slot = loop.get_slots()[slot_index_];
  if (slot.is_pending(operation)) return;
  slot.pending |= bit(operation);
  try {
    loop.get_backend().start(slot_index_, operation);
  } catch (...) {
    slot.pending &= ~bit(operation);
    throw;
  }
}

void IoHandle::send(std::span<const iovec> buffers) {
  assert(fd_ >= 0 && !is_pending(Operation::send));
  EventLoop& loop = to_event_loop(loop_);
  loop.get_slots()[slot_index_].pending |= bit(Operation::send);
  loop.get_backend().send(slot_index_, buffers);
}

IoDescriptor IoHandle::release() noexcept {
  if (fd_ < 0) return {};
  EventLoop& loop = to_event_loop(loop_);
  loop.get_backend().cancel(slot_index_);
  loop.get_slots().close(slot_index_);
  return {loop.get_socket_api(), std::exchange(fd_, -1)};
}

}  // namespace tactus::detail
