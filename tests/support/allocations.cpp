#include "allocations.hpp"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace tactus::test {
namespace {

thread_local std::size_t allocation_count = 0;
thread_local std::size_t failing_allocation_index = 0;
// Accessed with relaxed ordering, because synchronization here would hide data races from TSan.
std::atomic<std::ptrdiff_t> bytes_in_use{0};

std::ptrdiff_t get_usable_size(void* memory) noexcept {
  return static_cast<std::ptrdiff_t>(::malloc_usable_size(memory));
}

// Allocates from the C library, which the sanitizers still instrument.
void* try_allocate(std::size_t size, std::align_val_t alignment = {}) noexcept {
  if (++allocation_count == failing_allocation_index) return nullptr;
  void* memory = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
  if (::posix_memalign(&memory, boundary, std::max<std::size_t>(size, 1)) != 0) return nullptr;
  bytes_in_use.fetch_add(get_usable_size(memory), std::memory_order_relaxed);
  return memory;
}

void* allocate(std::size_t size, std::align_val_t alignment = {}) {
  void* memory = try_allocate(size, alignment);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}

void deallocate(void* memory) noexcept {
  bytes_in_use.fetch_sub(get_usable_size(memory), std::memory_order_relaxed);
  std::free(memory);
}

}  // namespace

AllocationCounter::AllocationCounter() noexcept
    : count_at_start_{allocation_count}, bytes_at_start_{bytes_in_use.load(std::memory_order_relaxed)} {}

std::size_t AllocationCounter::get_count() const noexcept { return allocation_count - count_at_start_; }

std::ptrdiff_t AllocationCounter::get_live_bytes() const noexcept {
  return bytes_in_use.load(std::memory_order_relaxed) - bytes_at_start_;
}

FailingAllocation::FailingAllocation(std::size_t nth) noexcept : failing_index_{allocation_count + nth} {
  failing_allocation_index = failing_index_;
}

FailingAllocation::~FailingAllocation() { failing_allocation_index = 0; }

bool FailingAllocation::has_failed() const noexcept { return allocation_count >= failing_index_; }

}  // namespace tactus::test

// Every form is replaced, because a sanitizer's own versions do not forward to the plain ones.
// NOLINTBEGIN(google-global-names-in-headers): only a unity build includes this file.
using std::align_val_t;
using std::nothrow_t;
using std::size_t;
using tactus::test::allocate;
using tactus::test::deallocate;
using tactus::test::try_allocate;
// NOLINTEND(google-global-names-in-headers)

void* operator new(size_t size) { return allocate(size); }
void* operator new[](size_t size) { return allocate(size); }
void* operator new(size_t size, align_val_t alignment) { return allocate(size, alignment); }
void* operator new[](size_t size, align_val_t alignment) { return allocate(size, alignment); }
void* operator new(size_t size, const nothrow_t&) noexcept { return try_allocate(size); }
void* operator new[](size_t size, const nothrow_t&) noexcept { return try_allocate(size); }
void* operator new(size_t size, align_val_t alignment, const nothrow_t&) noexcept {
  return try_allocate(size, alignment);
}
void* operator new[](size_t size, align_val_t alignment, const nothrow_t&) noexcept {
  return try_allocate(size, alignment);
}

void operator delete(void* memory) noexcept { deallocate(memory); }
void operator delete[](void* memory) noexcept { deallocate(memory); }
void operator delete(void* memory, size_t) noexcept { deallocate(memory); }
void operator delete[](void* memory, size_t) noexcept { deallocate(memory); }
void operator delete(void* memory, align_val_t) noexcept { deallocate(memory); }
void operator delete[](void* memory, align_val_t) noexcept { deallocate(memory); }
void operator delete(void* memory, size_t, align_val_t) noexcept { deallocate(memory); }
void operator delete[](void* memory, size_t, align_val_t) noexcept { deallocate(memory); }
void operator delete(void* memory, const nothrow_t&) noexcept { deallocate(memory); }
void operator delete[](void* memory, const nothrow_t&) noexcept { deallocate(memory); }
void operator delete(void* memory, align_val_t, const nothrow_t&) noexcept { deallocate(memory); }
void operator delete[](void* memory, align_val_t, const nothrow_t&) noexcept { deallocate(memory); }
