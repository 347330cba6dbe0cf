#pragma once

#include <atomic>

namespace tactus::detail {

/// Detects calls from other threads while one thread runs a reactor.
class ThreadChecker {
 public:
  /// Reserves the reactor for the calling thread until `release`.
  void acquire() noexcept {
    holder_.store(&thread_marker_, std::memory_order_relaxed);
    last_caller_.store(&thread_marker_, std::memory_order_relaxed);
  }

  void release() noexcept { holder_.store(nullptr, std::memory_order_relaxed); }

  [[nodiscard]] bool is_held() const noexcept { return holder_.load(std::memory_order_relaxed) != nullptr; }

  /// Aborts with a message if another thread is the holder.
  void check() const noexcept {
    if (last_caller_.load(std::memory_order_relaxed) != &thread_marker_) [[unlikely]] {
      check_new_caller();
    }
  }

 private:
  [[gnu::cold]] void check_new_caller() const noexcept;

  // Its address identifies a thread without the call that `std::this_thread::get_id` makes.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local char thread_marker_ = 0;

  mutable std::atomic<const char*> last_caller_{nullptr};  // The last thread that passed the check.
  std::atomic<const char*> holder_{nullptr};
};

}  // namespace tactus::detail
