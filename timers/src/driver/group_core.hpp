#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include <tactus/reactor/time_source.hpp>
#include <tactus/timers/detail/timer_core.hpp>

#include "driver/wake_lead.hpp"
#include "io_handle.hpp"
#include "loop_context.hpp"

namespace tactus::detail {

/// Drives a group's timers from a timerfd. Each iteration in which something changed ends in `arm`, which sets the
/// timerfd, or schedules `expire` immediately if the deadline has passed.
class GroupCore final : public TimerCore, private Job, private EventHandler, private TimeObserver {
 public:
  /// Null once the group is closed. Any thread may test it; only the reactor's thread may dereference it.
  using RemoteLink = std::atomic<GroupCore*>;

  GroupCore(std::shared_ptr<LoopContext> loop, const TimerOptions& options);

  /// The group must not be closed.
  [[nodiscard]] LoopContext& get_loop() const noexcept { return *loop_; }
  [[nodiscard]] int get_timerfd() const noexcept { return timerfd_.fd(); }
  [[nodiscard]] std::shared_ptr<const RemoteLink> get_remote_link();

 private:
  /// A separate job, so that a change made while it is queued is still followed by `arm`.
  struct ExpiryJob final : Job {
    explicit ExpiryJob(GroupCore& owner) noexcept : group{owner} {}
    void run(Phase /*phase*/) override { group.expire_due_timers(); }
    GroupCore& group;
  };

  void on_change() noexcept override;
  void on_close() noexcept override;
  // Not through `loop_`, which is null if the callback that threw had destroyed the group.
  void report(std::exception_ptr error) noexcept override { timerfd_.loop().report(std::move(error)); }
  void on_event(const Event& event) override;
  void run(Phase /*phase*/) override { arm(); }
  void on_time_changed() noexcept override { on_change(); }
  [[nodiscard]] Duration get_time_until_wake() noexcept override;

  void expire_due_timers();
  void arm();
  void set_timerfd(Duration time);
  void record_wake_up() noexcept;
  [[nodiscard]] Duration get_clock_time() noexcept;

  std::shared_ptr<LoopContext> loop_;
  TimeSource* time_source_;
  IoHandle timerfd_;
  ExpiryJob expiry_job_{*this};
  Duration armed_time_ = never;       // When the timerfd expires.
  bool is_timerfd_readable_ = false;  // It is never read, so it stays readable until it is set.
  std::optional<WakeLead> wake_lead_;
  std::shared_ptr<RemoteLink> remote_link_;  // Allocated at first use.
};

}  // namespace tactus::detail
