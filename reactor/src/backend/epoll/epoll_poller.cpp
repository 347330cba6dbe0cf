#include "backend/epoll/epoll_poller.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <bit>
#include <cerrno>

#include "errors.hpp"

namespace tactus::detail {
namespace {

// `Slot::registered` holds EPOLLIN, EPOLLOUT and this bit. Alone, it is an edge-triggered registration with an empty
// mask, for `Operation::state_change`: a level-triggered one would report a hang-up in every iteration.
constexpr std::uint8_t edge_triggered = 128;
constexpr std::uint8_t edge_triggered_input = EPOLLIN | edge_triggered;

// Urgent data stops a read before the socket's last byte, and the end of the stream can follow that byte.
constexpr std::uint32_t read_boundary_events = EPOLLPRI | EPOLLRDHUP | EPOLLHUP | EPOLLERR;

// How many consecutive reads must drain a socket to justify the two system calls of a change to edge triggering.
constexpr std::uint8_t edge_trigger_threshold = 32;

std::uint8_t get_required_interest(const Slot& slot) noexcept {
  const bool needs_input = slot.is_pending(Operation::readable) || slot.is_pending(Operation::receive);
  const auto interest = static_cast<std::uint8_t>((needs_input ? std::uint32_t{EPOLLIN} : 0) |
                                                  (slot.is_pending(Operation::writable) ? std::uint32_t{EPOLLOUT} : 0));
  return interest == 0 && slot.is_pending(Operation::state_change) ? edge_triggered : interest;
}

SlotId get_slot_id(const epoll_event& event) noexcept { return std::bit_cast<SlotId>(std::uint64_t{event.data.u64}); }

std::uint32_t to_epoll_events(std::uint8_t interest) noexcept {
  if (interest == edge_triggered_input) return EPOLLET | EPOLLIN | read_boundary_events;
  return interest == edge_triggered ? std::uint32_t{EPOLLET} : interest;
}

/// A short read drains a TCP socket. On a Unix-domain socket it also stops at each passed descriptor.
bool is_tcp_socket(int fd) noexcept {
  int protocol = 0;
  socklen_t size = sizeof protocol;
  return ::getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 && protocol == IPPROTO_TCP;
}

}  // namespace

EpollPoller::EpollPoller(SlotTable& slots, std::size_t max_events, std::size_t read_size)
    : slots_{slots},
      epoll_{check_syscall(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1")},
      events_(max_events),
      read_buffer_(read_size) {}

void EpollPoller::start(std::uint32_t slot_index, Operation operation) {
  const Slot& slot = slots_[slot_index];
  const std::uint8_t required = get_required_interest(slot);
  // Every registration reports errors and hang-ups.
  if (required == edge_triggered ? slot.registered != 0 : (required & ~slot.registered) == 0) return;
  const int error = set_interest(slot_index, (slot.registered & ~edge_triggered) | required);
  // epoll rejects a regular file with EPERM. poll(2) and io_uring treat one as always ready.
  if (error != 0) failures_.push_back({slots_.get_id(slot_index), {operation, error == EPERM ? 0 : -error}});
}

// Closing is not enough: a registration lasts while any duplicate of the descriptor is open.
void EpollPoller::cancel(std::uint32_t slot_index) noexcept { set_interest(slot_index, 0); }

void EpollPoller::collect_events(Wait wait) {
  // Discarding the remainder would starve it, because the kernel would report the same descriptors first again.
  has_drained_kernel_ = false;
  if (next_index_ < event_count_) return;
  const int timeout = wait == Wait::yes ? -1 : wait == Wait::bounded ? static_cast<int>(bounded_wait_timeout / 1ms) : 0;
  const int count = ::epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), timeout);
  event_count_ = count < 0 && errno == EINTR ? 0 : check_syscall(count, "epoll_wait");
  next_index_ = 0;
  has_drained_kernel_ = event_count_ < events_.size();
}

void EpollPoller::collect_reported_events() {
  if (registered_count_ != 1 || slots_[registered_index_xor_].registered != EPOLLIN) return collect_events(Wait::no);
  events_[0] = {.events = EPOLLIN, .data = {.u64 = std::bit_cast<std::uint64_t>(slots_.get_id(registered_index_xor_))}};
  event_count_ = 1;
  next_index_ = 0;
}

void EpollPoller::dispatch(TimeBudget& time_budget) {
  for (const Failure& failure : std::exchange(failures_, {})) {
    if (Slot* slot = find_pending(failure.id, failure.event.operation)) slots_.deliver(*slot, failure.event);
  }
  while (next_index_ < event_count_ && time_budget.try_consume()) {
    const epoll_event event = events_[next_index_++];
    if (next_index_ + 1 < event_count_) slots_.prefetch_slot(get_slot_id(events_[next_index_ + 1]).index);
    if (next_index_ < event_count_) slots_.prefetch_handler(get_slot_id(events_[next_index_]).index);
    dispatch_event(get_slot_id(event), event.events);
  }
}

/// Returns an errno, or zero.
int EpollPoller::set_interest(std::uint32_t slot_index, std::uint8_t interest) noexcept {
  Slot& slot = slots_[slot_index];
  if (interest == slot.registered) return 0;
  const int command = interest == 0 ? EPOLL_CTL_DEL : slot.registered == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  epoll_event event{.events = to_epoll_events(interest),
                    .data = {.u64 = std::bit_cast<std::uint64_t>(slots_.get_id(slot_index))}};
  if (::epoll_ctl(epoll_.get(), command, slot.fd, &event) < 0) return errno;
  if (command != EPOLL_CTL_MOD) {
    command == EPOLL_CTL_ADD ? ++registered_count_ : --registered_count_;
    registered_index_xor_ ^= slot_index;
  }
  slot.registered = interest;
  slot.read_count = 0;
  return 0;
}

void EpollPoller::dispatch_event(SlotId id, std::uint32_t events) {
  const Slot* slot = slots_.find(id);
  if (slot == nullptr) return;
  const bool has_error_or_hang_up = (events & (EPOLLERR | EPOLLHUP)) != 0;
  if (has_error_or_hang_up) events |= slot->registered & ~edge_triggered;
  const std::uint8_t required = get_required_interest(*slot);
  const bool is_unrequested = (events & slot->registered & ~edge_triggered & ~required) != 0;
  const bool needs_level_triggering = (events & read_boundary_events) != 0 && slot->registered == edge_triggered_input;
  if (is_unrequested || needs_level_triggering) set_interest(id.index, required);

  if ((events & EPOLLIN) != 0) {
    receive(id);
    notify(id, Operation::readable);
  }
  if ((events & EPOLLOUT) != 0) notify(id, Operation::writable);
  if (has_error_or_hang_up) notify(id, Operation::state_change);
}

Slot* EpollPoller::find_pending(SlotId id, Operation operation) noexcept {
  Slot* slot = slots_.find(id);
  return slot != nullptr && slot->is_pending(operation) ? slot : nullptr;
}

void EpollPoller::notify(SlotId id, Operation operation) {
  if (Slot* slot = find_pending(id, operation)) {
    slots_.deliver(*slot, {.operation = operation, .result = 0, .last = operation != Operation::state_change});
  }
}

void EpollPoller::receive(SlotId id) {
  Slot* slot = find_pending(id, Operation::receive);
  if (slot == nullptr) return;
  const ssize_t size = ::recv(slot->fd, read_buffer_.data(), read_buffer_.size(), MSG_DONTWAIT);
  const int result = size < 0 ? -errno : static_cast<int>(size);
  update_trigger_mode(id.index, result > 0 && static_cast<std::size_t>(result) < read_buffer_.size());
  if (result != -EAGAIN && result != -EINTR) slots_.deliver(*slot, {Operation::receive, result, read_buffer_.data()});
}

/// Any change of mode makes the kernel poll the socket again, so no queued data is missed.
void EpollPoller::update_trigger_mode(std::uint32_t slot_index, bool was_short_read) noexcept {
  Slot& slot = slots_[slot_index];
  if (!was_short_read) {
    slot.read_count = 0;
    if (slot.registered == edge_triggered_input) set_interest(slot_index, EPOLLIN);
  } else if (slot.registered == EPOLLIN && ++slot.read_count == edge_trigger_threshold && is_tcp_socket(slot.fd)) {
    set_interest(slot_index, edge_triggered_input);
  }
}

}  // namespace tactus::detail
