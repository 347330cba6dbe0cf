#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include <tactus/reactor/time.hpp>

namespace tactus::detail {

/// A lock for a critical section of a few nanoseconds. Unlocking is a plain store, where a `std::mutex` needs a second
/// atomic exchange to find its waiters. The holder can be preempted, so every way to acquire it gives up after a time.
class SenderLock {
 public:
  [[nodiscard]] bool try_lock() noexcept {
    State expected = State::unlocked;
    return state_.compare_exchange_strong(expected, State::locked);
  }

  /// Retries for about a microsecond, which is enough unless the holder has been preempted.
  [[nodiscard]] bool try_lock_spinning() noexcept {
    constexpr int max_spins = 2000;
    for (int spin = 0; spin < max_spins; ++spin) {
      const State state = state_.load(std::memory_order_relaxed);
      if (state == State::stalled) break;
      if (state == State::unlocked && try_lock()) return true;
    }
    return false;
  }

  /// Retries for about 50 ms, which is longer than a usual preemption. If that fails, every attempt fails at once until
  /// the holder unlocks.
  [[nodiscard]] bool try_lock_sleeping() noexcept {
    // A yield would not let a holder of lower priority run. The delays grow so that waiters do not starve the holder.
    for (Duration delay = 20us, total = 0us; total < 50ms; total += delay, delay = std::min<Duration>(4 * delay, 2ms)) {
      if (try_lock_spinning()) return true;
      if (state_.load(std::memory_order_relaxed) == State::stalled) return false;
      std::this_thread::sleep_for(delay);
    }
    if (try_lock_spinning()) return true;
    State expected = State::locked;
    state_.compare_exchange_strong(expected, State::stalled);
    return false;
  }

  void unlock() noexcept { state_.store(State::unlocked, std::memory_order_release); }

 private:
  enum class State : std::uint32_t { unlocked, locked, stalled };

  std::atomic<State> state_{State::unlocked};
};

}  // namespace tactus::detail
