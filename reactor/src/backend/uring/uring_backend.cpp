#include "backend/uring/uring_backend.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <deque>
#include <new>
#include <optional>
#include <vector>

#include "backend/epoll/epoll_poller.hpp"
#include "backend/send_now.hpp"
#include "backend/timer_poller.hpp"
#include "backend/uring/buffer_ring.hpp"
#include "backend/uring/completion_queue.hpp"
#include "backend/uring/request.hpp"
#include "backend/uring/ring.hpp"
#include "backend/uring/send_batch.hpp"

namespace tactus::detail {
namespace {

// `Slot::registered` has a bit for each submitted operation. These are the bits of `Slot::flags`.
constexpr std::uint8_t has_input = 1;             // The last receive left bytes in the socket.
constexpr std::uint8_t is_multishot_receive = 2;  // The submitted receive is multishot.
constexpr std::uint8_t needs_multishot_poll = 4;  // The next poll for `Operation::writable` must be multishot.
constexpr std::uint8_t has_hung_up = 8;           // The poll for `Operation::state_change` has completed at least once.

// A connection that carries one request would not amortize the poll that a multishot receive needs.
constexpr std::uint8_t multishot_read_threshold = 2;

// Recent kernels run 20 items of deferred work in each `io_uring_enter`, and give no sign that more remain. This many
// completions may be such a batch, allowing for items that post none.
constexpr std::size_t backlog_threshold = 16;

/// The kernel keeps no pointer into a connection: receives use the buffer ring, and a send never waits, so it is
/// complete when `io_uring_enter` returns. Requests become ring entries only in `wait`, when their descriptor is known
/// to be open. Together these let a handle be released at any time.
///
/// A multishot receive cannot be paused, and could fill every buffer from one socket, so it is used only on a kernel
/// that can cap its total size. It also reads only once per wake-up, and so misses a reset that is queued behind input.
/// A poll for the hang-up therefore accompanies it, and has it replaced by a single-shot receive.
///
/// A request holds a reference to its socket, which after a kill would keep the address bound until the kernel has torn
/// the ring down. So a `HandleKind::bound_socket` is registered with epoll, which holds none, and the ring polls that.
class UringBackend final : public KernelBackend {
 public:
  UringBackend(SlotTable& slots, const ReactorOptions& options)
      : slots_{slots},
        ring_{options.ring_entries},
        buffers_{ring_, options.read_buffers, options.read_size},
        max_events_{options.budgets.reads},
        completions_{options.ring_entries},
        timer_poller_{slots} {}

  void start(std::uint32_t slot_index, Operation operation) override {
    Slot& slot = slots_[slot_index];
    timer_poller_.add(slot_index, slot);
    if (slot.kind == HandleKind::bound_socket) {
      assert(operation != Operation::receive);
      if (!bound_sockets_) bound_sockets_.emplace(slots_, max_events_, 0);
      bound_sockets_->start(slot_index, operation);
    } else if (operation == Operation::receive && (slot.flags & has_input) != 0) {
      awaiting_buffer_.push_back({slot_index, slot.generation});
    } else {
      requests_.push_back({{slot_index, slot.generation}, operation});
    }
  }

  void send(std::uint32_t slot_index, std::span<const iovec> buffers) override {
    // A reactor that was idle is likely to sleep next, and a send's completion would cost it an extra iteration.
    if (std::exchange(was_idle_, false) && !has_work() && !ring_.has_deferred_work()) {
      Slot& slot = slots_[slot_index];
      return slots_.deliver(slot, {Operation::send, send_now(slot.fd, buffers)});
    }
    sends_.add(slots_.get_id(slot_index), buffers);
  }

  void cancel(std::uint32_t slot_index) noexcept override {
    timer_poller_.remove(slots_[slot_index]);
    const unsigned submitted = slots_[slot_index].registered;
    if (submitted == 0) return;
    if (slots_[slot_index].kind == HandleKind::bound_socket) return bound_sockets_->cancel(slot_index);
    for (unsigned operation = 1; operation <= submitted; operation <<= 1U) {
      if ((submitted & operation) != 0) prepare_cancel({slots_.get_id(slot_index), static_cast<Operation>(operation)});
    }
    // A submitted request keeps the socket open, and there may be no further iteration. This fails on a thread that
    // is destroying another thread's reactor, where closing the ring cancels the requests instead.
    ring_.enter(Wait::no);
  }

  [[nodiscard]] bool has_work() const noexcept override {
    return !sends_.empty() || !completions_.empty() || !awaiting_buffer_.empty() || ring_.get_completion_count() > 0 ||
           has_bound_socket_events();
  }

  [[nodiscard]] bool has_backlog() const noexcept override { return may_have_kernel_backlog_ || !completions_.empty(); }

  void submit() override { wait(Wait::no); }

  void wait(Wait wait) override {
    ring_.enable();
    const bool is_idle = !has_work() && !ring_.has_deferred_work();
    sends_.prepare(slots_, [this] { return acquire_entry(); });
    prepare_receives_awaiting_buffer();
    for (const Request& request : requests_) prepare_request(request);
    requests_.clear();
    if (bound_sockets_ && !is_polling_epoll_) prepare_epoll_poll();

    // Some kernels run deferred work in batches and clear the flag in between, so enter again after any completion.
    if (wait != Wait::no || ring_.has_unsubmitted() || ring_.has_deferred_work() || was_active_) enter(wait);
    collect_completions();
    was_active_ = !completions_.empty();
    was_idle_ = (is_idle || was_idle_) && completions_.size() <= 1;
    sends_.clear();
  }

  bool dispatch(TimeBudget& time_budget) override {
    const bool has_events = !completions_.empty() || has_bound_socket_events();
    // With few buffers, their number limits a batch instead.
    may_have_kernel_backlog_ = completions_.size() >= std::min<std::size_t>(backlog_threshold, buffers_.count());
    if (has_bound_socket_events()) bound_sockets_->dispatch(time_budget);
    for (std::size_t count = 0; count < max_events_ && !completions_.empty() && time_budget.try_consume();) {
      const Completion completion = completions_.pop();
      if (completion.user_data == Request::epoll_tag) {
        is_polling_epoll_ = false;
        bound_sockets_->collect_reported_events();
        bound_sockets_->dispatch(time_budget);
      } else if (dispatch_completion(completion)) {
        ++count;
      }
    }
    if (has_backlog()) timer_poller_.dispatch();
    return has_events;
  }

 private:
  [[nodiscard]] bool has_bound_socket_events() const noexcept { return bound_sockets_ && bound_sockets_->has_events(); }

  /// Sockets that are known to have input queue for the buffers, so that none starves and none fails with ENOBUFS.
  void prepare_receives_awaiting_buffer() {
    for (std::size_t count = buffers_.count() - held_buffer_count_; count > 0 && !awaiting_buffer_.empty(); --count) {
      prepare_request({awaiting_buffer_.front(), Operation::receive});
      awaiting_buffer_.pop_front();
    }
  }

  void prepare_request(const Request& request) {
    Slot* slot = slots_.find(request.id);
    // A multishot receive may have submitted the poll for `Operation::state_change` already.
    if (slot == nullptr || (slot->registered & bit(request.operation)) != 0) return;
    io_uring_sqe* entry = acquire_entry();
    request.operation == Operation::receive ? prepare_receive(*entry, *slot) : prepare_poll(*entry, *slot, request);
    entry->user_data = request.pack();
    slot->registered |= bit(request.operation);
    if (request.operation == Operation::receive && (slot->flags & is_multishot_receive) != 0) {
      prepare_request({request.id, Operation::state_change});
    }
  }

  void prepare_receive(io_uring_sqe& entry, Slot& slot) const noexcept {
    io_uring_prep_recv(&entry, slot.fd, nullptr, 0, 0);
    entry.flags |= IOSQE_BUFFER_SELECT;
    entry.buf_group = BufferRing::group_id;
    if ((slot.flags & has_input) != 0) return;
    entry.ioprio |= IORING_RECVSEND_POLL_FIRST;
    if (!can_cap_receives_ || slot.read_count < multishot_read_threshold || (slot.flags & has_hung_up) != 0) return;
    entry.ioprio |= IORING_RECV_MULTISHOT;
    entry.file_index = static_cast<std::uint32_t>(buffers_.buffer_size());  // Newer headers call it `optlen`.
    slot.flags |= is_multishot_receive;
  }

  static void prepare_poll(io_uring_sqe& entry, Slot& slot, const Request& request) noexcept {
    unsigned events = POLLIN;
    bool is_multishot = false;
    if (request.operation == Operation::writable) {
      events = POLLOUT;
      is_multishot = (slot.flags & needs_multishot_poll) != 0;
      slot.flags &= ~needs_multishot_poll;
    } else if (request.operation == Operation::state_change) {
      events = POLLRDHUP;
      // If it only accompanies a receive, it ends at the peer's FIN, which saves a cancellation at the close.
      is_multishot = slot.is_pending(Operation::state_change);
    }
    io_uring_prep_poll_add(&entry, slot.fd, events);
    if (is_multishot) entry.len = IORING_POLL_ADD_MULTI;
  }

  void prepare_epoll_poll() {
    io_uring_sqe* entry = acquire_entry();
    io_uring_prep_poll_add(entry, bound_sockets_->fd(), POLLIN);
    entry->user_data = Request::epoll_tag;
    is_polling_epoll_ = true;
  }

  void prepare_cancel(const Request& request) noexcept {
    io_uring_sqe* entry = ring_.try_acquire_entry();
    if (entry == nullptr && ring_.enter(Wait::no) == 0) entry = ring_.try_acquire_entry();
    if (entry == nullptr) return;
    io_uring_prep_cancel64(entry, request.pack(), 0);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    entry->user_data = Request::cancel_tag;
  }

  io_uring_sqe* acquire_entry() {
    if (io_uring_sqe* entry = ring_.try_acquire_entry()) return entry;
    enter(Wait::no);
    return ring_.try_acquire_entry();
  }

  /// Returns only when every entry is submitted, because a send's bytes are valid only until `wait` returns.
  void enter(Wait wait) {
    constexpr int max_failures = 1000;
    int failure_count = 0;
    do {
      const int error = ring_.enter(std::exchange(wait, Wait::no));
      const bool is_transient = error == EINTR || error == EAGAIN || error == EBUSY || error == ENOMEM;
      if (error != 0 && (!is_transient || ++failure_count == max_failures)) {
        ring_.disable(error);
        throw make_ring_error(error, "io_uring_enter");
      }
      collect_completions();
    } while (ring_.has_unsubmitted());
  }

  void collect_completions() noexcept {
    ring_.reap(completions_.reserve_more(ring_.get_completion_count()), [this](const io_uring_cqe& entry) {
      if (entry.user_data == Request::cancel_tag) return;
      const Request request = Request::unpack(entry.user_data);
      if (request.operation == Operation::send) {
        if (Slot* slot = slots_.find(request.id)) slots_.deliver(*slot, {Operation::send, entry.res});
        return;
      }
      const Completion completion{entry.user_data, entry.res, entry.flags};
      completions_.push(completion);
      if (!completion.has_buffer()) return;
      ++held_buffer_count_;
      if (Slot* slot = slots_.find(request.id)) ++slot->undispatched_read_count;
      slots_.prefetch_handler(request.id.index);
    });
  }

  /// Returns whether the completion's handle still existed.
  bool dispatch_completion(const Completion& completion) {
    const Request request = Request::unpack(completion.user_data);
    Slot* slot = slots_.find(request.id);
    if (slot != nullptr) {
      if (completion.is_last()) slot->registered &= ~bit(request.operation);
      switch (request.operation) {
        case Operation::receive:
          complete_receive(*slot, request, completion);
          break;
        case Operation::writable:
          complete_writable(*slot, request, completion);
          break;
        case Operation::state_change:
          complete_state_change(*slot, request, completion);
          break;
        default:
          slots_.deliver(*slot, {request.operation, completion.result});
      }
    }
    if (completion.has_buffer()) {
      buffers_.recycle(completion.get_buffer_id());
      --held_buffer_count_;
      if (Slot* receiver = slots_.find(request.id)) --receiver->undispatched_read_count;
    }
    return slot != nullptr;
  }

  void complete_receive(Slot& slot, const Request& request, const Completion& completion) {
    const int result = completion.result;
    const bool was_interrupted = result == -ENOBUFS || result == -ECANCELED;
    const bool was_cap_rejected = result == -EINVAL && (slot.flags & is_multishot_receive) != 0;
    if (was_cap_rejected) can_cap_receives_ = false;
    slot.flags &= ~(completion.is_last() ? has_input | is_multishot_receive : has_input);
    if (was_interrupted || (completion.flags & IORING_CQE_F_SOCK_NONEMPTY) != 0) slot.flags |= has_input;
    if (slot.read_count < multishot_read_threshold) ++slot.read_count;
    if (was_interrupted || was_cap_rejected || result == -EAGAIN || result == -EINTR) return restart(slot, request);
    const char* data = completion.has_buffer() ? buffers_.get_data(completion.get_buffer_id()) : nullptr;
    slots_.deliver(slot, {Operation::receive, result, data, completion.is_last()});
  }

  /// io_uring adds POLLRDHUP to every poll, so after the peer's FIN a single-shot poll completes at once, writable or
  /// not. A multishot poll reports that once and continues. It is cancelled once writable, and its end is the event.
  void complete_writable(Slot& slot, const Request& request, const Completion& completion) {
    if (!completion.is_last()) {
      if (completion.result != POLLRDHUP) prepare_cancel(request);
    } else if (completion.result == POLLRDHUP) {
      slot.flags |= needs_multishot_poll;
      restart(slot, request);
    } else {
      slots_.deliver(slot, {Operation::writable, completion.result == -ECANCELED ? 0 : completion.result});
    }
  }

  void complete_state_change(Slot& slot, const Request& request, const Completion& completion) {
    slot.flags |= has_hung_up;
    if ((slot.flags & is_multishot_receive) != 0) prepare_cancel({request.id, Operation::receive});
    if (!slot.is_pending(Operation::state_change)) return;
    if (completion.result < 0) return slots_.deliver(slot, {Operation::state_change, completion.result});
    // It was single-shot, or the completion queue overflowed. The new poll reports the current state.
    if (completion.is_last()) return restart(slot, request);
    slots_.deliver(slot, {.operation = Operation::state_change, .result = 0, .last = false});
  }

  void restart(Slot& slot, const Request& request) noexcept {
    try {
      start(request.id.index, request.operation);
    } catch (const std::bad_alloc&) {
      slots_.deliver(slot, {request.operation, -ENOMEM});
    }
  }

  SlotTable& slots_;
  Ring ring_;
  BufferRing buffers_;
  std::size_t max_events_;
  std::vector<Request> requests_;
  std::deque<SlotId> awaiting_buffer_;
  SendBatch sends_;
  CompletionQueue completions_;
  TimerPoller timer_poller_;
  std::size_t held_buffer_count_ = 0;
  std::optional<EpollPoller> bound_sockets_;
  bool is_polling_epoll_ = false;
  bool may_have_kernel_backlog_ = false;
  bool was_active_ = false;
  bool was_idle_ = false;         // Since the last send it has run out of work, and then had one event at a time.
  bool can_cap_receives_ = true;  // Until the kernel rejects a cap.
};

}  // namespace

std::unique_ptr<IoBackend> make_uring_backend(SlotTable& slots, const ReactorOptions& options) {
  return std::make_unique<UringBackend>(slots, options);
}

}  // namespace tactus::detail
