#pragma once

#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <string>

#include <tactus/net/simulation.hpp>
#include <tactus/reactor/time_source.hpp>

#include "environment.hpp"
#include "simulation/kernel.hpp"

namespace tactus::detail::simulation {

class World;

/// A simulated machine: its kernel, its program, and the reactors that stand for its threads.
class Host final : public Environment, private TimeSource {
 public:
  Host(World& world, std::string name, Simulation::Program program, const HostOptions& options);

  /// These take effect at once, unless the host's own code is executing. Then it loses power at once, and the rest
  /// follows when that step ends.
  void crash() { inject_fault(Fault::crash); }
  void restart() { inject_fault(Fault::restart); }

  void release_program() noexcept { program_ = {}; }
  void stall(Duration span);
  void step_wall_clock(Duration step);

  [[nodiscard]] bool has_program_returned() const noexcept { return has_program_returned_; }

  /// Whether any of its code is due to run, now or at a timer.
  [[nodiscard]] bool has_pending_step() const noexcept;

  /// What it is waiting for.
  [[nodiscard]] std::string describe() const;

  [[nodiscard]] const std::string& get_name() const noexcept;

 private:
  enum class State : std::uint8_t { running, exited, crashed };
  enum class Fault : std::uint8_t { none, crash, restart };

  struct Thread final : IdleObserver {
    Thread(Host& owner, std::unique_ptr<Reactor> owned_reactor) noexcept;
    void on_wake_up() noexcept override { host.schedule_step(*this); }

    Host& host;
    std::unique_ptr<Reactor> reactor;
    Remote remote;
    std::uint64_t id;
    bool is_scheduled = false;
    bool is_executing = false;
  };

  std::unique_ptr<IoBackend> create_backend(LoopContext& loop, SlotTable& slots,
                                            const ReactorOptions& options) override;
  SocketApi& get_socket_api() noexcept override { return kernel_; }
  SystemApi& get_system_api() noexcept override { return kernel_; }
  TimeSource* get_time_source() noexcept override { return this; }
  void start_thread(std::unique_ptr<Reactor> reactor) override;
  void run_thread_until(const Remote& thread, const Callback<bool()>& is_done) override;
  void join_thread(const Remote& thread) override;
  void schedule_job(Callback<void()> job, bool is_serial) override;
  void block_until(const Callback<bool()>& poll) noexcept override;
  std::uint32_t generate_connection_id() noexcept override;
  [[nodiscard]] Duration read_clock(clockid_t clock) const noexcept override { return kernel_.read_clock(clock); }

  void start_program();
  Task<> run_program(Reactor& reactor);
  void end_process(State state);
  void inject_fault(Fault fault);
  void apply_pending_fault();
  void report_error(const std::exception_ptr& error);

  /// Runs `action` as this host's code at `time`, or after a stall. A crash discards it.
  template <class Action>
  void schedule_code(Duration time, Action action);
  void schedule_poll(const Callback<bool()>& poll, std::shared_ptr<bool> is_done);
  void schedule_step(Thread& thread);
  void step_thread(Thread& thread);
  void destroy_thread(Thread& thread);
  void update_time();
  void schedule_wake_up();

  World& world_;
  mutable Kernel kernel_;
  Simulation::Program program_;
  State state_ = State::crashed;
  Fault pending_fault_ = Fault::none;
  std::uint32_t boot_count_ = 0;
  std::list<Thread> threads_;  // The first runs the program.
  std::uint64_t last_thread_id_ = 0;
  TaskHandle task_;
  bool has_program_returned_ = false;
  unsigned executing_count_ = 0;
  std::size_t scheduled_count_ = 0;  // Steps and jobs.
  Duration stall_end_{};
  Duration wake_up_time_ = never;  // Of the earliest event for its timers.
  Duration last_job_time_{};
};

}  // namespace tactus::detail::simulation
