#include "threads/work_item.hpp"

#include <cassert>
#include <cerrno>
#include <utility>
#include <vector>

#include "errors.hpp"
#include "threads/work_queue.hpp"

namespace tactus::detail {

/// Owns a reactor's jobs until their callbacks have run, and cancels them with the reactor. So a worker never destroys
/// a callback.
class PendingJobs final : public Service {
 public:
  explicit PendingJobs(Reactor& /*reactor*/) {}
  ~PendingJobs() override {
    while (!items_.empty()) items_.back()->cancel();
  }

  void add(std::shared_ptr<WorkItem> item) {
    WorkItem& added = *items_.emplace_back(std::move(item));
    added.pending_jobs_ = this;
    added.pending_index_ = items_.size() - 1;
  }

  /// The caller must hold another reference to `item`.
  void remove(WorkItem& item) noexcept {
    assert(items_[item.pending_index_].get() == &item);
    item.pending_jobs_ = nullptr;
    items_.back()->pending_index_ = item.pending_index_;
    items_.back().swap(items_[item.pending_index_]);
    items_.pop_back();
  }

 private:
  std::vector<std::shared_ptr<WorkItem>> items_;
};

WorkItem::WorkItem(Reactor& reactor, Callback<void()> work, Done done)
    : remote_{reactor.remote()},
      work_{std::move(work)},
      loop_{*get_loop(reactor)},
      continuation_{WorkScope::make_token(WorkKind::finite), std::move(done)},
      work_counter_{continuation_.token.get_counter()} {
  if (work_counter_ != nullptr) work_counter_->add_reference();
}

WorkItem::~WorkItem() {
  if (work_counter_ != nullptr) work_counter_->release();
}

bool WorkItem::try_submit(std::shared_ptr<WorkQueue> queue) {
  loop_.check_thread();
  queue_ = std::move(queue);
  loop_.get_service<PendingJobs>().add(shared_from_this());
  try {
    if (loop_.get_environment() != nullptr ? try_schedule_step() : queue_->try_push(shared_from_this())) return true;
  } catch (...) {
    take_continuation();
    throw;
  }
  take_continuation();
  return false;
}

/// In a simulation a job counts against its pool's capacity, but runs as a step of its host.
bool WorkItem::try_schedule_step() {
  if (!queue_->try_reserve()) return false;
  loop_.get_environment()->schedule_job(
      [item = shared_from_this()] { item->queue_->is_closed() ? item->reject() : item->run(); },
      queue_->get_thread_count() == 1);
  return true;
}

bool WorkItem::cancel() noexcept {
  if (!is_pending()) return false;
  const auto keep_alive = shared_from_this();
  const Continuation discarded = take_continuation();
  if (!work_state_.cancel()) return false;
  queue_->release_cancelled();
  work_ = {};
  return true;
}

void WorkItem::run() {
  const auto run = work_state_.try_start();
  if (!run) return;
  try {
    const WorkScope scope{work_counter_};
    std::exchange(work_, {})();
  } catch (...) {
    error_ = std::current_exception();
  }
  queue_->release_finished();  // Before the post, so that the callback finds capacity for another job.
  post_result();
}

void WorkItem::reject() {
  if (!work_state_.cancel()) return;
  work_ = {};
  error_ = std::make_exception_ptr(make_system_error(ECANCELED, "the WorkerPool was destroyed before the job started"));
  post_result();
}

void WorkItem::post_result() {
  remote_.post([item = shared_from_this()] {
    if (!item->is_pending()) return;
    const Continuation continuation = item->take_continuation();
    const WorkScope scope{continuation.token};
    continuation.done(std::exchange(item->error_, nullptr));
  });
}

WorkItem::Continuation WorkItem::take_continuation() noexcept {
  loop_.check_thread();
  pending_jobs_->remove(*this);
  return std::move(continuation_);
}

}  // namespace tactus::detail
