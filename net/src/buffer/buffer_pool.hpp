#pragma once

#include <bit>
#include <cstddef>

#include <tactus/net/connection_options.hpp>
#include <tactus/reactor/detail/free_lists.hpp>

namespace tactus::detail {

/// A reactor's memory for connection buffers, so that an idle connection holds none. A block is a header followed by a
/// power of two of capacity. Up to 20 MiB of freed blocks are cached, and the rest go back to the operating system.
class BufferPool {
 public:
  static constexpr std::size_t header_size = 64;

  BufferPool() noexcept = default;
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool() {
    small_blocks_.close();
    large_blocks_.close();
  }

  /// The smallest class that holds `capacity` bytes. Class 0 is a header alone.
  static constexpr unsigned get_size_class(std::size_t capacity) noexcept {
    return capacity == 0 ? 0 : static_cast<unsigned>(std::bit_width((capacity - 1) / 256)) + 1;
  }
  static constexpr std::size_t get_capacity(std::size_t size_class) noexcept {
    return size_class == 0 ? 0 : 128UZ << size_class;
  }
  static constexpr std::size_t get_block_size(std::size_t size_class) noexcept {
    return header_size + get_capacity(size_class);
  }

  [[nodiscard]] void* allocate(unsigned size_class) { return get_free_lists(size_class).allocate(size_class); }
  void deallocate(void* block, unsigned size_class) noexcept {
    get_free_lists(size_class).deallocate(block, size_class);
  }

 private:
  struct SizeClasses : HeapAllocation {
    static constexpr std::size_t class_count = 57;
    static constexpr std::size_t get_size(std::size_t size_class) noexcept { return get_block_size(size_class); }
    static void deallocate(void* block, std::size_t size) noexcept;
  };

  // Two caches, so that a few large input buffers cannot displace the blocks that every send uses.
  FreeLists<SizeClasses>& get_free_lists(unsigned size_class) noexcept {
    return get_capacity(size_class) <= 64 * kibibyte ? small_blocks_ : large_blocks_;
  }

  FreeLists<SizeClasses> small_blocks_{16 * mebibyte};
  FreeLists<SizeClasses> large_blocks_{4 * mebibyte};
};

}  // namespace tactus::detail
