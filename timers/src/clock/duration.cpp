#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <stdexcept>
#include <string>

#include <tactus/timers/duration.hpp>

#include "text.hpp"

namespace tactus {
namespace {

struct Unit {
  Duration length;
  std::array<std::string_view, 6> names;
};

constexpr std::array<Unit, 7> units{{
    {1ns, {"ns", "nsec", "nanosecond", "nanoseconds"}},
    {1us, {"us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds"}},
    {1ms, {"ms", "msec", "millisecond", "milliseconds"}},
    {1s, {"s", "sec", "secs", "second", "seconds"}},
    {1min, {"m", "min", "mins", "minute", "minutes"}},
    {1h, {"h", "hr", "hrs", "hour", "hours"}},
    {24h, {"d", "day", "days"}},
}};

/// Consumes one number and its unit from `remaining`, and returns nanoseconds. Throws the cause of a syntax error.
long double parse_component(std::string_view& remaining) {
  const std::string_view digits = remaining.substr(0, remaining.find_first_not_of("0123456789."));
  long double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, std::chars_format::fixed);
  if (error != std::errc{} || end != digits.end()) {
    throw std::invalid_argument{remaining.starts_with('-') ? "it is negative" : "a number is missing or malformed"};
  }
  remaining = detail::trim_whitespace(remaining.substr(digits.size()));
  if (remaining.starts_with(',')) throw std::invalid_argument{"it has a comma; the decimal mark is a point"};

  const std::string_view name = remaining.substr(0, remaining.find_first_of("0123456789. \t"));
  remaining = detail::trim_whitespace(remaining.substr(name.size()));
  if (name.empty()) throw std::invalid_argument{"the unit is missing"};
  for (const Unit& unit : units) {
    if (std::ranges::contains(unit.names, name)) return number * unit.length.count();
  }
  throw std::invalid_argument{"the unit is not one of ns, us, ms, s, m, h and d"};
}

}  // namespace

Period::Period(long double nanoseconds, long double precision) {
  if (!(nanoseconds > 0))
    throw std::invalid_argument{std::format("period must be positive, got {}ns", static_cast<double>(nanoseconds))};
  nanoseconds = std::max(nanoseconds, 1.0L);
  whole_ = detail::round_up(nanoseconds);
  if (nanoseconds >= static_cast<long double>(whole_.count())) return;

  // Deadlines are rounded up, so the period must be rounded down, or the tick that ends a second would come 1 ns after
  // it.
  nanoseconds = std::max(nanoseconds * (1 - precision), 1.0L);
  whole_ = Duration{static_cast<Duration::rep>(nanoseconds)};
  fraction_ = static_cast<std::uint32_t>((nanoseconds - static_cast<long double>(whole_.count())) * 0x1p32L);
}

Duration parse_duration(std::string_view text) {
  constexpr std::size_t max_length = 100;
  const std::string_view trimmed = detail::trim_whitespace(text);
  try {
    if (trimmed.size() > max_length) throw std::invalid_argument{"it has over 100 characters"};
    const std::string lowercase = detail::to_lowercase(trimmed);
    if (lowercase == "0") return Duration::zero();
    if (lowercase == "never") return never;

    std::string_view remaining = lowercase;
    long double total = parse_component(remaining);
    while (!remaining.empty()) total += parse_component(remaining);
    // Decimal fractions are inexact in binary, and 0.1s must not round up to one more nanosecond.
    if (lowercase.contains('.')) total *= 1 - 8 * std::numeric_limits<long double>::epsilon();
    const Duration duration = detail::round_up(total);
    if (duration == never) throw std::invalid_argument{"it is over 292 years"};
    return duration;
  } catch (const std::invalid_argument& cause) {
    throw std::invalid_argument{std::format("\"{}\" is not a duration: {} (write it like 30s, 1.5s or 500ms)",
                                            trimmed.substr(0, max_length), cause.what())};
  }
}

}  // namespace tactus
