#pragma once

#include <utility>

#include "callback_slot.hpp"
#include "loop_context.hpp"

namespace tactus::detail {

/// Reports the iterations that exceed a threshold. It reads the clock only if it has a handler.
class SlowIterationMonitor {
 public:
  void set_handler(Duration threshold, Callback<void(Duration)> handler) noexcept {
    threshold_ = threshold;
    handler_ = std::move(handler);
  }

  void start_iteration(TimePoint now) noexcept { start_time_ = now; }

  /// Invokes the handler if the iteration has exceeded the threshold, and then measures from the handler's return.
  void check(LoopContext& loop) noexcept {
    if (!handler_) return;
    const Duration duration = loop.get_system_api().read_monotonic_clock() - start_time_;
    if (duration <= threshold_) return;
    loop.invoke_and_report([&] { handler_(duration); });
    start_time_ = loop.get_system_api().read_monotonic_clock();
  }

 private:
  CallbackSlot<void(Duration)> handler_;
  Duration threshold_{};
  TimePoint start_time_;
};

}  // namespace tactus::detail
