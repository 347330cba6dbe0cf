#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include <tactus/reactor/remote.hpp>
#include <tactus/reactor/time.hpp>

#include "system_api.hpp"

namespace tactus::detail {

/// Measures the time for which a reactor is awake. The reactor's thread writes, and any thread reads.
class LoadMeter {
 public:
  void record_wake_up(TimePoint now) noexcept {
    add(balance_, -to_ticks(now));
    wake_up_time_.store(to_ticks(now), std::memory_order_relaxed);
  }

  void record_sleep(TimePoint now) noexcept {
    add(balance_, to_ticks(now));
    wake_up_time_.store(0, std::memory_order_relaxed);
  }

  void count_iteration() noexcept { add(iteration_count_, 1); }

  [[nodiscard]] Load read(SystemApi& system_api) const noexcept {
    const std::int64_t balance = balance_.load(std::memory_order_relaxed);
    const std::int64_t wake_up_time = wake_up_time_.load(std::memory_order_relaxed);
    const std::int64_t now = to_ticks(system_api.read_monotonic_clock());
    return {.turns = static_cast<std::uint64_t>(iteration_count_.load(std::memory_order_relaxed)),
            .busy = Duration{balance < 0 ? balance + now : balance},
            .awake = Duration{wake_up_time == 0 ? 0 : std::max<std::int64_t>(now - wake_up_time, 1)}};
  }

 private:
  static std::int64_t to_ticks(TimePoint time) noexcept { return time.time_since_epoch().count(); }

  // There is one writer, so no locked instruction is needed.
  static void add(std::atomic<std::int64_t>& counter, std::int64_t amount) noexcept {
    counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }

  // The sum of the sleep times minus the sum of the wake-up times: negative while awake. One word, so reads are atomic.
  std::atomic<std::int64_t> balance_{0};
  std::atomic<std::int64_t> wake_up_time_{0};  // Zero while asleep.
  std::atomic<std::int64_t> iteration_count_{0};
};

}  // namespace tactus::detail
