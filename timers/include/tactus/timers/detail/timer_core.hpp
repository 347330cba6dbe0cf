#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>

#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/timers/detail/object_pool.hpp>
#include <tactus/timers/detail/ticker.hpp>
#include <tactus/timers/detail/timeline.hpp>
#include <tactus/timers/detail/timer_heap.hpp>
#include <tactus/timers/lateness_histogram.hpp>
#include <tactus/timers/options.hpp>

namespace tactus {

class Timer;

namespace detail {

class PausedDeadlines;
class TimeBudget;
class TokenTable;

/// The reference-counted state that a group or a queue shares with its timers. A subclass decides when to call
/// `expire`. Starting and cancelling are in this header because a call would double their cost.
///
/// A timer that is not periodic and starts in a `WorkScope` holds a token of that scope while it is pending or running.
class TimerCore {
 public:
  TimerCore(const TimerCore&) = delete;
  TimerCore& operator=(const TimerCore&) = delete;

  void retain() noexcept { ++reference_count_; }
  void release() noexcept {
    if (--reference_count_ == 0) [[unlikely]]
      destroy();
  }

  /// Starts a newly constructed node. It does nothing once the core is closed.
  void start(TimerNode& node, Duration deadline) {
    if (!is_change_recorded() || WorkScope::is_active() || !heap_.has_free_slot()) [[unlikely]]
      return schedule_slow_path(node, deadline);
    heap_.insert(node, deadline);
  }

  /// Starts a node that is not pending, or moves one that is. It does nothing once the core is closed.
  void schedule(TimerNode& node, Duration deadline) {
    if (!is_change_recorded() || (node.is_pending() ? node.flags.has_token : WorkScope::is_active())) [[unlikely]]
      return schedule_slow_path(node, deadline);
    update_heap(node, deadline);
  }

  /// The node must be pending.
  void cancel(TimerNode& node) noexcept {
    if (!is_change_recorded() || node.flags.has_token) [[unlikely]]
      return cancel_slow_path(node);
    erase_cancelled(node);
  }

  /// Cancels a node that is about to be destroyed or overwritten.
  void remove_node(TimerNode& node) noexcept {
    if (!is_change_recorded() || node.is_running_or_has_token()) [[unlikely]]
      return remove_node_slow_path(node);
    if (node.is_pending()) erase_cancelled(node);
  }

  /// Records that a timer has moved to this address.
  void relocate_node(TimerNode& node) noexcept {
    if (!is_change_recorded() || node.flags.is_running) [[unlikely]]
      return relocate_node_slow_path(node);
    if (node.is_pending()) heap_.relocate(node);
  }

  /// The kind of token for a timer with this deadline. None if it is never due.
  [[nodiscard]] std::optional<WorkKind> get_work_kind(Duration deadline) const noexcept;

  [[nodiscard]] Duration get_deadline_after(Delay delay) const noexcept {
    return saturating_add(timeline_.now(), delay.get());
  }

  /// Converts a reading of `clock` to a deadline.
  Duration get_deadline_at(Clock clock, Duration reading) {
    if (clock == Clock::monotonic && timeline_.is_kernel_monotonic()) [[likely]]
      return reading;
    return convert_time(clock, reading);
  }

  template <class Span>
  Duration get_deadline_at(std::chrono::time_point<std::chrono::steady_clock, Span> time) {
    return get_deadline_at(Clock::monotonic, Delay{time.time_since_epoch()}.get());
  }

  template <class Span>
  Duration get_deadline_at(std::chrono::time_point<std::chrono::system_clock, Span> time) {
    return get_deadline_at(Clock::wall, Delay{time.time_since_epoch()}.get());
  }

  // For the callback of a repeating timer. The timer is pending again while the user's code runs, so that this code
  // can cancel it, restart it or throw, as with any other timer.

  /// The first call of a periodic timer's callback, which must return at once if the result is true. The ticker is
  /// among the callback's captures, and this is how `find_ticker` reaches it without enlarging every timer.
  bool answer_ticker_query(Ticker& ticker) noexcept {
    (is_querying_ticker_ ? queried_ticker_ : running_ticker_) = &ticker;
    return is_querying_ticker_;
  }
  /// Schedules the next tick, and describes this one.
  Tick begin_tick(Ticker& ticker);
  /// Runs the `callback` of `repeat`, and schedules its next run. Returns whether it asked for one.
  template <class F>
  bool run_repeat(Delay& last_delay, F& callback) {
    begin_repeat(last_delay.get());
    const std::optional<Delay> next_delay = callback();
    last_delay = next_delay.value_or(last_delay);
    end_repeat(next_delay);
    return next_delay.has_value();
  }
  void stop_running_timer() noexcept;

  /// Null unless `timer` is periodic.
  [[nodiscard]] Ticker* find_ticker(const Timer& timer) noexcept;
  void set_period(Timer& timer, Period period);

  std::size_t cancel_all() noexcept;
  void pause() noexcept;
  void resume() noexcept;

  /// Cancels every timer, and ignores later starts.
  void close() noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return heap_.size(); }
  [[nodiscard]] TimerStats get_stats() const noexcept;
  [[nodiscard]] const LatenessHistogram* get_lateness() const noexcept { return lateness_.get(); }
  Timeline& get_timeline() noexcept { return timeline_; }
  ObjectPool& get_object_pool() noexcept { return object_pool_; }

 protected:
  /// Throws `std::invalid_argument` for options out of range.
  TimerCore(const TimerOptions& options, const TimeSource* time_source, SystemApi& system_api);
  virtual ~TimerCore();

  /// Called at the first change after `commit_changes`, and at each change from another thread than the previous one.
  virtual void on_change() noexcept = 0;
  virtual void on_close() noexcept = 0;
  virtual void report(std::exception_ptr error) noexcept = 0;

  /// Lets the timers started so far fire in the next `expire`, and frees the memory of cancelled ones.
  void commit_changes() noexcept;

  /// When, on the group's clock, `expire` should next be called. `never` if there is no need.
  Duration get_wake_time() noexcept;

  /// Runs the timers that are due at `now`, within `TimerOptions::budget` and `time_budget`. Returns how many.
  std::size_t expire(Duration now, TimeBudget& time_budget);

  void count_wake_up() noexcept { ++stats_.wake_ups; }
  void count_rearm() noexcept { ++stats_.rearms; }

 private:
  static constexpr std::uint64_t no_thread_key = UINT64_MAX;

  /// One comparison also sends every other thread to the slow path, where a group checks its thread.
  [[nodiscard]] bool is_change_recorded() const noexcept { return changing_thread_key_ == thread_key_; }

  /// Returns false if the core is closed.
  bool record_change() noexcept { return is_change_recorded() || record_first_change(); }
  bool record_first_change() noexcept;

  void update_heap(TimerNode& node, Duration deadline) {
    if (node.is_pending() && deadline >= node.deadline) return heap_.postpone(node, deadline);
    heap_.reserve_slot();
    if (node.is_pending()) heap_.erase(node);
    node.flags.is_postponed = false;
    heap_.insert(node, deadline);
  }

  void erase_cancelled(TimerNode& node) noexcept {
    heap_.erase(node);
    ++stats_.cancelled;
  }

  void schedule_slow_path(TimerNode& node, Duration deadline);
  void cancel_slow_path(TimerNode& node) noexcept;
  void remove_node_slow_path(TimerNode& node) noexcept;
  void relocate_node_slow_path(TimerNode& node) noexcept;
  void start_with_token(TimerNode& node, Duration deadline);
  void update_token(TimerNode& node) noexcept;
  void release_token(TimerNode& node) noexcept;
  Duration convert_time(Clock clock, Duration reading);
  void destroy() noexcept;
  void fire(Timer& timer) noexcept;
  void fire_with_token(Timer& timer) noexcept;
  void schedule_next_run(Duration deadline);
  /// Schedules a run after `last_delay`, which applies if the callback throws.
  void begin_repeat(Duration last_delay);
  /// Moves that run to `delay`, unless the user's code has cancelled or restarted it. `std::nullopt` ends the timer.
  void end_repeat(std::optional<Delay> delay);

  // Unique to a thread, and zero until its first change to any core.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local std::uint64_t thread_key_ = 0;

  std::uint64_t changing_thread_key_ = no_thread_key;  // The thread that made the last change since `commit_changes`.
  std::size_t reference_count_ = 1;
  TimerNode* running_node_ = nullptr;  // The timer whose callback is running. It follows moves.
  TimerHeap heap_;
  Timeline timeline_;
  TimerStats stats_;

  bool is_closed_ = false;
  bool is_expiring_ = false;
  bool is_querying_ticker_ = false;
  Ticker* queried_ticker_ = nullptr;
  Ticker* running_ticker_ = nullptr;
  Duration running_tick_time_{};  // When the running tick was due.
  std::uint64_t committed_sequence_ = 0;
  std::uint64_t next_run_count_ = 0;     // How many sequence numbers went to repeating timers' later runs.
  std::uint64_t next_run_sequence_ = 0;  // The last of those numbers.
  Duration slack_;
  std::size_t budget_;
  std::unique_ptr<LatenessHistogram> lateness_;
  std::unique_ptr<TokenTable> tokens_;                 // Allocated at first use.
  std::unique_ptr<PausedDeadlines> paused_deadlines_;  // Only while paused.
  ObjectPool object_pool_;
};

}  // namespace detail
}  // namespace tactus
