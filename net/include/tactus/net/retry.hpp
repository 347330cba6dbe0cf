#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <tactus/net/backoff.hpp>
#include <tactus/reactor/task_context.hpp>
#include <tactus/timers/sleep.hpp>

namespace tactus {

struct RetryOptions {
  /// The first attempt counts. `SIZE_MAX` retries until the deadline, or indefinitely.
  std::size_t max_attempts = 5;
  /// An attempt that takes longer is cancelled, and fails with a `std::system_error` of `std::errc::timed_out`.
  DurationOption attempt_timeout = never;
  BackoffOptions backoff{};
  /// Whether to try again after this exception. By default, after any but `std::logic_error` and `std::bad_alloc`.
  std::function<bool(const std::exception& error)> is_retryable{};
  /// Optional. It is called before each delay, for example to log.
  std::function<void(const std::exception& error, Duration delay)> on_retry{};
};

namespace detail {

/// Decides what follows each failed attempt of `retry`.
class RetryPolicy {
 public:
  /// Throws `std::invalid_argument` for an option out of range.
  explicit RetryPolicy(RetryOptions options);

  [[nodiscard]] Duration get_attempt_timeout() const noexcept { return options_.attempt_timeout; }
  [[noreturn]] void throw_timeout() const;

  /// Returns the delay before the next attempt, or `std::nullopt` if there is none.
  std::optional<Duration> record_failure(const std::exception& error, Duration remaining_time);

 private:
  RetryOptions options_;
  Backoff backoff_;
  std::size_t failure_count_ = 0;
};

template <class F>
Task<AsyncResult<F>> run_attempts(RetryPolicy policy, F make_attempt) {
  const Reactor& reactor = co_await get_reactor();
  const TimePoint deadline = co_await get_deadline();
  for (std::optional<Duration> delay;; co_await sleep(*delay)) {
    try {
      auto result = co_await with_timeout(policy.get_attempt_timeout(), make_attempt());
      if (!result) policy.throw_timeout();
      if constexpr (std::is_void_v<AsyncResult<F>>) {
        co_return;
      } else {
        co_return std::move(*result);
      }
    } catch (const std::exception& error) {
      delay = policy.record_failure(error, deadline - reactor.now());
      if (!delay) throw;
    }
  }
}

}  // namespace detail

/// Awaits `make_attempt()` until one succeeds, with a growing delay after each failure, and returns that result. It
/// rethrows the last exception when the attempts are used up, or when the next would start after the task's deadline.
/// Throws `std::invalid_argument` for an option out of range.
template <detail::AsyncFunction F>
Task<detail::AsyncResult<F>> retry(const RetryOptions& options, F make_attempt) {
  return detail::run_attempts(detail::RetryPolicy{options}, std::move(make_attempt));
}

}  // namespace tactus
