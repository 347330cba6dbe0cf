#include <format>
#include <stdexcept>

#include <tactus/net/simulation.hpp>

#include "simulation/world.hpp"
#include "transport/socket.hpp"

namespace tactus {
namespace {

using detail::simulation::NetworkModel;
using detail::simulation::World;

Duration require_non_negative(Delay span, const char* name) {
  if (span.get() >= 0ns) return span.get();
  throw std::invalid_argument{std::format("{} must not be negative, got {}", name, span.get())};
}

void set_partitioned(World& world, std::string_view from, std::string_view to, bool is_partitioned) {
  world.network.set_partitioned(world.get_host_index(from), world.get_host_index(to), is_partitioned);
  world.network.trace.record(std::format("{} > {} is {}", from, to, is_partitioned ? "partitioned" : "healed"));
}

}  // namespace

Simulation::Simulation(const SimulationOptions& options) : world_{std::make_shared<World>(options)} {}

Simulation::~Simulation() {
  world_->shut_down();
  while (!states_.empty()) states_.pop_back();
}

void Simulation::add_host(std::string_view name, Program program, const HostOptions& options) {
  world_->add_host(name, std::move(program), options);
}

void Simulation::run_for(Delay span) {
  world_->run_events(detail::saturating_add(get_elapsed_time(), require_non_negative(span, "run_for's span")), {});
}

void Simulation::run_until(const std::function<bool()>& condition, Delay limit) {
  detail::require_callable(condition, "run_until's condition");
  world_->run_events(detail::saturating_add(get_elapsed_time(), require_non_negative(limit, "the limit")), condition);
}

void Simulation::run_until_finished(std::string_view host, Delay limit) {
  run_until([&awaited = world_->get_host(host)] { return awaited.has_program_returned(); }, limit);
}

void Simulation::set_link(std::string_view a, std::string_view b, const LinkOptions& options) {
  world_->network.set_link(world_->get_host_index(a), world_->get_host_index(b), options);
  world_->network.set_link(world_->get_host_index(b), world_->get_host_index(a), options);
  world_->network.trace.record(std::format("the link between {} and {} changes", a, b));
}

void Simulation::partition_hosts(std::string_view a, std::string_view b) {
  partition_one_way(a, b);
  partition_one_way(b, a);
}

void Simulation::partition_one_way(std::string_view from, std::string_view to) {
  set_partitioned(*world_, from, to, true);
}

void Simulation::heal_partition(std::string_view a, std::string_view b) {
  set_partitioned(*world_, a, b, false);
  set_partitioned(*world_, b, a, false);
}

void Simulation::crash_host(std::string_view host) { world_->get_host(host).crash(); }

void Simulation::restart_host(std::string_view host) { world_->get_host(host).restart(); }

void Simulation::stall_host(std::string_view host, Delay span) {
  world_->get_host(host).stall(require_non_negative(span, "stall_host's span"));
}

void Simulation::step_wall_clock(std::string_view host, Delay step) {
  world_->get_host(host).step_wall_clock(step.get());
}

Duration Simulation::get_elapsed_time() const noexcept { return world_->network.events.now(); }

std::uint64_t Simulation::get_seed() const noexcept { return world_->seed; }

Address Simulation::get_address(std::string_view host, std::uint16_t port) const {
  return detail::to_address(
      detail::simulation::to_socket_address({NetworkModel::get_ip(world_->get_host_index(host)), port}));
}

std::uint64_t Simulation::draw_random(std::uint64_t limit) {
  if (limit == 0) throw std::invalid_argument{"draw_random's limit must be at least 1, got 0"};
  return world_->network.random.draw_below(limit);
}

void Simulation::record_event(std::string_view text) { world_->network.trace.record(text); }

std::uint64_t Simulation::get_trace_hash() const noexcept { return world_->network.trace.get_hash(); }

}  // namespace tactus
