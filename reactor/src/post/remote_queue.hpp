#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <tactus/reactor/remote.hpp>

#include "io_backend.hpp"
#include "post/load_meter.hpp"
#include "post/post_queue.hpp"
#include "post/sender_lock.hpp"
#include "post/shared_eventfd.hpp"

namespace tactus::detail {

/// The state that a reactor shares with other threads: posts, the stop request and its load. A sender can be preempted
/// at any instruction, so no function that a reactor's thread calls waits for one.
class RemoteQueue {
 public:
  RemoteQueue(SystemApi& system_api, int eventfd) noexcept : eventfd_{system_api, eventfd}, system_api_{system_api} {}

  // For any thread.

  bool post(Post&& post, Priority priority);
  void request_stop() noexcept;
  [[nodiscard]] bool is_closed() const noexcept { return is_closed_; }
  [[nodiscard]] Load get_load() const noexcept;
  [[nodiscard]] std::size_t get_post_count() const noexcept { return queues_[urgent].size() + queues_[normal].size(); }

  // For the reactor's thread.

  /// Rejects further posts, destroys the queued ones and closes the eventfd.
  void close(IoDescriptor eventfd) noexcept;

  /// Returns how the reactor may sleep. Unless that is `Wait::no`, senders signal the eventfd until `end_sleep`.
  [[nodiscard]] Wait prepare_sleep(TimePoint iteration_start_time) noexcept;
  void end_sleep() noexcept { sleep_id_.store(0, std::memory_order_relaxed); }

  /// Returns whether a stop was requested, and clears the request.
  [[nodiscard]] bool take_stop_request() noexcept {
    return is_stop_requested_.load(std::memory_order_relaxed) && is_stop_requested_.exchange(false);
  }

  /// Makes the posts that have arrived so far available to `drain_while`.
  void collect() noexcept;
  [[nodiscard]] bool has_collected() const noexcept {
    return queues_[urgent].has_collected() || queues_[normal].has_collected();
  }

  /// Calls `visit` with each collected post and its token, in order, for as long as `can_continue` returns true for the
  /// number visited so far. Returns that number.
  template <class Visit, class Condition>
  std::size_t drain_while(Visit visit, Condition can_continue) noexcept {
    std::size_t count = 0;
    for (const std::size_t index : {first_queue_, 1 - first_queue_}) {
      PostQueue& queue = queues_[index];
      const std::size_t previous_count = count;
      for (; queue.has_collected() && can_continue(count); ++count) queue.consume_next(visit);
      if (index == normal && count > previous_count) is_normal_starved_ = false;
    }
    return count;
  }

  [[nodiscard]] LoadMeter& get_load_meter() noexcept { return load_meter_; }

 private:
  static constexpr std::size_t urgent = 0;
  static constexpr std::size_t normal = 1;

  [[nodiscard]] bool try_lock_contended() noexcept;
  void notify_loop() noexcept {
    if (const std::uint64_t sleep_id = sleep_id_; sleep_id != 0) wake_loop(sleep_id);
  }
  void wake_loop(std::uint64_t sleep_id) noexcept;
  void discard_posts() noexcept;
  void delay_for_batch(TimePoint iteration_start_time) const noexcept;
  [[nodiscard]] bool has_posts() const noexcept { return !queues_[urgent].empty() || !queues_[normal].empty(); }

  SenderLock lock_;
  std::array<PostQueue, 2> queues_;

  alignas(cache_line_size) std::atomic<std::uint64_t> sleep_id_{0};  // Nonzero while the eventfd must be signalled.
  std::atomic<bool> is_stop_requested_{false};
  std::atomic<bool> is_closed_{false};
  std::atomic<unsigned> discard_request_count_{1};  // Nonzero while the queues have a consumer, initially the reactor.
  SharedEventfd eventfd_;

  alignas(cache_line_size) LoadMeter load_meter_;
  SystemApi& system_api_;
  std::uint64_t sleep_count_ = 0;
  std::size_t first_queue_ = urgent;
  std::size_t collected_count_ = 0;
  bool is_normal_starved_ = false;  // Normal posts were collected, and none has run in this iteration.
};

}  // namespace tactus::detail
