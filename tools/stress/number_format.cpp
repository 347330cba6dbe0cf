#include "number_format.hpp"

#include <format>
#include <initializer_list>

namespace tactus::stress {
namespace {

struct Unit {
  std::string_view suffix;
  double size;
};

/// Uses the first of `units` in which `value` has at most three integer digits.
std::string format_scaled(double value, std::initializer_list<Unit> units) {
  for (const Unit& unit : units) {
    if (value / unit.size < 999.5) return std::format("{:.3g}{}", value / unit.size, unit.suffix);
  }
  const Unit& largest = *(units.end() - 1);
  return std::format("{:.0f}{}", value / largest.size, largest.suffix);
}

}  // namespace

std::string format_integer(std::uint64_t value) {
  return value < 1000 ? std::to_string(value) : std::format("{},{:03}", format_integer(value / 1000), value % 1000);
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return std::format("{} {}{}", format_integer(count), noun, count == 1 ? "" : "s");
}

std::string format_duration(Duration duration) {
  if (duration >= 48h) return format_scaled(to_seconds(duration), {{" days", 86400}});
  if (duration >= 2min) return format_scaled(to_seconds(duration), {{" min", 60}, {" h", 3600}});
  return format_scaled(static_cast<double>(duration.count()), {{" ns", 1}, {" us", 1e3}, {" ms", 1e6}, {" s", 1e9}});
}

std::string format_rate(double rate) { return format_scaled(rate, {{"", 1}, {"k", 1e3}, {"M", 1e6}}); }

std::string format_bytes(double bytes) {
  return format_scaled(bytes, {{" bytes", 1}, {" KiB", 0x1p10}, {" MiB", 0x1p20}, {" GiB", 0x1p30}, {" TiB", 0x1p40}});
}

}  // namespace tactus::stress
