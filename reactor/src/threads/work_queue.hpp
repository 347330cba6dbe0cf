#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "mpsc_queue.hpp"

namespace tactus::detail {

class WorkItem;

/// The jobs that wait for a worker, first in, first out. Only workers wait for its mutex, so a preempted worker cannot
/// block a reactor.
class WorkQueue {
 public:
  WorkQueue(std::size_t thread_count, std::size_t max_queued) noexcept
      : thread_count_{thread_count}, capacity_{thread_count + max_queued} {}

  [[nodiscard]] std::size_t get_thread_count() const noexcept { return thread_count_; }

  // For reactors.

  /// Takes the capacity for one job. Returns false if the queue is full.
  [[nodiscard]] bool try_reserve() noexcept;

  /// Reserves and queues. Returns false if the queue is full or closed.
  bool try_push(std::shared_ptr<WorkItem> item);

  /// Releases the capacity of a job that was cancelled before it started.
  void release_cancelled() noexcept;

  // For the pool.

  /// Waits for a job, which may have been cancelled. Null once the queue is closed.
  std::shared_ptr<WorkItem> wait_and_pop();

  /// Releases the capacity of a job that has run.
  void release_finished() noexcept { --size_; }

  void close() noexcept;
  [[nodiscard]] bool is_closed() noexcept {
    const std::lock_guard lock{consumer_mutex_};
    return is_closed_;
  }

  /// After `close`, the jobs that no worker took, and then null.
  std::shared_ptr<WorkItem> pop_remaining() noexcept;

 private:
  std::size_t thread_count_;
  std::size_t capacity_;  // For both the queued and the running jobs.
  std::atomic<std::size_t> size_{0};
  std::atomic<std::size_t> cancelled_count_{0};  // Since cancelled jobs were last erased.
  std::atomic<std::uint32_t> change_count_{0};   // The futex on which idle workers wait.

  std::mutex consumer_mutex_;  // Guards `is_closed_` and the consumer's side of `items_`.
  bool is_closed_ = false;
  MpscQueue<std::shared_ptr<WorkItem>> items_;
};

}  // namespace tactus::detail
