#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <tactus/reactor/reactor.hpp>

#include "io_backend.hpp"
#include "loop/backend_choice.hpp"
#include "loop/ready_barrier.hpp"
#include "loop/service_registry.hpp"
#include "loop/slow_iteration_monitor.hpp"
#include "loop/wakeup_event.hpp"
#include "loop_context.hpp"
#include "slot_table.hpp"

namespace tactus::detail {

class RemoteQueue;

/// The implementation of `Reactor`: it runs the phases of each iteration. Objects with an `IoHandle` or a `Job` share
/// its ownership, so it can outlive the `Reactor`.
class EventLoop final : public LoopContext {
 public:
  EventLoop(Reactor& reactor, const ReactorOptions& options);
  ~EventLoop();

  static const std::shared_ptr<EventLoop>& from_reactor(Reactor& reactor) noexcept { return reactor.loop_; }

  void run();
  void poll();
  StepResult step(IdleObserver& observer);

  /// Destroys the queued posts, the services and the handlers. For the `Reactor`'s destructor.
  void shut_down() noexcept;

  void set_error_handler(ErrorHandler handler);
  void set_slow_iteration_handler(Duration threshold, Callback<void(Duration)> handler);

  [[nodiscard]] const std::shared_ptr<RemoteQueue>& get_remote_queue() const noexcept { return remote_queue_; }
  [[nodiscard]] const BackendChoice& get_backend_choice() const noexcept { return backend_choice_; }
  [[nodiscard]] IoBackend& get_backend() const noexcept { return *backend_choice_.backend; }
  [[nodiscard]] SlotTable& get_slots() noexcept { return slots_; }

 private:
  class RunScope;

  enum class Limit : bool { none, budgets };

  void run_iteration(Wait wait);
  void flush(Limit limit);
  void wait_for_events(Wait wait);
  std::size_t run_jobs(Phase phase, Limit limit) {
    return jobs_[std::to_underlying(phase)].empty() ? 0 : drain_jobs(phase, limit);
  }
  std::size_t drain_jobs(Phase phase, Limit limit);
  bool run_ready_jobs();
  bool run_posts();
  [[nodiscard]] bool has_work() const noexcept;
  void update_time() noexcept;
  void start_iteration() noexcept;

  [[nodiscard]] std::uint64_t mark_backlog(Backlog backlog) noexcept override;
  [[nodiscard]] bool has_backlog_before(Backlog backlog, std::uint64_t mark) const noexcept override;
  [[nodiscard]] Service* find_service(const std::type_info& type) const noexcept override;
  Service& add_service(const std::type_info& type, std::unique_ptr<Service> service) override;

  ReactorOptions options_;
  SlotTable slots_;
  BackendChoice backend_choice_;
  std::optional<WakeupEvent> wakeup_event_;  // Constructed once the back end has supplied the `SystemApi`.
  std::shared_ptr<RemoteQueue> remote_queue_;
  ServiceRegistry services_;
  SlowIterationMonitor slow_iteration_monitor_;
  ReadyBarrier ready_barrier_{*this};
  std::uint64_t finished_post_count_ = 0;

  // These are on the back end's clock, even if `now_` comes from a `TimeSource`.
  TimePoint backend_now_;
  TimePoint iteration_start_time_;
  TimePoint last_active_time_;

  pid_t owner_thread_id_ = 0;
};

}  // namespace tactus::detail
