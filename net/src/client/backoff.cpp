#include <algorithm>
#include <format>
#include <stdexcept>

#include <tactus/net/backoff.hpp>
#include <tactus/timers/duration.hpp>

#include "system_api.hpp"

namespace tactus {
namespace {

void validate_backoff_delay(std::string_view name, Duration delay) {
  if (delay > 0ns) return;
  throw std::invalid_argument{std::format("BackoffOptions::{} must be positive, got {}ns", name, delay.count())};
}

}  // namespace

Backoff::Backoff(const BackoffOptions& options) : options_{options} {
  validate_backoff_delay("first", options.first);
  validate_backoff_delay("longest", options.longest);
  if (!(options.factor >= 1)) {  // Also rejects NaN.
    throw std::invalid_argument{std::format("BackoffOptions::factor must be at least 1, got {}", options.factor)};
  }
  options_.longest = std::max(options.longest, options.first);
}

Duration Backoff::next() {
  const Duration max_delay = upper_bound_;
  upper_bound_ = std::min<Duration>(Delay{upper_bound_ * options_.factor}.get(), options_.longest);
  // Unlike std::uniform_int_distribution, a remainder is the same on every standard library for a given seed.
  const auto value_count = static_cast<std::uint64_t>(max_delay.count() / 2 + 1);
  return max_delay - Duration{detail::get_current_system_api().generate_random() % value_count};
}

}  // namespace tactus
