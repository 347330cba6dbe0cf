#pragma once

#include <liburing.h>
#include <sys/socket.h>

#include <cstddef>
#include <span>
#include <vector>

#include "backend/send_now.hpp"
#include "backend/uring/request.hpp"

namespace tactus::detail {

/// The sends of one iteration, and the iovecs and message headers that must stay valid until they are submitted.
class SendBatch {
 public:
  [[nodiscard]] bool empty() const noexcept { return sends_.empty(); }

  void add(SlotId id, std::span<const iovec> buffers) {
    buffers_.insert(buffers_.end(), buffers.begin(), buffers.end());
    sends_.push_back({id, buffers_.size() - buffers.size(), buffers.size(), {}});
  }

  /// Fills an entry from `acquire_entry()` for each send whose handle still exists.
  template <class AcquireEntry>
  void prepare(SlotTable& slots, AcquireEntry acquire_entry) {
    for (Send& send : sends_) {
      const Slot* slot = slots.find(send.id);
      if (slot == nullptr) continue;
      io_uring_sqe* entry = acquire_entry();
      iovec* buffers = &buffers_[send.first_buffer];
      if (send.buffer_count == 1) {
        io_uring_prep_send(entry, slot->fd, buffers->iov_base, buffers->iov_len, send_flags);
      } else {
        send.message.msg_iov = buffers;
        send.message.msg_iovlen = send.buffer_count;
        io_uring_prep_sendmsg(entry, slot->fd, &send.message, send_flags);
      }
      entry->user_data = Request{send.id, Operation::send}.pack();
    }
  }

  void clear() noexcept {
    sends_.clear();
    buffers_.clear();
  }

 private:
  struct Send {
    SlotId id;
    std::size_t first_buffer;
    std::size_t buffer_count;
    msghdr message;
  };

  std::vector<Send> sends_;
  std::vector<iovec> buffers_;
};

}  // namespace tactus::detail
