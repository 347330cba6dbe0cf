#include "buffer/send_queue.hpp"

#include <algorithm>
#include <cassert>
#include <new>
#include <utility>

namespace tactus::detail {
namespace {

constexpr std::size_t max_first_segment_size = 4 * kibibyte;  // Unless a single send is larger.
constexpr std::size_t max_segment_size = 64 * kibibyte;

// Below this backlog a small payload is copied: that is cheaper than sharing it, and than another iovec in the kernel.
constexpr std::size_t min_backlog_for_sharing = 16 * kibibyte;

}  // namespace

void SendQueue::append_segments(MemoryAccount& account, Bytes bytes) {
  while (!bytes.empty()) {
    if (tail_ == nullptr || tail_->free_size == 0) {
      // Segments grow with the backlog, so that one short reply holds little memory and a thousand need few iovecs.
      // The first is as large as the previous write, because a burst is cheaper to write from one segment.
      const std::size_t expected_size =
          tail_ == nullptr ? last_write_size_ : 4 * BufferPool::get_capacity(tail_->size_class);
      add_segment(account, std::min(std::max(bytes.size(), expected_size), max_segment_size));
    }
    const Bytes prefix = bytes.substr(0, tail_->free_size);
    copy_to_tail(prefix);
    bytes.remove_prefix(prefix.size());
  }
}

void SendQueue::append(MemoryAccount& account, const Payload& payload) {
  const std::size_t size = payload.bytes().size();
  // A segment's header costs as much as a copy of that size.
  if (size <= BufferPool::header_size / 2 ||
      (size <= MemoryAccount::max_paged_size && size_ < min_backlog_for_sharing)) {
    return append(account, payload.bytes());
  }
  const auto [owner, bytes] = account.share_payload(payload, tail_ != nullptr ? tail_->end : nullptr);
  if (tail_ == nullptr || tail_->shared != owner || tail_->end != bytes.data()) {
    ++owner->reference_count;
    try {
      add_segment(account, 0);
    } catch (const std::bad_alloc&) {
      account.release(*owner);
      throw;
    }
    tail_->shared = owner;
    tail_->begin = bytes.data();
  }
  tail_->end = bytes.data() + size;
  size_ += size;
}

void SendQueue::add_segment(MemoryAccount& account, std::size_t capacity) {
  const unsigned size_class = BufferPool::get_size_class(capacity);
  void* block = account.allocate(size_class);
  const char* data = static_cast<char*>(block) + BufferPool::header_size;
  auto* segment = ::new (block) Segment{.account = &account,
                                        .begin = data,
                                        .end = data,
                                        .free_size = BufferPool::get_capacity(size_class),
                                        .size_class = size_class};
  (tail_ == nullptr ? head_ : tail_->next) = segment;
  tail_ = segment;
}

std::span<iovec> SendQueue::gather(std::span<iovec> buffers, std::size_t max_size) const noexcept {
  std::size_t count = 0;
  for (const Segment* segment = head_; segment != nullptr && count < buffers.size() && max_size > 0;
       segment = segment->next) {
    const std::size_t size = std::min(static_cast<std::size_t>(segment->end - segment->begin), max_size);
    buffers[count++] = {const_cast<char*>(segment->begin), size};
    max_size -= size;
  }
  return buffers.first(count);
}

void SendQueue::consume(std::size_t count) noexcept {
  assert(count <= size_);
  if (count == 0) return;
  last_write_size_ = static_cast<std::uint16_t>(std::min(count, max_first_segment_size));
  size_ -= count;
  while (count > 0) {
    const std::size_t size = std::min(count, front().size());
    head_->begin += size;
    count -= size;
    if (head_->begin == head_->end) pop_segment();
  }
}

void SendQueue::free_segments() noexcept {
  while (head_ != nullptr) pop_segment();
}

void SendQueue::pop_segment() noexcept {
  Segment* segment = std::exchange(head_, head_->next);
  if (head_ == nullptr) tail_ = nullptr;
  if (segment->shared != nullptr) segment->account->release(*segment->shared);
  segment->account->deallocate(segment, segment->size_class);
}

}  // namespace tactus::detail
