#pragma once

#include <cstdint>
#include <format>
#include <functional>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>

#include "simulation/event_queue.hpp"

namespace tactus::detail::simulation {

[[nodiscard]] inline std::string format_time(Duration time) {
  return std::format("{}.{:06}s", time / 1s, time % 1s / 1us);
}

/// Hashes what happens in a simulation, and optionally prints it.
class Trace {
 public:
  Trace(const EventQueue& events, std::ostream* output) noexcept : events_{events}, output_{output} {}

  /// Hashes `values` with the time. It calls `describe` for the line only if there is an output.
  template <class Describe>
  void record(std::initializer_list<std::uint64_t> values, Describe describe) {
    mix(events_.now().count());
    for (const std::uint64_t value : values) mix(value);
    if (output_ != nullptr) *output_ << std::format("{:>14} {}\n", format_time(events_.now()), describe());
  }

  void record(std::string_view line) {
    record({std::hash<std::string_view>{}(line)}, [line] { return line; });
  }

  void close_output() noexcept { output_ = nullptr; }
  [[nodiscard]] std::uint64_t get_hash() const noexcept { return hash_; }

 private:
  void mix(std::uint64_t value) noexcept {
    hash_ = (hash_ ^ value) * 0x9E3779B97F4A7C15;
    hash_ ^= hash_ >> 32U;
  }

  const EventQueue& events_;
  std::ostream* output_;
  std::uint64_t hash_ = 1;
};

}  // namespace tactus::detail::simulation
