#include <tactus/reactor/detail/frame.hpp>

#include "thread_cache.hpp"

namespace tactus::detail {
namespace {

struct TaskSizeClasses : HeapAllocation {
  static constexpr std::size_t granularity = 16;
  static constexpr std::size_t class_count = 128;
  static constexpr std::size_t get_size(std::size_t size_class) noexcept { return (size_class + 1) * granularity; }
  static constexpr std::size_t get_class(std::size_t size) noexcept { return (size - 1) / granularity; }
};

}  // namespace

void* TaskMemory::operator new(std::size_t size) {
  const std::size_t size_class = TaskSizeClasses::get_class(size);
  void* memory = size_class < TaskSizeClasses::class_count ? get_thread_cache<TaskSizeClasses>().allocate(size_class)
                                                           : ::operator new(size);
  last_allocation_ = {static_cast<const std::byte*>(memory), size};
  return memory;
}

void TaskMemory::operator delete(void* memory, std::size_t size) noexcept {
  const std::size_t size_class = TaskSizeClasses::get_class(size);
  size_class < TaskSizeClasses::class_count ? get_thread_cache<TaskSizeClasses>().deallocate(memory, size_class)
                                            : ::operator delete(memory);
}

}  // namespace tactus::detail
