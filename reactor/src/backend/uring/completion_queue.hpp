#pragma once

#include <liburing.h>

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

namespace tactus::detail {

struct Completion {
  [[nodiscard]] bool is_last() const noexcept { return (flags & IORING_CQE_F_MORE) == 0; }
  [[nodiscard]] bool has_buffer() const noexcept { return (flags & IORING_CQE_F_BUFFER) != 0; }
  [[nodiscard]] std::uint16_t get_buffer_id() const noexcept { return flags >> IORING_CQE_BUFFER_SHIFT; }

  std::uint64_t user_data;
  int result;
  std::uint32_t flags;
};

/// The completions that have been copied out of the ring and not yet dispatched, first in, first out.
class CompletionQueue {
 public:
  explicit CompletionQueue(std::size_t capacity) { completions_.reserve(capacity); }

  [[nodiscard]] std::size_t size() const noexcept { return completions_.size() - first_index_; }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// Returns how many completions `push` can take, which is at least `count` unless an allocation fails.
  std::size_t reserve_more(std::size_t count) noexcept {
    // Compacting only once half has been popped keeps the cost linear in a long backlog.
    if (first_index_ >= size()) {
      completions_.erase(completions_.begin(), completions_.begin() + static_cast<std::ptrdiff_t>(first_index_));
      first_index_ = 0;
    }
    try {
      const std::size_t required = completions_.size() + count;
      if (required > completions_.capacity()) completions_.reserve(2 * required);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the excess stays in the ring for now.
    }
    return completions_.capacity() - completions_.size();
  }

  void push(const Completion& completion) noexcept {
    assert(completions_.size() < completions_.capacity());
    completions_.push_back(completion);
  }

  Completion pop() noexcept {
    assert(!empty());
    return completions_[first_index_++];
  }

 private:
  std::vector<Completion> completions_;
  std::size_t first_index_ = 0;
};

}  // namespace tactus::detail
