#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include <tactus/reactor/detail/wait_queue.hpp>
#include <tactus/reactor/remote.hpp>

namespace tactus::detail {

class LoopContext;

/// The part of a channel that does not depend on its items. It lives on the channel's reactor.
///
/// Its permits as a `WaitQueue` are the free slots. A sender takes one, and the receiver of that item releases it. Once
/// the channel has a remote, slots that no task is queued for move to an atomic counter, where any thread can take one.
class ChannelCore : public WaitQueue {
 public:
  /// Throws `std::invalid_argument` if `capacity` is zero.
  ChannelCore(Reactor& reactor, std::size_t capacity);

  /// Its permits are the items. It is closed once the channel is closed and every slot is free.
  struct ItemQueue final : WaitQueue {
    explicit ItemQueue(ChannelCore& owner) noexcept : channel{owner} {}
    void check_new_thread() const noexcept override { channel.check_new_thread(); }
    ChannelCore& channel;
  };

  ItemQueue& get_item_queue() noexcept { return item_queue_; }

  /// Returns a reference to `self` for other threads. Its last copy releases `self` by a post, which follows their
  /// other posts, so those need not count references.
  static std::shared_ptr<void> create_remote_reference(std::shared_ptr<ChannelCore> self);

  void close_channel() noexcept;

  /// Takes back the shared slots, before a task of this reactor asks for one. Returns false if the channel is closed.
  [[nodiscard]] bool prepare_acquire() noexcept {
    check_thread();
    if (has_remotes_) permit_count_ += shared_slot_count_.exchange(0, std::memory_order_relaxed);
    return !is_closed();
  }

  // For any thread.

  [[nodiscard]] const Remote& get_owner_remote() const noexcept { return owner_remote_; }
  [[nodiscard]] bool accepts_sends() const noexcept { return accepts_sends_ && owner_remote_.is_alive(); }
  [[nodiscard]] bool try_take_shared_slot() noexcept;

  /// Returns once `is_done` or the channel is closed. `wake_blocked_threads` must follow the change of `is_done`.
  void block_until(const std::atomic<bool>& is_done) const noexcept;
  void wake_blocked_threads() noexcept;

  /// Throws `std::logic_error` on a thread that is running a reactor.
  static void require_plain_thread(const char* function_name);

 protected:
  void detach_from_reactor() noexcept;

 private:
  void on_permits_available() noexcept override;
  void check_new_thread() const noexcept override;

  const std::size_t capacity_;
  std::shared_ptr<LoopContext> loop_;
  ItemQueue item_queue_{*this};
  bool has_remotes_ = false;

  alignas(64) std::atomic<std::size_t> shared_slot_count_{0};
  std::atomic<bool> accepts_sends_{true};
  std::atomic<std::uint32_t> wake_up_count_{0};
  const Remote owner_remote_;
};

template <class T>
class ChannelState final : public ChannelCore {
 public:
  using ChannelCore::ChannelCore;

  /// The caller has taken a slot.
  void push_item(T&& item) {
    try {
      items_->push_back(std::move(item));
    } catch (...) {
      release();
      throw;
    }
    get_item_queue().release();
  }

  /// The same from a thread that has a pointer from `create_remote_reference`. False if the channel's reactor has been
  /// destroyed.
  bool post_item(T&& item) {
    return get_owner_remote().post([this, item = std::move(item)]() mutable {
      if (!is_shut_down()) push_item(std::move(item));
    });
  }

  /// The caller has taken a permit of the item queue.
  T pop_item() {
    T item = std::move(items_->front());
    items_->pop_front();
    release();
    return item;
  }

  [[nodiscard]] std::size_t get_item_count() const noexcept { return items_->size(); }

  /// For the `Channel`'s destructor. Remotes may keep this object alive, and destroy it on any thread.
  void shut_down() noexcept {
    detach_from_reactor();
    items_.reset();
  }

  [[nodiscard]] bool is_shut_down() const noexcept { return !items_; }

 private:
  std::optional<std::deque<T>> items_{std::in_place};
};

/// A slot that another thread holds. It goes back to the channel unless it is used.
template <class T>
class RemoteSlot {
 public:
  explicit RemoteSlot(std::shared_ptr<ChannelState<T>> channel = nullptr) noexcept : channel_{std::move(channel)} {}
  RemoteSlot(RemoteSlot&&) noexcept = default;
  ~RemoteSlot() {
    if (channel_) try_post(channel_->get_owner_remote(), [channel = channel_] { channel->release(); });
  }

  /// False if it is empty, or the channel's reactor has been destroyed.
  bool send(T&& item) {
    if (!channel_ || !channel_->post_item(std::move(item))) return false;
    channel_.reset();
    return true;
  }

 private:
  std::shared_ptr<ChannelState<T>> channel_;
};

}  // namespace tactus::detail
