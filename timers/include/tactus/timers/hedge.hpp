#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <tactus/reactor/synchronization.hpp>
#include <tactus/reactor/task_context.hpp>
#include <tactus/reactor/when.hpp>
#include <tactus/timers/sleep.hpp>

namespace tactus {

struct HedgeOptions {
  /// How long after the start of one attempt the next starts, unless an attempt fails sooner.
  DurationOption delay = 100ms;
  /// From 1 to 1,000.
  std::size_t max_attempts = 2;
};

namespace detail {

/// `start_permits` gets a permit whenever another attempt may start.
template <class F>
Task<AsyncResult<F>> run_hedged_attempt(F& make_attempt, Semaphore& start_permits, Timer& delay_timer, Delay delay) {
  (co_await start_permits.acquire()).detach();
  delay_timer.restart(delay);
  try {
    co_return co_await make_attempt();
  } catch (...) {
    start_permits.add_permits(1);
    throw;
  }
}

}  // namespace detail

/// Awaits `make_attempt()`, and while that is slow or has failed, further calls of it concurrently. Returns the first
/// success and cancels the other attempts, so they must be idempotent. If all fail, the last exception propagates.
template <detail::AsyncFunction F>
Task<detail::AsyncResult<F>> hedge(HedgeOptions options, F make_attempt) {
  if (options.max_attempts < 1 || options.max_attempts > 1000) {
    throw std::invalid_argument{"HedgeOptions::max_attempts must be from 1 to 1000, got " +
                                std::to_string(options.max_attempts)};
  }
  Semaphore start_permits{1};
  Timer delay_timer = detail::get_task_timers(co_await get_reactor()).at(TimePoint::max(), [&start_permits] {
    start_permits.add_permits(1);
  });
  std::vector<Task<detail::AsyncResult<F>>> attempts;
  attempts.reserve(options.max_attempts);
  for (std::size_t i = 0; i < options.max_attempts; ++i) {
    attempts.push_back(detail::run_hedged_attempt(make_attempt, start_permits, delay_timer, options.delay));
  }
  [[maybe_unused]] auto winner = co_await when_any_succeeds(std::move(attempts));
  if constexpr (!std::is_void_v<detail::AsyncResult<F>>) co_return std::move(winner.value);
}

}  // namespace tactus
