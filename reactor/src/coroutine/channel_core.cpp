#include <format>
#include <stdexcept>

#include <tactus/reactor/detail/channel_state.hpp>

#include "loop_context.hpp"

namespace tactus::detail {

ChannelCore::ChannelCore(Reactor& reactor, std::size_t capacity)
    : WaitQueue{capacity}, capacity_{capacity}, loop_{get_loop(reactor)}, owner_remote_{reactor.remote()} {
  check_thread();
  if (capacity == 0) throw std::invalid_argument{"a Channel's capacity must be at least 1, got 0"};
}

void ChannelCore::check_new_thread() const noexcept {
  if (loop_) loop_->check_thread();
}

std::shared_ptr<void> ChannelCore::create_remote_reference(std::shared_ptr<ChannelCore> self) {
  self->check_thread();
  self->has_remotes_ = self->reports_available_permits_ = true;
  self->release(0);
  using Share = std::shared_ptr<ChannelCore>;
  return {new Share{std::move(self)}, [](Share* share) {
            // Without memory for the post the share is leaked, because earlier posts may still use the channel.
            if (try_post((*share)->owner_remote_, [copy = *share] {}) || !(*share)->owner_remote_.is_alive())
              delete share;
          }};
}

void ChannelCore::close_channel() noexcept {
  accepts_sends_ = false;
  reports_available_permits_ = true;
  if (!prepare_acquire()) return;
  reject_waiters();
  close();
  wake_blocked_threads();
}

void ChannelCore::detach_from_reactor() noexcept {
  close_channel();
  detach_all();
  item_queue_.detach_all();
  loop_.reset();
}

void ChannelCore::wake_blocked_threads() noexcept {
  ++wake_up_count_;
  wake_up_count_.notify_all();
}

void ChannelCore::block_until(const std::atomic<bool>& is_done) const noexcept {
  for (std::uint32_t count = wake_up_count_; !is_done && accepts_sends_; count = wake_up_count_)
    wake_up_count_.wait(count);
}

bool ChannelCore::try_take_shared_slot() noexcept {
  std::size_t count = shared_slot_count_.load(std::memory_order_relaxed);
  while (count > 0 && !shared_slot_count_.compare_exchange_weak(count, count - 1, std::memory_order_relaxed)) continue;
  return count > 0;
}

void ChannelCore::on_permits_available() noexcept {
  if (is_closed()) {
    if (permit_count_ == capacity_) item_queue_.close();
  } else if (has_remotes_) {
    shared_slot_count_.fetch_add(std::exchange(permit_count_, 0), std::memory_order_relaxed);
  }
}

void ChannelCore::require_plain_thread(const char* function_name) {
  if (!is_running_reactor()) return;
  throw std::logic_error{
      std::format("RemoteChannel::{} would block a reactor: await the channel in a task", function_name)};
}

}  // namespace tactus::detail
