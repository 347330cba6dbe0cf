#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <optional>
#include <print>

#include <tactus/net/simulation.hpp>

#include "simulation/world.hpp"
#include "text.hpp"

namespace tactus {
namespace {

std::optional<std::uint64_t> read_seed_variable() {
  const char* value = std::getenv("TACTUS_SEED");  // NOLINT(concurrency-mt-unsafe): the library never sets one.
  const std::string_view digits = detail::trim_whitespace(value != nullptr ? value : "");
  if (digits.empty()) return std::nullopt;
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), seed);
  if (error == std::errc{} && end == digits.end()) return seed;
  throw std::invalid_argument{std::format("TACTUS_SEED must be a whole number, got \"{}\"", value)};
}

/// Each fault is absent from half of the seeds, so that frequent ones do not hide the effects of the others.
LinkOptions draw_link_options(std::uint64_t seed, LinkOptions options) {
  detail::simulation::SeededRandom random{~seed};
  const auto draw_rate = [&](double max_rate) {
    return random.draw_chance(0.5) ? random.draw_fraction() * max_rate : 0;
  };
  const Duration max_delay = random.draw_chance(0.5) ? 50ms : 1ms;
  options.latency = random.draw_up_to(max_delay);
  options.jitter = random.draw_up_to(max_delay);
  options.bandwidth = random.draw_chance(0.5) ? 100 * kibibyte << random.draw_below(10) : 0;
  options.loss = draw_rate(0.1);
  options.duplication = draw_rate(0.2);
  options.reordering = draw_rate(0.3);
  return options;
}

/// Returns the hash of the trace.
std::uint64_t run_seed(const SeedOptions& options, std::uint64_t seed, const std::function<void(Simulation&)>& test) {
  SimulationOptions simulation_options = options.simulation;
  simulation_options.seed = seed;
  if (options.random_faults) simulation_options.link = draw_link_options(seed, simulation_options.link);
  Simulation simulation{simulation_options};
  test(simulation);
  if (options.has_failed && options.has_failed()) throw SimulationError{"an assertion failed"};
  return simulation.get_trace_hash();
}

}  // namespace

void run_seeds(const SeedOptions& options, const std::function<void(Simulation&)>& test) {
  detail::require_callable(test, "run_seeds's test");
  if (options.count == 0) throw std::invalid_argument{"SeedOptions::count must be at least 1, got 0"};
  const std::optional<std::uint64_t> only_seed = read_seed_variable();
  for (std::size_t index = 0; index < (only_seed ? 1 : options.count); ++index) {
    const std::uint64_t seed = only_seed.value_or(options.simulation.seed + index);
    try {
      const std::uint64_t hash = run_seed(options, seed, test);
      if (options.repeat_interval == 0 || index % options.repeat_interval != 0) continue;
      if (run_seed(options, seed, test) == hash) continue;
      throw SimulationError{
          "two runs gave different traces: look for a real clock or random source, state that outlives a run, or an "
          "order that depends on addresses"};
    } catch (...) {
      const std::string message = std::format("{}\nreplay it with TACTUS_SEED={}, and add TACTUS_TRACE=1 for its trace",
                                              detail::simulation::get_current_exception_text(), seed);
      std::println(stderr, "tactus: {}", message);
      std::throw_with_nested(SimulationError{message});
    }
  }
}

}  // namespace tactus
