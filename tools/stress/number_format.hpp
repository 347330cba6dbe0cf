#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tactus/reactor/time.hpp>

namespace tactus::stress {

/// `1,000,000`, in any locale.
[[nodiscard]] std::string format_integer(std::uint64_t value);

/// `1 timer` or `1,000 timers`.
[[nodiscard]] std::string format_count(std::uint64_t count, std::string_view noun);

// Three significant digits: `12.5 us`, `4.2M` and `64 MiB`.
[[nodiscard]] std::string format_duration(Duration duration);
[[nodiscard]] std::string format_rate(double rate);
[[nodiscard]] std::string format_bytes(double bytes);

[[nodiscard]] inline double to_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

}  // namespace tactus::stress
