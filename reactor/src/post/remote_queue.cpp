#include "post/remote_queue.hpp"

#include <mutex>
#include <utility>

namespace tactus {
namespace detail {
namespace {

thread_local bool is_reactor_thread = false;
thread_local bool has_posted = false;  // Since this thread's reactor last collected.

}  // namespace

bool RemoteQueue::post(Post&& post, Priority priority) {
  has_posted = true;
  WorkToken token = WorkScope::make_token(WorkKind::finite);
  PostQueue& queue = queues_[priority == Priority::urgent ? urgent : normal];
  if (lock_.try_lock() || try_lock_contended()) [[likely]] {
    const std::lock_guard lock{lock_, std::adopt_lock};
    if (is_closed_) return false;
    queue.push(std::move(post), std::move(token));
  } else if (!queue.try_push_overflow(std::move(post), std::move(token))) {
    return false;
  }
  // The loads below must follow the push. The processor can still delay the push's store briefly, which `close` and
  // `prepare_sleep` allow for: a full fence would double the cost of a post.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  notify_loop();
  // `close` does not wait for a sender, and so may have missed this post.
  if (is_closed_ && discard_request_count_++ == 0) discard_posts();
  return true;
}

/// Other threads sleep, because that gives a preempted holder the CPU, and is cheaper than the overflow queue.
[[gnu::noinline]] bool RemoteQueue::try_lock_contended() noexcept {
  return is_reactor_thread ? lock_.try_lock_spinning() : lock_.try_lock_sleeping();
}

void RemoteQueue::request_stop() noexcept {
  is_stop_requested_ = true;
  notify_loop();
}

void RemoteQueue::wake_loop(std::uint64_t sleep_id) noexcept {
  // Signal first: a sender that cleared `sleep_id_` and was then preempted would suppress the other senders' signals.
  eventfd_.signal();
  sleep_id_.compare_exchange_strong(sleep_id, 0);
}

Load RemoteQueue::get_load() const noexcept {
  Load load = load_meter_.read(is_closed_ ? get_kernel_system_api() : system_api_);  // A simulated one may be gone.
  load.queued_posts = get_post_count();
  return load;
}

void RemoteQueue::close(IoDescriptor eventfd) noexcept {
  eventfd_.close(std::move(eventfd));
  is_closed_ = true;
  // A running holder's post is visible once it has unlocked. A preempted holder discards its own when it resumes.
  constexpr int max_attempts = 64;
  for (int attempt = 0; attempt < max_attempts; ++attempt) {
    if (!lock_.try_lock_spinning()) continue;
    lock_.unlock();
    break;
  }
  discard_posts();
}

/// Only the thread that raised `discard_request_count_` from zero calls this, and it also serves later requests.
void RemoteQueue::discard_posts() noexcept {
  unsigned request_count = 0;
  do {
    request_count = discard_request_count_;
    for (PostQueue& queue : queues_) queue.discard();
  } while (!discard_request_count_.compare_exchange_strong(request_count, 0));
}

/// Each check of a queue takes a cache line from its sender, which stalls until it is back. So after a batch of posts,
/// an otherwise idle reactor delays the next check. It does not if its own thread has posted, as they may be its own.
void RemoteQueue::delay_for_batch(TimePoint iteration_start_time) const noexcept {
  constexpr Duration min_iteration_time = 4us;
  if (collected_count_ < 2 || has_posted || has_collected()) return;
  while (system_api_.read_monotonic_clock() < iteration_start_time + min_iteration_time) continue;
}

Wait RemoteQueue::prepare_sleep(TimePoint iteration_start_time) noexcept {
  delay_for_batch(iteration_start_time);
  if (has_posts()) return Wait::no;
  const auto lock =
      lock_.try_lock_spinning() ? std::unique_lock{lock_, std::adopt_lock} : std::unique_lock<SenderLock>{};
  // A sender writes its request and then reads `sleep_id_`. The opposite order here means that one sees the other.
  sleep_id_ = ++sleep_count_;
  if (is_stop_requested_ || has_posts()) {
    end_sleep();
    return Wait::no;
  }
  // Only the lock orders a push against that read, so without it the holder's wake-up could be lost.
  if (!lock) return Wait::bounded;
  for (PostQueue& queue : queues_) queue.trim();
  return Wait::yes;
}

void RemoteQueue::collect() noexcept {
  is_reactor_thread = true;
  has_posted = false;
  collected_count_ = 0;
  for (PostQueue& queue : queues_) {
    collected_count_ += queue.collect();
    // `prepare_sleep` trims too, but a reactor that is polled never sleeps.
    if (!queue.needs_trim() || !lock_.try_lock()) continue;
    queue.trim();
    lock_.unlock();
  }
  // Urgent posts that used a whole iteration's budget go second in the next, so that they cannot starve normal posts.
  first_queue_ = is_normal_starved_ ? normal : urgent;
  is_normal_starved_ = queues_[normal].has_collected();
}

}  // namespace detail

bool Remote::enqueue(detail::Post&& post, Priority priority) const {
  return queue_ != nullptr && queue_->post(std::move(post), priority);
}

void Remote::stop() const noexcept {
  if (queue_ != nullptr) queue_->request_stop();
}

bool Remote::is_alive() const noexcept { return queue_ != nullptr && !queue_->is_closed(); }

Load Remote::load() const noexcept { return queue_ != nullptr ? queue_->get_load() : Load{}; }

}  // namespace tactus
