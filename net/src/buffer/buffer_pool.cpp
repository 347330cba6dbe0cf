#include "buffer/buffer_pool.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

namespace tactus::detail {

void BufferPool::SizeClasses::deallocate(void* block, std::size_t size) noexcept {
  // malloc keeps freed pages that lie below a live allocation, so release those inside the block first.
  static const auto page_size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* first_page = block;
  if (std::align(page_size, page_size, first_page, size) != nullptr) {
    ::madvise(first_page, size - size % page_size, MADV_DONTNEED);
  }
  ::operator delete(block);
}

}  // namespace tactus::detail
