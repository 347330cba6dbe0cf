#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>

#include "mpsc_queue.hpp"
#include "post/block_queue.hpp"

namespace tactus::detail {

/// The posts of one priority. A sender that holds the `SenderLock` uses the `BlockQueue`, which is the fast path. One
/// that cannot get the lock allocates a node in a lock-free overflow queue, so nothing waits for a preempted holder.
///
/// An overflow post records how many posts the block queue had received, and runs after exactly those. So if one post
/// returns before another starts, they run in that order, whichever path each took.
class PostQueue {
 public:
  /// Under the lock.
  void push(Post&& post, WorkToken&& token) { blocks_.push(std::move(post), std::move(token)); }

  /// Returns false if the queue is closed. Any thread.
  bool try_push_overflow(Post&& post, WorkToken&& token) {
    if (!overflow_.try_push({std::move(token), std::move(post), blocks_.get_push_count()})) return false;
    ++overflow_size_;
    return true;
  }

  /// Any thread.
  [[nodiscard]] std::size_t size() const noexcept {
    return blocks_.size() + static_cast<std::size_t>(std::max<std::ptrdiff_t>(overflow_size_, 0));
  }

  // For the reactor's thread.

  [[nodiscard]] bool empty() const noexcept { return blocks_.size() == 0 && overflow_.empty(); }

  /// Makes the posts that have been pushed so far available to `consume_next`. Returns the number in the block queue.
  std::size_t collect() noexcept {
    // In this order, every overflow post that precedes a collected post is collected too.
    const std::size_t count = blocks_.collect();
    overflow_.collect();
    return count;
  }

  [[nodiscard]] bool has_collected() const noexcept { return blocks_.has_collected() || is_overflow_next(); }

  /// Removes the oldest collected post, and calls `visit` with it and its token before it destroys both.
  template <class Visit>
  void consume_next(Visit visit) noexcept {
    if (!is_overflow_next()) [[likely]] {
      blocks_.consume_next(visit);
    } else {
      const OverflowPost oldest = overflow_.pop();
      --overflow_size_;
      visit(oldest.post, oldest.token);
    }
  }

  [[nodiscard]] bool needs_trim() const noexcept { return blocks_.needs_trim(); }

  /// Under the lock.
  void trim() noexcept { blocks_.trim(); }

  /// Rejects further overflow posts, and destroys the queued posts.
  void discard() noexcept {
    overflow_.close();
    for (collect(); has_collected(); collect()) consume_next([](const Post&, const WorkToken&) {});
  }

 private:
  struct OverflowPost {
    WorkToken token;
    Post post;
    std::size_t preceding_count;
  };

  [[nodiscard]] bool is_overflow_next() const noexcept {
    const OverflowPost* oldest = overflow_.peek();
    return oldest != nullptr && oldest->preceding_count <= blocks_.get_pop_count();
  }

  BlockQueue blocks_;
  MpscQueue<OverflowPost> overflow_;
  std::atomic<std::ptrdiff_t> overflow_size_{0};  // Negative if a post is popped before its sender has counted it.
};

}  // namespace tactus::detail
