#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <tactus/net/bytes.hpp>

#include "buffer/memory_account.hpp"

namespace tactus::detail {

/// Output that waits for its socket, as a list of segments. Queued bytes never move, so the kernel can be pointed at
/// them. An empty queue holds no memory.
class SendQueue {
 public:
  SendQueue() noexcept = default;
  SendQueue(const SendQueue&) = delete;
  SendQueue& operator=(const SendQueue&) = delete;
  ~SendQueue() { free_segments(); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// Appends `bytes` if they fit the last segment.
  [[nodiscard]] bool try_append(Bytes bytes) noexcept {
    if (tail_ == nullptr || bytes.size() > tail_->free_size) return false;
    copy_to_tail(bytes);
    return true;
  }

  /// If memory is exhausted, these throw with a prefix of the bytes queued.
  void append(MemoryAccount& account, Bytes bytes) {
    if (!try_append(bytes)) append_segments(account, bytes);
  }
  void append(MemoryAccount& account, const Payload& payload);

  /// The first segment's bytes. The queue must not be empty.
  [[nodiscard]] Bytes front() const noexcept { return {head_->begin, head_->end}; }

  /// Points `buffers` at the front of the queue, up to `max_size` bytes, and returns the used elements.
  [[nodiscard]] std::span<iovec> gather(std::span<iovec> buffers, std::size_t max_size) const noexcept;

  void consume(std::size_t count) noexcept;
  void clear() noexcept { consume(size_); }

  /// Frees the memory of a queue that will never be written. `size` keeps its value, as the count of what was lost.
  void free_segments() noexcept;
  [[nodiscard]] std::size_t get_memory_size() const noexcept { return head_ != nullptr ? size_ : 0; }

 private:
  /// The header of a block. Its bytes follow it, unless it refers to `shared`.
  struct Segment {
    MemoryAccount* account;
    Segment* next = nullptr;
    const char* begin;
    const char* end;
    std::size_t free_size;  ///< How many bytes can still be written at `end`.
    SharedBytes* shared = nullptr;
    unsigned size_class;
  };
  static_assert(sizeof(Segment) <= BufferPool::header_size);

  void copy_to_tail(Bytes bytes) noexcept {
    auto* destination = const_cast<char*>(std::exchange(tail_->end, tail_->end + bytes.size()));
    tail_->free_size -= bytes.size();
    size_ += bytes.size();
    bytes.copy(destination, bytes.size());
  }

  void append_segments(MemoryAccount& account, Bytes bytes);
  void pop_segment() noexcept;
  void add_segment(MemoryAccount& account, std::size_t capacity);

  Segment* head_ = nullptr;
  Segment* tail_ = nullptr;
  std::size_t size_ = 0;
  std::uint16_t last_write_size_ = 0;  // Capped at the largest first segment.
};

}  // namespace tactus::detail
