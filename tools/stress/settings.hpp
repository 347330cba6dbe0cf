#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tactus/reactor/reactor.hpp>

namespace tactus::stress {

enum class Scenario : std::uint8_t {
  mixed,
  idle_timeouts,
  request_deadlines,
  periodic_ticks,
  mass_expiry,
  cross_thread,
  soak,
  tcp_flood,
  tls_storm,
};

struct ScenarioInfo {
  std::string_view name;
  std::string_view summary;
  std::uint64_t default_connections = 0;
  std::uint64_t default_timers = 1'000'000;
};

/// Indexed by `Scenario`.
inline constexpr std::array<ScenarioInfo, 9> scenarios{{
    {"mixed", "timeouts, deadlines and ticks, beside TCP traffic", 100},
    {"idle-timeouts", "the same timeout for all, postponed again and again"},
    {"request-deadlines", "a timer for each request, cancelled by the reply"},
    {"periodic-ticks", "heartbeats, each with a period and phase of its own"},
    {"mass-expiry", "all timers due at one instant, in repeated batches"},
    {"cross-thread", "timers started and cancelled from another thread"},
    {"soak", "mixed, with stalls, resets and a low memory limit", 100},
    {"tcp-flood", "periodic ticks, while every connection has data ready", 5000, 1000},
    {"tls-storm", "periodic ticks, while clients repeat TLS handshakes", 1000, 1000},
}};

/// Whether the scenario's traffic saturates the reactor, so that it measures how well timers are prioritized.
[[nodiscard]] constexpr bool is_overload(Scenario scenario) {
  return scenario == Scenario::tcp_flood || scenario == Scenario::tls_storm;
}

/// The `memory_limit` of one server on each thread of the soak. A few stalled connections reach it.
inline constexpr std::size_t soak_memory_limit = 512UZ * 1024;

/// The values of the command-line flags.
struct Settings {
  Scenario scenario = Scenario::mixed;
  std::uint64_t timers = 1'000'000;
  std::uint64_t groups = 4;  ///< Per thread.
  std::uint64_t threads = 1;
  std::uint64_t connections = 0;
  std::uint64_t rate = 200'000;  ///< The maximum number of timer updates per second.
  Duration duration = 5s;
  Duration slack{};
  bool precise = false;
  std::uint64_t seed = 1;
  std::vector<Backend> backends{Backend::automatic};  ///< One run on each.
  std::optional<Duration> max_p99{};
  std::optional<std::string> plot{};
  bool json = false;

  /// The part of `total` that is assigned to one thread.
  [[nodiscard]] std::uint64_t get_thread_share(std::uint64_t total, std::uint64_t thread_index) const {
    return total / threads + (thread_index < total % threads ? 1 : 0);
  }
};

[[nodiscard]] inline const ScenarioInfo& get_scenario_info(Scenario scenario) {
  return scenarios.at(static_cast<std::size_t>(scenario));
}

[[nodiscard]] inline std::string_view to_string(Scenario scenario) { return get_scenario_info(scenario).name; }

// These parsers ignore case and surrounding whitespace, and throw `std::invalid_argument` with the cause of an error.

/// `1000000`, `1_000_000`, `1,000,000`, `1M`, `1.5 k` or `1e6`.
[[nodiscard]] std::uint64_t parse_count(std::string_view text);

/// A scenario's name, or an unambiguous prefix of it.
[[nodiscard]] Scenario parse_scenario(std::string_view text);

/// Whatever `parse_backend` accepts, or `both`.
[[nodiscard]] std::vector<Backend> parse_backends(std::string_view text);

}  // namespace tactus::stress
