#pragma once

#include <cstddef>
#include <utility>

#include <tactus/reactor/detail/wait_queue.hpp>
#include <tactus/reactor/task.hpp>

// Synchronization between the tasks of one reactor; waiting on a second thread aborts with a message. Between threads,
// use a `Channel`.
//
// Waits complete in the order in which they started, and allocate nothing. One that is cancelled or times out, at any
// point, has no effect. No call runs another task within it, so all are safe in callbacks and destructors. Destroying
// an object throws `std::logic_error` in the tasks that wait for it, and leaves its permits inert. It must exist when a
// wait starts.

namespace tactus {

/// A flag that tasks can wait for.
class Event {
 public:
  class [[nodiscard]] Wait : public detail::Waiter {
   public:
    using Waiter::Waiter;

    void finish() { require_closed("Event"); }
  };

  /// Completes every current wait, and every later one until `reset`.
  void set() noexcept { queue_.close(); }
  void reset() noexcept { queue_.reopen(); }
  [[nodiscard]] bool is_set() const noexcept { return queue_.is_closed(); }

  /// Awaiting this has no result.
  Wait wait() noexcept { return Wait{&queue_}; }

 private:
  detail::WaitQueue queue_;
};

/// One permit of a `Semaphore`, or the lock of a `Mutex`. Destroying it, or assigning over it, releases that.
class [[nodiscard]] Permit {
 public:
  Permit() noexcept = default;
  /// For the library.
  explicit Permit(detail::WaitQueue& queue) noexcept : reference_{&queue} {}
  Permit(Permit&&) noexcept = default;
  Permit& operator=(Permit&& other) noexcept {
    Permit moved{std::move(other)};
    release();
    reference_.reset(moved.reference_.get_queue());
    moved.detach();
    return *this;
  }
  ~Permit() { release(); }

  /// Whether it holds a permit.
  explicit operator bool() const noexcept { return reference_.get_queue() != nullptr; }

  void release() noexcept {
    detail::WaitQueue* queue = reference_.get_queue();
    detach();
    if (queue != nullptr) queue->release();
  }

  /// Leaves this object empty without releasing its permit, which lowers the semaphore's total.
  void detach() noexcept { reference_.reset(); }

 private:
  detail::QueueReference reference_;
};

/// Limits how many tasks use a resource at once.
class Semaphore {
 public:
  class [[nodiscard]] Acquire : public detail::Waiter {
   public:
    using Waiter::Waiter;

    Permit finish() { return Permit{require_permit("Semaphore or Mutex")}; }
  };

  explicit Semaphore(std::size_t permit_count) noexcept : queue_{permit_count} {}

  /// Awaiting this gives a `Permit`. Keep that in a variable.
  Acquire acquire() noexcept { return {queue_, Acquire::Unlinked{}}; }

  /// The permit is empty if none is available, or a task is waiting for one.
  Permit try_acquire() noexcept { return queue_.try_acquire() ? Permit{queue_} : Permit{}; }

  void add_permits(std::size_t count) noexcept { queue_.release(count); }
  [[nodiscard]] std::size_t get_available_count() const noexcept { return queue_.get_permit_count(); }

 private:
  detail::WaitQueue queue_;
};

/// Keeps other tasks out of a section that contains a `co_await`. It is not recursive.
class Mutex {
 public:
  /// Awaiting this gives the `Permit` that holds the lock. Keep that in a variable.
  Semaphore::Acquire lock() noexcept { return semaphore_.acquire(); }
  Permit try_lock() noexcept { return semaphore_.try_acquire(); }
  [[nodiscard]] bool is_locked() const noexcept { return semaphore_.get_available_count() == 0; }

 private:
  Semaphore semaphore_{1};
};

}  // namespace tactus
