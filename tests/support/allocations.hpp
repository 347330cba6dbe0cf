#pragma once

#include <cstddef>

// Linking this file replaces the global `operator new`. Direct calls of `malloc` and `mmap` are not counted.
namespace tactus::test {

/// Counts allocations since its construction. Read it before an assertion, which may itself allocate.
class AllocationCounter {
 public:
  AllocationCounter() noexcept;

  /// Returns the number of allocations that this thread has requested.
  [[nodiscard]] std::size_t get_count() const noexcept;

  /// Returns the growth of allocated memory, summed over all threads.
  [[nodiscard]] std::ptrdiff_t get_live_bytes() const noexcept;

 private:
  std::size_t count_at_start_;
  std::ptrdiff_t bytes_at_start_;
};

/// Makes this thread's `nth` allocation from now, counting from 1, throw `std::bad_alloc`. Instances cannot be nested.
class FailingAllocation {
 public:
  explicit FailingAllocation(std::size_t nth) noexcept;
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  /// Returns whether the `nth` allocation was reached. A test increments `nth` until it is not.
  [[nodiscard]] bool has_failed() const noexcept;

 private:
  std::size_t failing_index_;
};

}  // namespace tactus::test
