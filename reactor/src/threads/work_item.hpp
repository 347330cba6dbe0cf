#pragma once

#include <cstddef>
#include <exception>
#include <memory>

#include <tactus/reactor/detail/run_state.hpp>
#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/reactor/reactor.hpp>

#include "loop_context.hpp"

namespace tactus::detail {

class PendingJobs;
class WorkQueue;

/// One job of a `WorkerPool`. Its work belongs to the thread that starts or cancels it first, and its callback to the
/// reactor's thread.
class WorkItem : public std::enable_shared_from_this<WorkItem> {
 public:
  using Done = Callback<void(std::exception_ptr)>;

  WorkItem(Reactor& reactor, Callback<void()> work, Done done);
  WorkItem(const WorkItem&) = delete;
  WorkItem& operator=(const WorkItem&) = delete;
  ~WorkItem();

  /// Any thread.
  [[nodiscard]] bool is_awaiting_worker() const noexcept { return work_state_.pending(); }

  // For the reactor's thread.

  /// Returns whether `queue` accepted the job.
  bool try_submit(std::shared_ptr<WorkQueue> queue);
  [[nodiscard]] bool is_pending() const noexcept { return pending_jobs_ != nullptr; }
  /// Returns whether it prevented the work.
  bool cancel() noexcept;

  // For the pool. Both do nothing if the job has been cancelled, and otherwise post its callback.

  void run();
  void reject();

 private:
  friend class PendingJobs;

  /// What the reactor's thread must run or destroy when the job ends.
  struct Continuation {
    WorkToken token;
    Done done;
  };

  bool try_schedule_step();
  void post_result();
  Continuation take_continuation() noexcept;

  RunState work_state_;
  Remote remote_;
  Callback<void()> work_;
  std::exception_ptr error_;
  std::shared_ptr<WorkQueue> queue_;

  LoopContext& loop_;  // Used only while pending, which ends with the reactor.
  Continuation continuation_;
  WorkCounter* work_counter_;  // A reference of its own, because `cancel` can destroy the token during the work.
  PendingJobs* pending_jobs_ = nullptr;
  std::size_t pending_index_ = 0;
};

}  // namespace tactus::detail
