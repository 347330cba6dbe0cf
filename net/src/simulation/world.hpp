#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "simulation/host.hpp"
#include "simulation/network_model.hpp"

namespace tactus::detail::simulation {

/// The state behind a `Simulation`, and the loop that runs its events.
class World : public std::enable_shared_from_this<World> {
 public:
  explicit World(const SimulationOptions& options);

  void add_host(std::string_view name, Simulation::Program program, const HostOptions& options);

  /// Throws `std::invalid_argument` if there is none.
  [[nodiscard]] std::size_t get_host_index(std::string_view name) const;
  [[nodiscard]] Host& get_host(std::string_view name) { return hosts_[get_host_index(name)]; }

  /// Runs until `end`, or until `condition` if that is not empty.
  void run_events(Duration end, const std::function<bool()>& condition);

  void shut_down() noexcept;

  // For the hosts.

  /// Runs events from within a host's step, until `is_done` or a failure. The run cannot return meanwhile.
  void run_nested_events(const Callback<bool()>& is_done) noexcept;

  void record_step() noexcept { last_step_time_ = network.events.now(); }
  /// Ends the current run. Only the first counts.
  void record_failure(const std::string& host, const std::exception_ptr& error);
  std::uint32_t generate_connection_id() noexcept { return ++last_connection_id_; }

  NetworkModel network;
  const std::uint64_t seed;

 private:
  [[nodiscard]] bool is_stuck();
  [[nodiscard]] std::string format_error(std::string_view cause) const;
  [[nodiscard]] SimulationError make_report(std::string_view cause) const;
  void run_next_event();
  bool test_condition();

  std::size_t max_steps_;
  std::deque<Host> hosts_;
  const std::function<bool()>* condition_ = nullptr;  // Of the current run. Null between runs.
  bool is_condition_met_ = false;
  std::size_t step_count_ = 0;  // Since time last passed.
  Duration last_step_time_{};
  std::uint32_t last_connection_id_;
  std::exception_ptr failure_;  // NOLINT(bugprone-throw-keyword-missing)
};

/// The message of the exception that is being handled.
[[nodiscard]] std::string get_current_exception_text();

}  // namespace tactus::detail::simulation
