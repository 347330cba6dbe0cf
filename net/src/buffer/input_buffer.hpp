#pragma once

#include <cstddef>

#include <tactus/net/bytes.hpp>

#include "buffer/memory_account.hpp"

namespace tactus::detail {

/// Input that has not been consumed, in one contiguous block. An empty buffer holds no memory.
class InputBuffer {
 public:
  InputBuffer() noexcept = default;
  InputBuffer(const InputBuffer&) = delete;
  InputBuffer& operator=(const InputBuffer&) = delete;
  ~InputBuffer() { clear(); }

  [[nodiscard]] bool empty() const noexcept { return block_ == nullptr; }
  [[nodiscard]] Bytes view() const noexcept { return empty() ? Bytes{} : Bytes{block_->begin, block_->end}; }
  [[nodiscard]] std::size_t capacity() const noexcept {
    return empty() ? 0 : BufferPool::get_capacity(block_->size_class);
  }

  /// Invalidates views. Amortized O(1) for each byte.
  void append(MemoryAccount& account, Bytes bytes);
  void consume(std::size_t count) noexcept;
  void clear() noexcept;

 private:
  struct Block {
    MemoryAccount* account;
    char* begin;
    char* end;
    unsigned size_class;

    [[nodiscard]] char* data() noexcept { return reinterpret_cast<char*>(this) + BufferPool::header_size; }
  };

  void reallocate(MemoryAccount& account, std::size_t capacity);

  Block* block_ = nullptr;
};

}  // namespace tactus::detail
