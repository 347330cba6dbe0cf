#pragma once

#include <cstddef>
#include <unordered_map>

#include <tactus/net/bytes.hpp>

#include "buffer/buffer_pool.hpp"
#include "buffer/single_writer_counter.hpp"

namespace tactus::detail {

/// Bytes that several send queues of one account refer to, and that the account counts once.
struct SharedBytes {
  std::size_t reference_count = 0;
  Payload payload;            ///< Empty for a page, whose bytes follow this header.
  std::size_t page_size = 0;  ///< How much of the page is in use.
};

/// Allocates the buffers of one server or client on one reactor, and counts their size.
class MemoryAccount {
 public:
  /// A location in `SharedBytes`. The caller adds a reference before it next calls the account.
  struct SharedRange {
    SharedBytes* owner;
    Bytes bytes;
  };

  /// Payloads up to this size are shared through pages.
  static constexpr std::size_t max_paged_size = 256;

  /// `usage` receives the total. Both must outlive the account's allocations.
  MemoryAccount(BufferPool& pool, SingleWriterCounter& usage) noexcept : pool_{pool}, usage_{usage} {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;

  [[nodiscard]] void* allocate(unsigned size_class) {
    void* block = pool_.allocate(size_class);
    charge(BufferPool::get_block_size(size_class));
    return block;
  }

  void deallocate(void* block, unsigned size_class) noexcept {
    discharge(BufferPool::get_block_size(size_class));
    pool_.deallocate(block, size_class);
  }

  /// These count memory that was allocated elsewhere.
  void charge(std::size_t size) noexcept {
    usage_.add(size);
    growth_ += size;
  }
  void discharge(std::size_t size) noexcept { usage_.subtract(size); }

  /// The bytes charged since `reset_growth`, whatever was discharged meanwhile.
  [[nodiscard]] std::size_t get_growth() const noexcept { return growth_; }
  void reset_growth() noexcept { growth_ = 0; }

  /// A large payload is referred to where it is. A small one is copied to a page, once for a run of calls with the same
  /// bytes, so that consecutive broadcast messages are contiguous and a queue needs one segment for a whole page.
  /// `queue_end` is the end of the caller's last segment, or null.
  [[nodiscard]] SharedRange share_payload(const Payload& payload, const char* queue_end);

  /// Drops a reference.
  void release(SharedBytes& shared) noexcept;

 private:
  SharedRange copy_to_page(Bytes bytes, const char* queue_end);

  BufferPool& pool_;
  SingleWriterCounter& usage_;
  std::size_t growth_ = 0;
  std::unordered_map<const char*, SharedBytes> payloads_;
  SharedBytes* page_ = nullptr;  // The page that is being filled.
};

}  // namespace tactus::detail
