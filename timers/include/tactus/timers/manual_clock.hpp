#pragma once

#include <ctime>

#include <tactus/reactor/time_source.hpp>
#include <tactus/timers/duration.hpp>
#include <tactus/timers/options.hpp>

namespace tactus {

/// A clock that advances only when a test moves it. Give it to a reactor, as `Reactor reactor{{.clock = &clock}}`, and
/// every group on that reactor follows it, those inside servers and clients too. Sockets stay real. It must outlive its
/// reactors and their timers, and shares one thread with them.
class ManualClock : public TimeSource {
 public:
  /// `now()` begins at 1,000 hours, and the time of day at `wall`.
  explicit ManualClock(WallTime wall = WallTime{1'700'000'000s}) noexcept;

  /// Moves time forward, stopping at each deadline to run an iteration of each reactor, so that callbacks run in order
  /// and see their own deadlines as now. Runnable tasks and posts run before time moves. If they are still runnable
  /// after 100,000 iterations, they get 64 iterations at each stop until they end. It never sleeps. Throws
  /// `std::logic_error` from a callback, or if timers restart one another without delay for a million iterations.
  void advance(Delay span);

  /// Moves time forward and runs nothing, as if the program had been busy. A callback may call this and the next two.
  void stall(Delay span);

  /// Moves the boot and wall clocks forward but not the monotonic one, as a suspend does. It runs nothing.
  void suspend(Delay span);

  /// Steps the wall clock in either direction. It runs nothing.
  void step_wall(Delay step) noexcept;

  [[nodiscard]] WallTime wall_now() const noexcept { return WallTime{read(Clock::wall)}; }

  /// The time since that clock's epoch.
  [[nodiscard]] Duration read(Clock clock) const noexcept;

 private:
  [[nodiscard]] Duration read_clock(clockid_t clock) const noexcept final;

  void run_until_idle();
  void poll_reactors();
  [[nodiscard]] bool has_runnable_work() const noexcept;

  Duration boot_offset_{};
  Duration wall_offset_;
  bool has_endless_work_ = false;  // Work exhausted the iteration limit, and the reactors have not been idle since.
};

}  // namespace tactus
