#include <algorithm>
#include <climits>
#include <memory>
#include <stdexcept>

#include <tactus/timers/manual_clock.hpp>
#include <tactus/timers/timer_queue.hpp>

#include "core/core_reference.hpp"
#include "environment.hpp"
#include "error_sink.hpp"
#include "system_api.hpp"
#include "time_budget.hpp"

namespace tactus {
namespace {

class QueueCore final : public detail::TimerCore {
 public:
  QueueCore(const TimerOptions& options, const TimeSource* time_source)
      : TimerCore{options, time_source, detail::get_kernel_system_api()} {
    if (time_source == nullptr)
      detail::refuse_simulation(detail::Environment::find_current(), "a TimerQueue on the real clock");
    if (options.precise)
      throw std::invalid_argument{"TimerOptions::precise must be false for a TimerQueue; use a TimerGroup"};
  }

  std::optional<Duration> get_wait_time() noexcept {
    const Duration wake_time = get_wake_time();
    if (wake_time == never) return std::nullopt;
    return std::max(detail::saturating_subtract(wake_time, get_timeline().read_clock()), Duration::zero());
  }

  std::size_t expire_due_timers() {
    const detail::CoreReference keep_alive{*this};
    commit_changes();
    detail::TimeBudget unlimited_time;
    const std::size_t fired_count = expire(get_timeline().now(), unlimited_time);
    errors_.rethrow_handler_error();
    return fired_count;
  }

  void set_error_handler(ErrorHandler handler) { errors_.set_handler(std::move(handler)); }

 private:
  void on_change() noexcept override {}
  void on_close() noexcept override { errors_.set_handler({}); }
  void report(std::exception_ptr error) noexcept override { errors_.report(std::move(error)); }

  detail::ErrorSink errors_;
};

}  // namespace

TimerQueue::TimerQueue(const TimerOptions& options, const ManualClock* clock)
    : Scheduler{new QueueCore{options, clock}} {}

std::optional<Duration> TimerQueue::wait_time() noexcept { return static_cast<QueueCore&>(get_core()).get_wait_time(); }

int TimerQueue::timeout_ms() noexcept {
  const std::optional<Duration> wait = wait_time();
  if (!wait) return -1;
  constexpr Duration max_timeout = std::chrono::milliseconds{INT_MAX};
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(std::min(*wait, max_timeout)).count());
}

std::size_t TimerQueue::expire() { return static_cast<QueueCore&>(get_core()).expire_due_timers(); }

void TimerQueue::on_error(ErrorHandler handler) {
  static_cast<QueueCore&>(get_core()).set_error_handler(std::move(handler));
}

}  // namespace tactus
