#pragma once

#include <liburing.h>

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <system_error>

#include "io_backend.hpp"

namespace tactus::detail {

/// An io_uring whose work runs only inside `enter`, on the thread that first called `enable`.
class Ring {
 public:
  /// Throws `std::system_error` if the kernel is too old, or forbids one of the calls.
  explicit Ring(std::size_t entries);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { io_uring_queue_exit(&ring_); }

  /// Makes the calling thread the ring's permanent owner, unless it has one.
  void enable();

  /// Null if the submission queue is full.
  io_uring_sqe* try_acquire_entry() noexcept { return io_uring_get_sqe(&ring_); }

  [[nodiscard]] bool has_unsubmitted() const noexcept { return io_uring_sq_ready(&ring_) != 0; }

  /// Whether the kernel has completions that only `enter` posts.
  [[nodiscard]] bool has_deferred_work() const noexcept;

  /// Submits, runs deferred work and waits for a completion as `wait` allows. Returns an errno, or zero.
  int enter(Wait wait) noexcept;

  /// Makes every later `enter` fail with `error`, so that entries that point at freed memory are never submitted.
  void disable(int error) noexcept { fatal_error_ = error; }

  /// Passes up to `max_count` completions to `consume`, and frees their entries.
  template <class Consume>
  void reap(std::size_t max_count, Consume consume) {
    const unsigned first = *ring_.cq.khead;
    const auto count = static_cast<unsigned>(std::min(get_completion_count(), max_count));
    for (unsigned i = 0; i < count; ++i) consume(ring_.cq.cqes[(first + i) & ring_.cq.ring_mask]);
    io_uring_cq_advance(&ring_, count);
  }

  [[nodiscard]] std::size_t get_completion_count() const noexcept { return io_uring_cq_ready(&ring_); }

  io_uring* get() noexcept { return &ring_; }

 private:
  io_uring ring_{};
  unsigned enter_flags_ = IORING_ENTER_GETEVENTS;
  int fatal_error_ = 0;
  bool is_enabled_ = false;
};

/// An error from one of io_uring's calls, with the remedy.
[[nodiscard]] std::system_error make_ring_error(int error, std::string_view call);

}  // namespace tactus::detail
