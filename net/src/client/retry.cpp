#include <cerrno>
#include <format>
#include <new>
#include <stdexcept>

#include <tactus/net/retry.hpp>

#include "connection/connection_settings.hpp"
#include "errors.hpp"

namespace tactus::detail {
namespace {

bool is_runtime_failure(const std::exception& error) {
  return dynamic_cast<const std::logic_error*>(&error) == nullptr &&
         dynamic_cast<const std::bad_alloc*>(&error) == nullptr;
}

}  // namespace

RetryPolicy::RetryPolicy(RetryOptions options) : options_{std::move(options)}, backoff_{options_.backoff} {
  if (options_.max_attempts == 0) throw std::invalid_argument{"RetryOptions::max_attempts must be at least 1, got 0"};
  options_.attempt_timeout = validate_timeout(options_.attempt_timeout, "RetryOptions::attempt_timeout");
  if (!options_.is_retryable) options_.is_retryable = is_runtime_failure;
}

void RetryPolicy::throw_timeout() const {
  throw make_system_error(ETIMEDOUT, std::format("attempt {}", failure_count_ + 1));
}

std::optional<Duration> RetryPolicy::record_failure(const std::exception& error, Duration remaining_time) {
  if (++failure_count_ == options_.max_attempts || !options_.is_retryable(error)) return std::nullopt;
  const Duration delay = backoff_.next();
  if (delay >= remaining_time) return std::nullopt;
  if (options_.on_retry) options_.on_retry(error, delay);
  return delay;
}

}  // namespace tactus::detail
