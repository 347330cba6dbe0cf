#include "backend/timer_poller.hpp"

#include <sys/epoll.h>

#include <array>
#include <bit>

#include "errors.hpp"

namespace tactus::detail {

TimerPoller::TimerPoller(SlotTable& slots)
    : slots_{slots}, epoll_{check_syscall(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")} {}

void TimerPoller::register_slot(std::uint32_t slot_index) noexcept {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = std::bit_cast<std::uint64_t>(slots_.get_id(slot_index))}};
  // After a failure the back end still delivers the event, and the next start of the operation tries again.
  Slot& slot = slots_[slot_index];
  slot.is_in_timer_poller = ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, slot.fd, &event) == 0;
}

void TimerPoller::remove(const Slot& slot) noexcept {
  if (slot.is_in_timer_poller) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, slot.fd, nullptr);
}

void TimerPoller::dispatch() noexcept {
  std::array<epoll_event, 256> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), static_cast<int>(events.size()), 0);
  for (int i = 0; i < count; ++i) {
    Slot* slot = slots_.find(std::bit_cast<SlotId>(std::uint64_t{events[i].data.u64}));
    if (slot == nullptr || !slot->is_pending(Operation::readable)) continue;
    slots_.deliver(*slot, {.operation = Operation::readable, .result = 0, .last = false});
  }
}

}  // namespace tactus::detail
