#pragma once

#include <atomic>
#include <cstdint>

namespace tactus::detail {

/// A counter that one thread changes, without a locked instruction, and any thread reads.
class SingleWriterCounter {
 public:
  void add(std::uint64_t amount) noexcept { value_.store(get() + amount, std::memory_order_relaxed); }
  void subtract(std::uint64_t amount) noexcept { value_.store(get() - amount, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace tactus::detail
