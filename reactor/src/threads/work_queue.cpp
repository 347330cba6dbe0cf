#include "threads/work_queue.hpp"

#include <algorithm>
#include <utility>

#include "threads/work_item.hpp"

namespace tactus::detail {

bool WorkQueue::try_reserve() noexcept {
  std::size_t size = size_;
  do {
    if (size >= capacity_) return false;
  } while (!size_.compare_exchange_weak(size, size + 1));
  return true;
}

bool WorkQueue::try_push(std::shared_ptr<WorkItem> item) {
  if (!try_reserve()) return false;
  try {
    if (!items_.try_push(std::move(item))) return false;  // The size of a closed queue does not matter.
  } catch (...) {
    --size_;
    throw;
  }
  ++change_count_;
  change_count_.notify_one();
  return true;
}

void WorkQueue::release_cancelled() noexcept {
  // Workers skip a cancelled job, but they can all be busy. Erasing in batches bounds the memory in amortized O(1).
  constexpr std::size_t min_batch_size = 64;
  const std::size_t size = --size_;
  if (++cancelled_count_ < std::max(size, min_batch_size)) return;
  const std::unique_lock lock{consumer_mutex_, std::try_to_lock};
  if (!lock) return;
  cancelled_count_ = 0;
  items_.collect();
  items_.erase_if([](const std::shared_ptr<WorkItem>& item) { return !item->is_awaiting_worker(); });
}

std::shared_ptr<WorkItem> WorkQueue::wait_and_pop() {
  while (true) {
    const std::uint32_t change_count = change_count_;
    {
      const std::lock_guard lock{consumer_mutex_};
      if (is_closed_) return nullptr;
      items_.collect();
      if (items_.peek() != nullptr) return items_.pop();
    }
    change_count_.wait(change_count);
  }
}

void WorkQueue::close() noexcept {
  const std::lock_guard lock{consumer_mutex_};
  is_closed_ = true;
  items_.close();
  ++change_count_;
  change_count_.notify_all();
}

std::shared_ptr<WorkItem> WorkQueue::pop_remaining() noexcept {
  const std::lock_guard lock{consumer_mutex_};
  return items_.peek() != nullptr ? items_.pop() : nullptr;
}

}  // namespace tactus::detail
