#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <tactus/timers/lateness_histogram.hpp>
#include <tactus/timers/options.hpp>
#include <tactus/timers/tick.hpp>
#include <tactus/timers/timer.hpp>

namespace tactus {

/// The callback of a periodic timer. It may take the `Tick`, and may return false to end the timer.
template <class F>
concept TickCallback = std::invocable<std::decay_t<F>&> || std::invocable<std::decay_t<F>&, const Tick&>;

namespace detail {

/// Returns whether the timer continues.
template <class F>
bool run_tick(F& callback, const Tick& tick) {
  if constexpr (!std::invocable<F&, const Tick&>) {
    auto without_tick = [&](const Tick&) { return callback(); };
    return run_tick(without_tick, tick);
  } else if constexpr (std::same_as<std::invoke_result_t<F&, const Tick&>, bool>) {
    return callback(tick);
  } else {
    call_for_effect(callback, tick);
    return true;
  }
}

}  // namespace detail

/// Starts timers: what a `TimerGroup` and a `TimerQueue` have in common.
///
/// Timers never fire early. They fire by deadline, and equal deadlines in the order they were started or restarted.
/// Starting one is O(1) and, with a capture of up to 200 bytes, allocates nothing in the steady state. Only memory
/// bounds their number. One thread only. After a move, the old object may only be assigned or destroyed.
/// An empty or null callback throws `std::invalid_argument`.
class Scheduler {
 public:
  /// Runs `callback` once, `delay` after this call. It reads the clock.
  template <std::invocable F>
  Timer after(Delay delay, F&& callback) {
    return {*core_, core_->get_deadline_after(delay), std::forward<F>(callback)};
  }

  /// Runs `callback` once at `time`, or in the next iteration if that is past. It reads no clock, except in work that a
  /// connection's data handler started, where the delay decides whether the connection waits for the timer.
  template <class Span, std::invocable F>
  Timer at(std::chrono::time_point<std::chrono::steady_clock, Span> time, F&& callback) {
    return {*core_, core_->get_deadline_at(time), std::forward<F>(callback)};
  }

  /// The same for a time of day. Only with `Clock::wall` does the deadline follow later steps of that clock.
  template <class Span, std::invocable F>
  Timer at(std::chrono::time_point<std::chrono::system_clock, Span> time, F&& callback) {
    return {*core_, core_->get_deadline_at(time), std::forward<F>(callback)};
  }

  /// Runs `callback` once a period. Tick n is due n periods after this call, however long the callbacks take.
  template <TickCallback F>
  Timer every(Period period, F&& callback) {
    return every(period, {}, std::forward<F>(callback));
  }

  template <TickCallback F>
  Timer every(Period period, const EveryOptions& options, F&& callback) {
    detail::require_timer_callback(callback);
    detail::Ticker ticker{period, options};
    const Delay first_delay = ticker.start(options.first_delay);
    auto run_tick = [core = core_, ticker, callback = std::forward<F>(callback)]() mutable {
      if (core->answer_ticker_query(ticker)) return;
      if (!detail::run_tick(callback, core->begin_tick(ticker))) core->stop_running_timer();
    };
    return {*core_,
            core_->get_deadline_after(first_delay),
            std::move(run_tick),
            {.is_periodic = true, .stops_on_error = options.stop_on_error}};
  }

  /// Runs `callback` after `first_delay`, and again after each delay that it returns, until that is `std::nullopt`.
  template <std::invocable F>
  Timer repeat(Delay first_delay, F&& callback) {
    return repeat(first_delay, {}, std::forward<F>(callback));
  }

  template <std::invocable F>
  Timer repeat(Delay first_delay, const RepeatOptions& options, F&& callback) {
    detail::require_timer_callback(callback);
    auto run_once = [core = core_, last_delay = first_delay, callback = std::forward<F>(callback)]() mutable {
      core->run_repeat(last_delay, callback);
    };
    return {
        *core_, core_->get_deadline_after(first_delay), std::move(run_once), {.stops_on_error = options.stop_on_error}};
  }

  /// How many timers are pending.
  [[nodiscard]] std::size_t size() const noexcept { return core_->size(); }

  /// Cancels every pending timer, destroys the detached ones, and returns how many there were.
  std::size_t cancel_all() noexcept { return core_->cancel_all(); }

  /// Stops time for these timers, and for any started meanwhile. Each keeps its remaining time until `resume`. O(1).
  /// Timers started during one pause with equal `at` times share the first one's deadline, and so fire in start order.
  /// Each other `at` time allocates an entry until `resume`.
  void pause() noexcept { core_->pause(); }
  void resume() noexcept { core_->resume(); }
  [[nodiscard]] bool paused() const noexcept { return core_->get_timeline().is_paused(); }

  [[nodiscard]] TimerStats stats() const noexcept { return core_->get_stats(); }

  /// How long after their deadlines the callbacks began. Null without `TimerOptions::measure_lateness`.
  [[nodiscard]] const LatenessHistogram* lateness() const noexcept { return core_->get_lateness(); }

 protected:
  explicit Scheduler(detail::TimerCore* core) noexcept : core_{core} {}
  Scheduler(Scheduler&& other) noexcept : core_{std::exchange(other.core_, nullptr)} {}
  Scheduler& operator=(Scheduler&& other) noexcept;
  ~Scheduler();

  [[nodiscard]] detail::TimerCore& get_core() const noexcept { return *core_; }

 private:
  detail::TimerCore* core_;
};

}  // namespace tactus
