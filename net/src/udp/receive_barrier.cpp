#include "udp/receive_barrier.hpp"

#include <algorithm>
#include <cassert>

#include "transport/socket.hpp"

namespace tactus::detail {
namespace {

// The kernel charges more than this to SO_RCVBUF for each datagram, even an empty one.
constexpr std::size_t min_datagram_charge = 256;

}  // namespace

void ReceiveBacklog::record_batch(std::size_t datagram_count, bool is_socket_empty) noexcept {
  has_unfinished_batch_ = true;
  max_remaining_ = is_socket_empty ? 0 : max_remaining_ - std::min(max_remaining_, datagram_count);
}

void ReceiveBacklog::finish_batch() noexcept {
  has_unfinished_batch_ = false;
  if (max_remaining_ == 0 && is_linked()) barrier_->add_socket(*this);
}

void ReceiveBarrier::add_socket(ReceiveBacklog& backlog) noexcept {
  backlog.barrier_ = this;
  past_barrier_.push_back(backlog);
}

bool ReceiveBarrier::has_delivered(TimePoint time) {
  if (behind_barrier_.empty() && time > barrier_time_) {
    delivered_until_ = barrier_time_;
    poll_sockets();
    barrier_time_ = std::max(time, loop_.now());
  }
  return time <= (behind_barrier_.empty() ? barrier_time_ : delivered_until_);
}

void ReceiveBarrier::poll_sockets() {
  // An exception during a traversal would unlink the remaining sockets, so the vector grows beforehand.
  std::size_t socket_count = 0;
  past_barrier_.for_each([&](ReceiveBacklog&) { ++socket_count; });
  if (socket_count == 0) return;
  poll_set_.resize(socket_count);

  auto entry = poll_set_.begin();
  past_barrier_.for_each([&](ReceiveBacklog& backlog) { *entry++ = {backlog.handle_.fd(), POLLIN, 0}; });
  loop_.get_socket_api().wait_for_sockets(poll_set_, 0ns);

  entry = poll_set_.begin();
  past_barrier_.for_each([&](ReceiveBacklog& backlog) {
    assert(entry->fd == backlog.handle_.fd());
    const bool is_readable = (entry++->revents & POLLIN) != 0;
    if (is_readable) {
      // The kernel admits one datagram beyond the buffer size.
      backlog.max_remaining_ = Socket{backlog.handle_}.get_option(SOL_SOCKET, SO_RCVBUF) / min_datagram_charge + 1;
    }
    if (is_readable || backlog.has_unfinished_batch_) behind_barrier_.push_back(backlog);
  });
}

}  // namespace tactus::detail
