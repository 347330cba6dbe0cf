#pragma once

#include <optional>

#include <tactus/reactor/task.hpp>
#include <tactus/timers/timer_group.hpp>

namespace tactus {

/// A periodic timer for a task, which awaits `next()` in a loop. Tick n is due n periods after construction, however
/// long the loop's body takes. A tick that occurs while no task waits is stored; a later tick replaces it, and
/// counts it in `missed`. If it is destroyed during a wait, that wait never ends. Reactor thread only.
class Interval {
 public:
  /// Its result is the `Tick`. Throws `std::logic_error` if another task is waiting for it.
  class [[nodiscard]] Next {
   public:
    static constexpr bool is_single_use = true;

    explicit Next(Interval& interval) noexcept : interval_{&interval} {}
    Next(Next&&) noexcept = default;
    ~Next();

    bool start(Waker waker);
    Tick finish() noexcept { return tick_; }

   private:
    friend class Interval;

    Interval* interval_;
    bool is_waiting_ = false;
    Waker waker_;
    Tick tick_;
  };

  Interval(TimerGroup& timers, Period period, const EveryOptions& options = {});
  Interval(const Interval&) = delete;
  Interval& operator=(const Interval&) = delete;
  ~Interval();

  Next next() noexcept { return Next{*this}; }

  /// These are as in `Timer`.
  [[nodiscard]] Duration get_period() const noexcept { return timer_.get_period().value_or(never); }
  void set_period(Period period) { timer_.set_period(period); }

 private:
  void on_tick(Tick tick) noexcept;

  Next* waiter_ = nullptr;
  std::optional<Tick> unconsumed_tick_;
  Timer timer_;
};

}  // namespace tactus
