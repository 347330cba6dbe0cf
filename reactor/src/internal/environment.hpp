#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <tactus/reactor/reactor.hpp>

namespace tactus::detail {

class IoBackend;
class LoopContext;
class SlotTable;
class SocketApi;
class SystemApi;

/// What replaces the kernel and its threads on a simulated host. The reactors and pools that a thread constructs while
/// an environment is current belong to that.
class Environment {
 public:
  /// Makes an environment current.
  class Scope {
   public:
    explicit Scope(Environment& environment) noexcept : outer_{std::exchange(current_, &environment)} {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current_ = outer_; }

   private:
    Environment* outer_;
  };

  /// Null outside a simulation.
  [[nodiscard]] static Environment* find_current() noexcept { return current_; }

  [[nodiscard]] virtual std::unique_ptr<IoBackend> create_backend(LoopContext& loop, SlotTable& slots,
                                                                  const ReactorOptions& options) = 0;
  [[nodiscard]] virtual SocketApi& get_socket_api() noexcept = 0;
  [[nodiscard]] virtual SystemApi& get_system_api() noexcept = 0;
  [[nodiscard]] virtual TimeSource* get_time_source() noexcept = 0;

  /// Runs `reactor` as if on a thread of its own, and destroys it when it stops.
  virtual void start_thread(std::unique_ptr<Reactor> reactor) = 0;

  /// In place of a blocking wait for such a thread: runs it until `is_done`, or until it has stopped.
  /// Throws `std::logic_error` if the thread is not one of its own.
  virtual void run_thread_until(const Remote& thread, const Callback<bool()>& is_done) = 0;

  /// Runs such a thread until it has stopped, unless it is the caller.
  virtual void join_thread(const Remote& thread) = 0;

  /// Runs `job` a little later, as if on a worker thread. Serial jobs run in order.
  virtual void schedule_job(Callback<void()> job, bool is_serial) = 0;

  /// In place of a loop that sleeps: calls `poll` each millisecond until it returns true, while other hosts run.
  virtual void block_until(const Callback<bool()>& poll) noexcept = 0;

  /// Not zero, and different at each call in one simulation.
  [[nodiscard]] virtual std::uint32_t generate_connection_id() noexcept = 0;

 protected:
  ~Environment() = default;

 private:
  static inline constinit thread_local Environment* current_ = nullptr;
};

/// Throws `std::logic_error` with "`feature` cannot be simulated" unless `environment` is null.
void refuse_simulation(const Environment* environment, const char* feature);

/// Runs `task` on the reactor of `remote`, which is in `environment`, and blocks until it has returned. It rethrows the
/// task's exception. If that reactor is destroyed first, it returns without running `task`.
void run_and_wait(Environment* environment, const Remote& remote, Callback<void(Reactor&)> task);

/// Is told once when a reactor that `step_reactor` has left idle has work again.
class IdleObserver {
 public:
  virtual void on_wake_up() noexcept = 0;

 protected:
  ~IdleObserver() = default;
};

enum class StepResult : std::uint8_t { runnable, idle, stopped };

/// One iteration of `Reactor::run`, for a reactor that its environment drives.
StepResult step_reactor(Reactor& reactor, IdleObserver& observer);

}  // namespace tactus::detail
