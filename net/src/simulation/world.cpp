#include "simulation/world.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>

#include "address/endpoint.hpp"
#include "errors.hpp"

namespace tactus::detail::simulation {
namespace {

// Longer than TCP takes to give up, by retransmission or by the default keepalive.
constexpr Duration max_time_without_step = 1h;

}  // namespace

std::string get_current_exception_text() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

World::World(const SimulationOptions& options)
    : network{options},
      seed{options.seed},
      max_steps_{options.max_steps},
      last_connection_id_{static_cast<std::uint32_t>(network.random.draw_below(1U << 30U))} {
  if (max_steps_ == 0) throw std::invalid_argument{"SimulationOptions::max_steps must be at least 1, got 0"};
}

void World::add_host(std::string_view name, Simulation::Program program, const HostOptions& options) {
  require_callable(program, "add_host's program");
  const Endpoint endpoint = Endpoint::parse(std::format("{}:1", name));
  if (endpoint.address || endpoint.host.size() != name.size() || endpoint.host == "localhost") {
    throw std::invalid_argument{std::format("\"{}\" cannot name a host: write it like db-1", name)};
  }
  if (network.find_host(name)) throw std::invalid_argument{std::format("there is a host named \"{}\" already", name)};
  hosts_.emplace_back(*this, std::string{name}, std::move(program), options).restart();
}

std::size_t World::get_host_index(std::string_view name) const {
  const std::optional<std::size_t> index = network.find_host(name);
  if (!index) throw std::invalid_argument{std::format("the simulation has no host named \"{}\"", name)};
  return *index;
}

void World::run_events(Duration end, const std::function<bool()>& condition) {
  if (condition_ != nullptr) throw std::logic_error{"a Simulation cannot be run from one of its own hosts"};
  const std::unique_ptr<World, decltype([](World* world) { world->condition_ = nullptr; })> running{this};
  condition_ = &condition;
  is_condition_met_ = false;
  step_count_ = 0;
  EventQueue& events = network.events;
  record_step();
  while (!failure_ && !test_condition()) {
    const Duration next_time = events.get_next_time();
    if (condition && (next_time > end || next_time - last_step_time_ > max_time_without_step) && is_stuck()) {
      throw make_report(std::format("no host has made progress since {}", format_time(last_step_time_)));
    }
    if (next_time > end || next_time == never) {
      if (end != never) events.advance_to(end);
      if (condition) throw make_report("the time limit has passed");
      break;
    }
    run_next_event();
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void World::run_nested_events(const Callback<bool()>& is_done) noexcept try {
  while (!failure_ && !is_done() && network.events.get_next_time() != never) {
    run_next_event();
    test_condition();
  }
} catch (...) {
  if (!failure_) failure_ = std::current_exception();
}

void World::run_next_event() {
  if (network.events.get_next_time() > network.events.now()) step_count_ = 0;
  if (step_count_++ == max_steps_)
    throw make_report(std::format("livelock: no time has passed in {} steps", max_steps_));
  network.events.run_next();
}

bool World::test_condition() {
  is_condition_met_ = is_condition_met_ || (condition_ != nullptr && *condition_ && (*condition_)());
  return is_condition_met_;
}

bool World::is_stuck() {
  const bool is_network_settled = network.events.get_next_time() - last_step_time_ > max_time_without_step;
  return is_network_settled && std::ranges::none_of(hosts_, &Host::has_pending_step);
}

void World::record_failure(const std::string& host, const std::exception_ptr& error) try {
  if (failure_) return;
  try {
    std::rethrow_exception(error);
  } catch (...) {
    std::throw_with_nested(
        SimulationError{format_error(std::format("host {} failed: {}", host, get_current_exception_text()))});
  }
} catch (...) {
  failure_ = std::current_exception();
}

std::string World::format_error(std::string_view cause) const {
  return std::format("seed {}, at {}: {}", seed, format_time(network.events.now()), cause);
}

SimulationError World::make_report(std::string_view cause) const {
  std::string report = format_error(cause);
  for (const Host& host : hosts_) report += "\n  " + host.describe();
  return SimulationError{report};
}

void World::shut_down() noexcept {
  if (condition_ != nullptr) abort_with_message("a Simulation was destroyed from one of its own hosts");
  network.trace.close_output();
  for (Host& host : hosts_) host.crash();
  // What these own can hold a loop, and that holds this object.
  for (Host& host : hosts_) host.release_program();
  network.events.clear();
  failure_ = nullptr;
}

}  // namespace tactus::detail::simulation
