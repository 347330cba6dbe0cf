#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <typeinfo>
#include <utility>

#include <tactus/reactor/detail/intrusive_list.hpp>
#include <tactus/reactor/reactor.hpp>

#include "environment.hpp"
#include "error_sink.hpp"
#include "socket_api.hpp"
#include "system_api.hpp"
#include "thread_checker.hpp"
#include "time_budget.hpp"

namespace tactus::detail {

/// The points in an iteration at which a job can run. A queued job keeps the reactor from sleeping.
enum class Phase {
  output,  ///< Before the wait: write the queued output.
  arming,  ///< Immediately before the wait, after the last callback: set timerfds.
  expiry,  ///< After the I/O events: run due timers. Every job runs, and each group has its own `Budgets::time`.
  ready,   ///< After `expiry`: run tasks and other deferred work.
};

/// The queues of work that timers overtake. Work in one can add work to a later one.
enum class Backlog : std::uint8_t {
  events,
  posts,
  steps,  ///< The items that a `Phase::ready` job keeps in a queue of its own, such as TLS handshake steps.
  ready_jobs,
};

/// Deferred work that runs once, however often it was scheduled. It is queued for one phase at a time.
class Job : public Link<Job> {
 public:
  /// May destroy any job, this one included. An exception goes to the reactor's error handler.
  virtual void run(Phase phase) = 0;

 protected:
  ~Job() = default;
};

/// State of which a reactor has at most one instance of each type, and which it destroys with itself.
class Service {
 public:
  virtual ~Service() = default;
};

/// The event loop as the upper layers see it. An object with an `IoHandle` or a `Job` that can outlive the `Reactor`
/// keeps a `shared_ptr` to it.
class LoopContext {
 public:
  LoopContext(const LoopContext&) = delete;
  LoopContext& operator=(const LoopContext&) = delete;

  /// Moves `job` to the end of the queue for `phase`. If scheduled during that phase, it runs in the next iteration.
  void schedule(Job& job, Phase phase) noexcept {
    jobs_[std::to_underlying(phase)].push_back(job);
    wake_if_idle();
  }

  /// Schedules `job` for `Phase::ready`. During that phase it can still run in this iteration, within a budget.
  void schedule_handoff(Job& job) noexcept {
    handoff_queue_->push_back(job);
    wake_if_idle();
  }

  /// Only a simulated reactor is ever idle while its own thread runs other code.
  void wake_if_idle() noexcept {
    if (idle_observer_ != nullptr) [[unlikely]]
      std::exchange(idle_observer_, nullptr)->on_wake_up();
  }

  [[nodiscard]] bool has_jobs(Phase phase) const noexcept { return !jobs_[std::to_underlying(phase)].empty(); }

  /// In `Phase::expiry`: returns a mark for the current end of `backlog`, or zero if it is empty.
  [[nodiscard]] virtual std::uint64_t mark_backlog(Backlog backlog) noexcept = 0;

  /// In `Phase::expiry`: whether work that precedes `mark` may remain. A flood prolongs that only by a bounded count.
  [[nodiscard]] virtual bool has_backlog_before(Backlog backlog, std::uint64_t mark) const noexcept = 0;

  /// Report each item of `Backlog::steps` as it enters and leaves its queue.
  void count_queued_step() noexcept { ++queued_step_count_; }
  void count_dequeued_step() noexcept { ++dequeued_step_count_; }

  /// Whether `run` is about to return, so that a job in `Phase::output` must ignore its own budget.
  [[nodiscard]] bool is_final_flush() const noexcept { return is_final_flush_; }

  /// The current phase's budget, for a job or an event handler that runs several callbacks.
  [[nodiscard]] TimeBudget& get_time_budget() noexcept { return time_budget_; }

  /// Counts a write outside `Phase::output` against `Budgets::writes`. Returns false if the budget is exhausted.
  [[nodiscard]] bool try_reserve_write() noexcept { return try_decrement(remaining_writes_); }

  /// Counts an accept against `Budgets::accepts`. Returns false if this iteration's count or time is exhausted.
  [[nodiscard]] bool try_reserve_accept() noexcept {
    return try_decrement(remaining_accepts_) && time_budget_.try_consume();
  }

  /// Whether the current phase is within `Budgets::time`, which counts from the phase's first clock read: a call that
  /// is that read returns true. It reads the clock, so it suits expensive work. Always true with a `TimeSource`.
  [[nodiscard]] bool has_time_left() noexcept { return time_budget_.has_time_left(); }

  /// The reactor's instance of `T`, constructed from the `Reactor&` at first use. Services are destroyed newest first.
  template <class T>
  T& get_service() {
    Service* service = find_service(typeid(T));
    return static_cast<T&>(service != nullptr ? *service : add_service(typeid(T), std::make_unique<T>(reactor())));
  }

  /// Runs `action`, and passes an exception to the error handler. Returns whether there was none.
  template <class Action>
  bool invoke_and_report(Action&& action) noexcept {
    try {
      std::forward<Action>(action)();
      return true;
    } catch (...) {
      report(std::current_exception());
      return false;
    }
  }

  void report(std::exception_ptr error) noexcept { errors_.report(std::move(error)); }

  /// Aborts with a message if another thread is running the reactor. One inline comparison, in every build.
  void check_thread() const noexcept { thread_checker_.check(); }

  /// Updated after each wait, and again before `Phase::output`, where it is later than all work of the last iteration.
  [[nodiscard]] const TimePoint& now() const noexcept { return now_; }

  /// Throws `std::logic_error` once the reactor is destroyed.
  [[nodiscard]] Reactor& reactor() const;
  [[nodiscard]] bool is_alive() const noexcept { return reactor_ != nullptr; }

  /// Null if the reactor uses the back end's clocks.
  [[nodiscard]] TimeSource* get_time_source() const noexcept { return time_source_; }

  /// Null outside a simulation.
  [[nodiscard]] Environment* get_environment() const noexcept { return environment_; }

  [[nodiscard]] SocketApi& get_socket_api() const noexcept { return *socket_api_; }
  [[nodiscard]] SystemApi& get_system_api() const noexcept { return *system_api_; }

 protected:
  LoopContext(Reactor& reactor, TimeSource* time_source) noexcept
      : reactor_{&reactor},
        time_source_{time_source != nullptr || environment_ == nullptr ? time_source
                                                                       : environment_->get_time_source()} {}
  ~LoopContext() = default;

  Environment* environment_ = Environment::find_current();
  IdleObserver* idle_observer_ = nullptr;
  Reactor* reactor_;
  TimeSource* time_source_;
  SocketApi* socket_api_ = nullptr;
  SystemApi* system_api_ = nullptr;
  std::array<IntrusiveList<Job>, 4> jobs_;
  IntrusiveList<Job>* handoff_queue_ = &jobs_[std::to_underlying(Phase::ready)];
  std::size_t remaining_writes_ = 0;
  std::size_t remaining_accepts_ = 0;
  std::uint64_t queued_step_count_ = 0;
  std::uint64_t dequeued_step_count_ = 0;
  bool is_final_flush_ = false;
  TimePoint now_;
  ErrorSink errors_;
  TimeBudget time_budget_;
  ThreadChecker thread_checker_;

 private:
  static bool try_decrement(std::size_t& budget) noexcept {
    if (budget == 0) return false;
    --budget;
    return true;
  }

  [[nodiscard]] virtual Service* find_service(const std::type_info& type) const noexcept = 0;
  virtual Service& add_service(const std::type_info& type, std::unique_ptr<Service> service) = 0;
};

[[nodiscard]] std::shared_ptr<LoopContext> get_loop(Reactor& reactor) noexcept;

/// Whether this thread is in a call of `Reactor::run` or `Reactor::poll`.
[[nodiscard]] bool is_running_reactor() noexcept;

}  // namespace tactus::detail
