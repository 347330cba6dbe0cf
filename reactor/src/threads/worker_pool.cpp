#include <algorithm>
#include <cerrno>
#include <limits>
#include <stdexcept>

#include <tactus/reactor/worker_pool.hpp>

#include "errors.hpp"
#include "named_thread.hpp"
#include "threads/work_item.hpp"
#include "threads/work_queue.hpp"

namespace tactus {

WorkerJob& WorkerJob::operator=(WorkerJob&& other) noexcept {
  WorkerJob old{std::move(other)};
  item_.swap(old.item_);
  return *this;
}

bool WorkerJob::pending() const noexcept { return item_ && item_->is_pending(); }

bool WorkerJob::cancel() noexcept { return item_ && item_->cancel(); }

WorkerPool::WorkerPool(const WorkerOptions& options) {
  if (options.threads == 0) throw std::invalid_argument{"WorkerOptions::threads must be at least 1, got 0"};
  const std::size_t max_queued =
      std::min(options.max_queued, std::numeric_limits<std::size_t>::max() - options.threads);
  queue_ = std::make_shared<detail::WorkQueue>(options.threads, max_queued);
  if (detail::Environment::find_current() != nullptr) return;
  threads_.reserve(options.threads);
  try {
    while (threads_.size() < options.threads) {
      threads_.push_back(detail::start_named_thread("tactus-worker", [this] {
        while (const auto item = queue_->wait_and_pop()) item->run();
      }));
    }
  } catch (...) {
    shut_down();
    throw;
  }
}

WorkerPool::~WorkerPool() { shut_down(); }

void WorkerPool::shut_down() noexcept {
  if (std::ranges::contains(threads_, std::this_thread::get_id(), &std::thread::get_id)) {
    detail::abort_with_message("a WorkerPool was destroyed from one of its own jobs");
  }
  queue_->close();
  while (const auto item = queue_->pop_remaining()) item->reject();
  for (std::thread& thread : threads_) thread.join();
}

WorkerJob WorkerPool::enqueue(Reactor& reactor, Callback<void()> work, Callback<void(std::exception_ptr)> done) {
  auto item = std::make_shared<detail::WorkItem>(reactor, std::move(work), std::move(done));
  if (!item->try_submit(queue_)) {
    throw detail::make_system_error(EAGAIN, "the WorkerPool's queue is full", "raise WorkerOptions::max_queued");
  }
  return WorkerJob{std::move(item)};
}

}  // namespace tactus
