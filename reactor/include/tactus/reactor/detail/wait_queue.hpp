#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <tactus/reactor/detail/frame.hpp>
#include <tactus/reactor/detail/intrusive_list.hpp>

namespace tactus::detail {

class WaitQueue;

/// A pointer to a `WaitQueue`. While it is linked, the queue's destruction clears it.
class QueueReference : public Link<QueueReference> {
 public:
  QueueReference() noexcept = default;
  explicit QueueReference(WaitQueue* queue) noexcept { reset(queue); }
  QueueReference(QueueReference&& other) noexcept : QueueReference{other.queue_} { other.reset(); }

  [[nodiscard]] WaitQueue* get_queue() const noexcept { return queue_; }
  void reset(WaitQueue* queue = nullptr) noexcept;

 protected:
  WaitQueue* queue_ = nullptr;
};

/// The base of an awaitable that waits for one permit of a `WaitQueue`. The permit is only reserved until `finish`
/// takes it, so a wait that is cancelled at any point passes it on.
class Waiter : public QueueReference {
 public:
  static constexpr bool is_single_use = true;

  /// Saves the link, for a frequent wait. The queue must then exist when the wait starts.
  struct Unlinked {};

  explicit Waiter(WaitQueue* queue) noexcept : QueueReference{queue} {}
  Waiter(WaitQueue& queue, Unlinked /*tag*/) noexcept { queue_ = &queue; }
  Waiter(Waiter&& unstarted) noexcept {
    queue_ = unstarted.queue_;
    if (unstarted.is_linked()) reset(queue_);
  }
  ~Waiter() {
    if (state_ != WaitState::idle) cancel();
  }

  bool start(Waker waker) noexcept;

  /// Leaves the queue, and returns any reserved permit to it.
  void cancel() noexcept;

 protected:
  /// Ends the wait. False if it has no permit, because the queue was closed or destroyed.
  [[nodiscard]] bool take_permit() noexcept {
    if (state_ != WaitState::immediate) return take_granted_permit();
    state_ = WaitState::idle;
    return true;
  }

  /// The same, but it throws `std::logic_error` in place of false.
  WaitQueue& require_permit(const char* owner_name) {
    if (!take_permit()) throw_destroyed(owner_name);
    return *queue_;
  }

  /// Ends a wait for the queue to close. Throws `std::logic_error` if the queue was destroyed first.
  void require_closed(const char* owner_name) {
    const bool was_closed = state_ == WaitState::rejected;
    cancel();
    if (!was_closed) throw_destroyed(owner_name);
  }

  /// Throws `std::logic_error` if the queue was destroyed.
  WaitQueue& require_queue(const char* owner_name) const {
    if (queue_ == nullptr) throw_destroyed(owner_name);
    return *queue_;
  }

 private:
  friend class WaitQueue;

  enum class WaitState : std::uint8_t {
    idle,
    immediate,  ///< It has a permit, and its task continues without suspending, so the queue need not know it.
    waiting,
    granted,
    rejected,  ///< The queue was closed.
    detached,  ///< The queue was destroyed.
  };

  [[noreturn]] static void throw_destroyed(const char* owner_name);

  bool join_queue(Waker waker) noexcept;
  bool take_granted_permit() noexcept;

  Waker waker_;
  WaitState state_ = WaitState::idle;
};

/// A counting semaphore for the tasks of one thread, on which every other wait for a permit or an item is built.
///
/// It reserves a permit for one waiter at a time, and the next only when that one has resumed or been cancelled. So
/// waits complete in the order in which they started.
class WaitQueue {
 public:
  explicit WaitQueue(std::size_t permit_count = 0) noexcept : permit_count_{permit_count} {}
  WaitQueue(const WaitQueue&) = delete;
  WaitQueue& operator=(const WaitQueue&) = delete;
  virtual ~WaitQueue() { detach_all(); }

  [[nodiscard]] bool has_waiters() const noexcept { return waiter_count_ > 0; }

  [[nodiscard]] bool has_granted_waiter() const noexcept { return granted_ != nullptr; }

  /// Whether a waiter has no permit available or reserved.
  [[nodiscard]] bool needs_permit() const noexcept { return !waiting_.empty() && permit_count_ == 0; }

  /// The permits that are neither taken nor reserved.
  [[nodiscard]] std::size_t get_permit_count() const noexcept { return permit_count_; }

  /// Takes a permit, unless there is none or a task is queued for it.
  [[nodiscard]] bool try_acquire() noexcept {
    if (permit_count_ == 0 || !waiting_.empty()) return false;
    --permit_count_;
    return true;
  }

  void release(std::size_t count = 1) noexcept {
    permit_count_ += count;
    if (waiting_.empty() ? reports_available_permits_ : granted_ == nullptr) dispatch();
  }

  /// Continues the waiter for which a permit is reserved, if any, as `Waker::resume` does.
  void resume_granted_waiter() noexcept {
    if (granted_ != nullptr) granted_->waker_.resume();
  }

  /// While it is closed, a wait for which no permit is left completes without one.
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }
  void close() noexcept {
    is_closed_ = true;
    release(0);
  }
  void reopen() noexcept { is_closed_ = false; }

  /// Completes every wait without a permit, and clears every `QueueReference`.
  void detach_all() noexcept;

  /// Aborts if the queue belongs to another thread.
  void check_thread() noexcept {
    if (thread_marker_ != Frame::get_thread_marker()) [[unlikely]]
      bind_to_thread();
  }

 protected:
  /// With `reports_available_permits_`, it is called when permits are available and no task is queued for one.
  virtual void on_permits_available() noexcept {}

  /// Called at the first use, and at each from another thread than the last. By default the latter aborts.
  virtual void check_new_thread() const noexcept;

  /// Completes the waits for which no permit is reserved.
  void reject_waiters() noexcept { end_waits(Waiter::WaitState::rejected); }

  std::size_t permit_count_;
  bool reports_available_permits_ = false;

 private:
  friend class QueueReference;
  friend class Waiter;

  void dispatch() noexcept;
  void grant_permit(Waiter& waiter) noexcept;
  void end_waits(Waiter::WaitState state) noexcept;
  void bind_to_thread() noexcept;

  bool is_closed_ = false;
  std::size_t waiter_count_ = 0;  // Those that are waiting, and the granted one.
  const void* thread_marker_ = nullptr;
  Waiter* granted_ = nullptr;
  IntrusiveList<QueueReference> waiting_;
  IntrusiveList<QueueReference> references_;  // Permits, and rejected waiters.
};

inline void QueueReference::reset(WaitQueue* queue) noexcept {
  queue_ = queue;
  queue != nullptr ? queue->references_.push_back(*this) : unlink();
}

inline bool Waiter::start(Waker waker) noexcept {
  if (queue_ == nullptr) return true;
  queue_->check_thread();
  if (queue_->permit_count_ == 0 || queue_->has_waiters() || !Frame::has_await_budget()) return join_queue(waker);
  --queue_->permit_count_;
  state_ = WaitState::immediate;
  return true;
}

}  // namespace tactus::detail
