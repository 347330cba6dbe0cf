#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

namespace tactus::detail {

/// Caches freed memory blocks by size class, up to a total size, so that a steady state allocates nothing.
///
/// `Classes` has `class_count`, `get_size(size_class)`, `allocate(size)` and `deallocate(memory, size)`. The owner
/// calls `close`: there is no destructor, so that a thread-local instance stays usable during static destruction.
template <class Classes>
class FreeLists {
 public:
  constexpr explicit FreeLists(std::size_t max_cached_bytes) noexcept : available_bytes_{max_cached_bytes} {}
  FreeLists(const FreeLists&) = delete;
  FreeLists& operator=(const FreeLists&) = delete;

  [[nodiscard]] void* allocate(std::size_t size_class) {
    FreeBlock*& head = heads_[size_class];
    if (head == nullptr) return Classes::allocate(Classes::get_size(size_class));
    available_bytes_ += Classes::get_size(size_class);
    return std::exchange(head, head->next);
  }

  void deallocate(void* memory, std::size_t size_class) noexcept {
    const std::size_t size = Classes::get_size(size_class);
    if (size > available_bytes_) return Classes::deallocate(memory, size);
    available_bytes_ -= size;
    heads_[size_class] = ::new (memory) FreeBlock{heads_[size_class]};
  }

  /// Frees the cached blocks, and caches no more.
  void close() noexcept {
    for (std::size_t size_class = 0; size_class < heads_.size(); ++size_class) {
      for (FreeBlock*& head = heads_[size_class]; head != nullptr;) {
        Classes::deallocate(std::exchange(head, head->next), Classes::get_size(size_class));
      }
    }
    available_bytes_ = 0;
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  std::array<FreeBlock*, Classes::class_count> heads_{};
  std::size_t available_bytes_;
};

/// A base for size classes whose blocks come from `operator new`.
struct HeapAllocation {
  static void* allocate(std::size_t size) { return ::operator new(size); }
  static void deallocate(void* memory, std::size_t /*size*/) noexcept { ::operator delete(memory); }
};

}  // namespace tactus::detail
