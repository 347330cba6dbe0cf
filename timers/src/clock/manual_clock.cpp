#include <algorithm>
#include <cstddef>
#include <format>
#include <stdexcept>

#include <tactus/reactor/reactor.hpp>
#include <tactus/timers/manual_clock.hpp>

#include "clock/clock_id.hpp"
#include "loop_context.hpp"

namespace tactus {
namespace {

Duration require_non_negative(Delay span) {
  if (span.get() >= 0ns) return span.get();
  throw std::invalid_argument{
      std::format("span must not be negative, got {}ns; only step_wall moves a clock back", span.get().count())};
}

/// Saturates below the maximum, which means `never`.
TimePoint add_span(TimePoint time, Duration span) {
  return TimePoint{std::min(detail::saturating_add(time.time_since_epoch(), span), never - 1ns)};
}

}  // namespace

ManualClock::ManualClock(WallTime wall) noexcept
    : TimeSource{TimePoint{1000h}}, wall_offset_{wall.time_since_epoch() - now().time_since_epoch()} {}

void ManualClock::advance(Delay span) {
  const TimePoint end = add_span(now(), require_non_negative(span));
  for (run_until_idle(); now() < end; run_until_idle()) set_time(std::min(add_span(now(), get_time_until_wake()), end));
}

void ManualClock::stall(Delay span) { set_time(add_span(now(), require_non_negative(span))); }

void ManualClock::suspend(Delay span) {
  boot_offset_ = detail::saturating_add(boot_offset_, require_non_negative(span));
  step_wall(span);
}

void ManualClock::step_wall(Delay step) noexcept {
  wall_offset_ = detail::saturating_add(wall_offset_, step.get());
  set_time(now());
}

Duration ManualClock::read(Clock clock) const noexcept { return read_clock(detail::to_clock_id(clock)); }

Duration ManualClock::read_clock(clockid_t clock) const noexcept {
  const Duration offset = clock == CLOCK_REALTIME ? wall_offset_ : clock == CLOCK_BOOTTIME ? boot_offset_ : 0ns;
  return add_span(now(), offset).time_since_epoch();
}

/// Runs iterations until the reactors would sleep. The one after the last expiry writes its output and arms the groups.
void ManualClock::run_until_idle() {
  constexpr std::size_t max_expiry_iterations = 1'000'000;
  // A task may yield indefinitely. Once one seems to, it must not cost the full limit at every deadline.
  constexpr std::size_t max_work_iterations = 100'000;
  constexpr std::size_t max_endless_work_iterations = 64;

  std::size_t expiry_iterations = 0;
  std::size_t work_iterations = 0;
  for (std::size_t idle_iterations = 0; idle_iterations < 2;) {
    poll_reactors();
    if (get_time_until_wake() <= 0ns) {
      idle_iterations = 0;
      if (++expiry_iterations < max_expiry_iterations) continue;
      throw std::logic_error{std::format(
          "ManualClock cannot advance: timers with no delay kept firing for {} iterations", expiry_iterations)};
    }
    if (!has_runnable_work()) {
      ++idle_iterations;
      continue;
    }
    idle_iterations = 0;
    if (++work_iterations >= (has_endless_work_ ? max_endless_work_iterations : max_work_iterations)) {
      has_endless_work_ = true;
      return;
    }
  }
  has_endless_work_ = false;
}

bool ManualClock::has_runnable_work() const noexcept {
  return std::ranges::any_of(get_reactors(), [](Reactor* reactor) {
    return detail::get_loop(*reactor)->has_jobs(detail::Phase::ready) || reactor->remote().load().queued_posts > 0;
  });
}

void ManualClock::poll_reactors() {
  // By index, because a callback may construct or destroy a reactor.
  for (std::size_t i = 0; i < get_reactors().size(); ++i) get_reactors()[i]->poll();  // NOLINT(modernize-loop-convert)
}

}  // namespace tactus
