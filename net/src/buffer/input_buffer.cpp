#include "buffer/input_buffer.hpp"

#include <algorithm>
#include <cassert>
#include <new>
#include <utility>

namespace tactus::detail {

void InputBuffer::append(MemoryAccount& account, Bytes bytes) {
  if (bytes.empty()) return;
  const std::size_t size = view().size();
  if (empty() || bytes.size() > capacity() - static_cast<std::size_t>(block_->end - block_->data())) {
    // Leaving half of the old size free bounds how often each byte is copied.
    reallocate(account, size + std::max(bytes.size(), size / 2));
  }
  block_->end += bytes.copy(block_->end, bytes.size());
}

void InputBuffer::reallocate(MemoryAccount& account, std::size_t capacity) {
  const unsigned size_class = BufferPool::get_size_class(capacity);
  auto* block = ::new (account.allocate(size_class)) Block{&account, nullptr, nullptr, size_class};
  block->begin = block->data();
  block->end = block->begin + view().copy(block->begin, view().size());
  clear();
  block_ = block;
}

void InputBuffer::consume(std::size_t count) noexcept {
  assert(count <= view().size());
  if (count == view().size()) return clear();
  block_->begin += count;
  // A few bytes that follow a large message must not keep its block.
  if (capacity() <= 4 * kibibyte || view().size() > capacity() / 16) return;
  try {
    reallocate(*block_->account, view().size());
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the bytes are intact in the larger block.
  }
}

void InputBuffer::clear() noexcept {
  if (Block* block = std::exchange(block_, nullptr)) block->account->deallocate(block, block->size_class);
}

}  // namespace tactus::detail
