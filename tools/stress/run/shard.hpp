#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <optional>

#include <tactus/reactor/reactor_thread.hpp>

#include "report/result.hpp"
#include "timer_load/pacer.hpp"
#include "traffic/traffic.hpp"

namespace tactus::stress {

/// The main thread's handle to one reactor thread and its part of the load.
class Shard {
 public:
  /// Starts the reactor thread, and in the cross-thread scenario a second thread for the pacer.
  Shard(const Settings& settings, Backend backend, std::uint64_t index);
  ~Shard();

  /// Creates the timer groups, the oracle and the pacer. Blocks until they exist.
  void create_load();

  /// Creates the servers and starts their clients. Blocks until they exist.
  void create_traffic();

  // The stages of a run. Call them in this order, each when the previous future is ready.
  [[nodiscard]] std::future<void> start_timers();
  [[nodiscard]] std::future<void> run_load(TimePoint start_time);
  [[nodiscard]] std::future<void> drain_timers();
  [[nodiscard]] std::future<void> drain_traffic();

  /// Ends `start_timers` or `run_load` early.
  void stop_load();

  /// Ends a drain stage early, and counts whatever it was waiting for as a violation.
  void abort_drain();

  // These block for an iteration of the reactor.
  [[nodiscard]] Counters collect_counters();
  [[nodiscard]] Duration get_run_queue_time();
  void store_backend(Result& result);
  void store_final_results(Result& result);

  /// Rethrows the first exception that escaped from a callback, if any.
  void rethrow_error();

 private:
  [[nodiscard]] const Remote& get_timer_remote() const { return timer_thread_.remote(); }
  [[nodiscard]] const Remote& get_pacer_remote() const {
    return pacer_thread_ ? pacer_thread_->remote() : get_timer_remote();
  }
  void capture_errors(Reactor& reactor);

  const Settings& settings_;
  const std::uint64_t index_;
  const LoadPlan plan_;

  std::mutex error_mutex_;
  std::exception_ptr error_;

  // Each is created, used and destroyed on its reactor's thread.
  std::unique_ptr<TimerLoad> load_;
  std::unique_ptr<Traffic> traffic_;
  std::optional<Pacer> pacer_;

  ReactorThread timer_thread_;
  std::optional<ReactorThread> pacer_thread_;
};

}  // namespace tactus::stress
