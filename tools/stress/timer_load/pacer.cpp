#include "timer_load/pacer.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <system_error>

namespace tactus::stress {
namespace {

using std::chrono::steady_clock;

constexpr std::uint64_t steps_per_iteration = 128;
constexpr Duration min_sleep_time = 250us;

int check_syscall(int result, const char* function_name) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), function_name};
  return result;
}

}  // namespace

Pacer::Pacer(Reactor& reactor, const LoadPlan& plan, TimerLoad& load)
    : plan_{plan},
      load_{load},
      timerfd_{check_syscall(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), "timerfd_create")},
      watcher_{reactor, timerfd_.get(), Readiness::readable, [this] { execute_due_steps(); }} {}

void Pacer::start_initial_timers(Callback<void()> done) { start_steps(plan_.get_timer_count(), std::move(done)); }

void Pacer::start_updates(TimePoint start_time, Callback<void()> done) {
  start_time_ = start_time;
  start_steps(plan_.get_step_count(), std::move(done));
}

void Pacer::stop() {
  watcher_.pause();
  if (const Callback<void()> done = std::exchange(done_, {})) done();
}

void Pacer::start_steps(std::uint64_t end_index, Callback<void()> done) {
  end_index_ = end_index;
  done_ = std::move(done);
  arm_timerfd(steady_clock::now());
  watcher_.resume();
}

void Pacer::execute_due_steps() {
  const TimePoint now = steady_clock::now();
  if (load_.is_backed_up()) return arm_timerfd(now + min_sleep_time);
  for (const std::uint64_t batch_end = std::min(next_index_ + steps_per_iteration, end_index_); next_index_ < batch_end;
       ++next_index_) {
    if (get_next_step_time() > now) return arm_timerfd(std::max(get_next_step_time(), now + min_sleep_time));
    const LoadStep step = plan_.get_step(next_index_);
    digest_.mix_key(static_cast<std::uint64_t>(step.delay.count()) * 8 + static_cast<std::uint64_t>(step.action));
    if (step.action != LoadStep::Action::none) load_.execute_step(step);
  }
  // If steps remain, the timerfd is still readable and the watcher runs again in the next iteration.
  if (next_index_ == end_index_) stop();
}

TimePoint Pacer::get_next_step_time() const noexcept {
  return next_index_ < plan_.get_timer_count() ? TimePoint{} : start_time_ + plan_.get_step_time(next_index_);
}

void Pacer::arm_timerfd(TimePoint time) {
  const Duration since_epoch = time.time_since_epoch();
  const itimerspec setting{.it_interval = {},
                           .it_value = {.tv_sec = since_epoch / 1s, .tv_nsec = (since_epoch % 1s).count()}};
  check_syscall(::timerfd_settime(timerfd_.get(), TFD_TIMER_ABSTIME, &setting, nullptr), "timerfd_settime");
}

}  // namespace tactus::stress
