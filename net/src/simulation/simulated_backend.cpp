#include "simulation/simulated_backend.hpp"

#include <algorithm>

namespace tactus::detail::simulation {

// `Slot::registered` is one while the slot is in `ready_slots_`.

SimulatedBackend::SimulatedBackend(std::shared_ptr<Kernel> kernel, LoopContext& loop, SlotTable& slots,
                                   std::size_t read_size)
    : kernel_{std::move(kernel)}, loop_{loop}, slots_{slots}, read_size_{read_size} {}

void SimulatedBackend::start(std::uint32_t slot_index, Operation /*operation*/) {
  File& file = *kernel_->find_file(slots_[slot_index].fd);
  file.observer = this;
  file.slot_index = slot_index;
  on_file_changed(slot_index);
}

void SimulatedBackend::send(std::uint32_t slot_index, std::span<const iovec> buffers) {
  Slot& slot = slots_[slot_index];
  const SystemResult<std::size_t> count = kernel_->send(slot.fd, buffers);
  slots_.deliver(slot, {Operation::send, count ? static_cast<int>(*count) : -count.error()});
}

void SimulatedBackend::cancel(std::uint32_t slot_index) noexcept {
  kernel_->find_file(slots_[slot_index].fd)->observer = nullptr;
}

unsigned SimulatedBackend::get_ready_operations(const Slot& slot) const noexcept {
  const File& file = *kernel_->find_file(slot.fd);
  const unsigned events = file.get_poll_events();
  unsigned operations = 0;
  if ((events & POLLIN) != 0) operations |= bit(Operation::readable) | bit(Operation::receive);
  if ((events & POLLOUT) != 0) operations |= bit(Operation::writable);
  if ((events & POLLHUP) != 0 && file.has_state_changed) operations |= bit(Operation::state_change);
  return operations & slot.pending;
}

void SimulatedBackend::on_file_changed(std::uint32_t slot_index) noexcept {
  Slot& slot = slots_[slot_index];
  if (slot.registered != 0 || get_ready_operations(slot) == 0) return;
  slot.registered = 1;
  ready_slots_.push_back(slots_.get_id(slot_index));
  loop_.wake_if_idle();
}

bool SimulatedBackend::dispatch(TimeBudget& /*time_budget*/) {
  batch_.clear();
  batch_.swap(ready_slots_);
  for (const SlotId id : batch_) {
    if (Slot* slot = slots_.find(id)) slot->registered = 0;
    for (const Operation operation :
         {Operation::receive, Operation::readable, Operation::writable, Operation::state_change}) {
      Slot* slot = slots_.find(id);
      if (slot != nullptr && slot->is_pending(operation) && (get_ready_operations(*slot) & bit(operation)) != 0)
        deliver_event(*slot, operation);
    }
  }
  return !batch_.empty();
}

void SimulatedBackend::deliver_event(Slot& slot, Operation operation) {
  if (operation == Operation::receive) {
    const std::size_t size =
        std::clamp(kernel_->get_queue_size(slot.fd, SocketQueue::unread).value_or(0), 1UZ, read_size_);
    if (read_buffer_.size() < size) read_buffer_.resize(size);
    const SystemResult<std::size_t> count = kernel_->receive(slot.fd, std::span{read_buffer_}.first(size), 0);
    return slots_.deliver(slot, {operation, count ? static_cast<int>(*count) : -count.error(), read_buffer_.data()});
  }
  if (operation == Operation::state_change) kernel_->find_file(slot.fd)->has_state_changed = false;
  slots_.deliver(slot, {.operation = operation, .result = 0, .last = operation != Operation::state_change});
}

}  // namespace tactus::detail::simulation
