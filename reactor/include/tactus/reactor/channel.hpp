#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <tactus/reactor/detail/channel_state.hpp>
#include <tactus/reactor/detail/remote_awaiter.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus {

template <class T>
class RemoteChannel;

/// A bounded FIFO queue between any number of tasks. It belongs to one reactor, on whose thread all of these calls
/// are made; other threads use `remote()`.
///
/// Waits complete in the order in which they started, and allocate nothing. A receive that is cancelled or times out,
/// at any point, leaves its item in the channel. Such a send has sent nothing, and destroys its item: to keep the item
/// in that case, wait with `reserve_slot`. The channel must exist when a wait starts.
template <class T>
class Channel {
  using State = detail::ChannelState<T>;

 public:
  /// Space for one item. Destroying it unused gives the space back.
  class [[nodiscard]] Slot {
   public:
    Slot(Slot&&) noexcept = default;
    ~Slot() {
      if (detail::WaitQueue* queue = reference_.get_queue()) queue->release();
    }

    /// False if the channel was closed before the reservation, or has been destroyed, or the slot has been used.
    explicit operator bool() const noexcept { return reference_.get_queue() != nullptr; }

    /// Returns false, and leaves `item` as it is, if the slot is false. Closing the channel does not revoke a slot.
    bool send(T&& item) {
      auto* state = static_cast<State*>(reference_.get_queue());
      if (state == nullptr) return false;
      reference_.reset();
      state->push_item(std::move(item));
      return true;
    }
    bool send(const T& item) { return send(T(item)); }

   private:
    friend class Channel;

    explicit Slot(detail::WaitQueue* queue) noexcept : reference_{queue} {}

    detail::QueueReference reference_;
  };

  class [[nodiscard]] Reserve : public detail::Waiter {
   public:
    using Waiter::Waiter;

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): awaitables are dispatched statically.
    bool start(Waker waker) noexcept {
      auto& state = static_cast<State&>(*get_queue());
      if (!state.prepare_acquire()) return true;
      const bool is_complete = Waiter::start(waker);
      state.release(0);  // Shares the other slots again.
      return is_complete;
    }
    Slot finish() noexcept { return Slot{take_permit() ? get_queue() : nullptr}; }
  };

  class [[nodiscard]] Send : public Reserve {
   public:
    Send(State& state, T&& item) : Reserve{state, detail::Waiter::Unlinked{}}, item_{std::move(item)} {}

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): awaitables are dispatched statically.
    bool finish() {
      if (!this->take_permit()) return false;
      static_cast<State*>(this->get_queue())->push_item(std::move(item_));
      return true;
    }

   private:
    T item_;
  };

  class [[nodiscard]] Receive : public detail::Waiter {
   public:
    using Waiter::Waiter;

    std::optional<T> finish() {
      if (!take_permit()) return {};
      return std::optional<T>{std::in_place,
                              static_cast<State&>(static_cast<State::ItemQueue*>(get_queue())->channel).pop_item()};
    }
  };

  /// It holds up to `capacity` items, and allocates only for those that it holds. Throws `std::invalid_argument` if
  /// `capacity` is zero.
  Channel(Reactor& reactor, std::size_t capacity) : state_{std::make_shared<State>(reactor, capacity)} {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// Closes it, and destroys the remaining items.
  ~Channel() { state_->shut_down(); }

  /// Awaiting this waits for space, and gives false if the channel is closed.
  Send send(T item) { return {*state_, std::move(item)}; }

  /// Awaiting this waits for space, and gives a `Slot`.
  Reserve reserve_slot() noexcept { return {*state_, detail::Waiter::Unlinked{}}; }

  /// Returns false, and leaves `item` as it is, if the channel is full or closed.
  [[nodiscard]] bool try_send(T&& item) { return try_reserve_slot().send(std::move(item)); }
  [[nodiscard]] bool try_send(const T& item) { return try_send(T(item)); }

  /// Awaiting this gives the oldest item, or `std::nullopt` once the channel is closed and has no more.
  Receive receive() noexcept { return {state_->get_item_queue(), detail::Waiter::Unlinked{}}; }

  /// Empty if there is no item that a waiting task has not claimed.
  [[nodiscard]] std::optional<T> try_receive() {
    state_->check_thread();
    return state_->get_item_queue().try_acquire() ? std::optional<T>{state_->pop_item()} : std::nullopt;
  }

  /// Refuses further sends, and those that wait for space. Every item that was accepted can still be received.
  void close() noexcept { state_->close_channel(); }
  [[nodiscard]] bool is_closed() const noexcept { return state_->is_closed(); }

  [[nodiscard]] std::size_t size() const noexcept { return state_->get_item_count(); }

  [[nodiscard]] RemoteChannel<T> remote() {
    return RemoteChannel<T>{{State::create_remote_reference(state_), state_.get()}};
  }

 private:
  Slot try_reserve_slot() noexcept {
    const bool has_slot = state_->prepare_acquire() && state_->try_acquire();
    state_->release(0);  // Shares the other slots again.
    return Slot{has_slot ? state_.get() : nullptr};
  }

  std::shared_ptr<State> state_;
};

/// A channel as other threads see it. Copyable, safe on any thread, and may outlive the channel and its reactor; it
/// then behaves as if closed. One sender's items arrive in order, and count against the capacity while in transit.
/// A send costs one post while there is space. Waiting costs a round trip to the channel's reactor, and allocates.
template <class T>
class RemoteChannel {
  using State = detail::ChannelState<T>;
  using Slot = detail::RemoteSlot<T>;

 public:
  /// Behaves as if closed.
  RemoteChannel() noexcept = default;

  /// For a task on any reactor. Awaiting it waits for space, and gives false if the channel is closed. If it is
  /// cancelled, it has sent nothing.
  Task<bool> send(T item) const { return send_when_ready(*this, std::move(item)); }

  /// Returns false, and leaves `item` as it is, if the channel is full or closed.
  [[nodiscard]] bool try_send(T&& item) const {
    return is_open() && state_->try_take_shared_slot() && post_item(std::move(item));
  }
  [[nodiscard]] bool try_send(const T& item) const { return try_send(T(item)); }

  /// Blocks until there is space, and returns false if the channel is closed or destroyed first. It is for a plain
  /// thread, and throws `std::logic_error` on one that is running a reactor.
  bool send_blocking(T item) const {  // NOLINT(modernize-use-nodiscard)
    State::require_plain_thread("send_blocking");
    // NOLINTNEXTLINE(bugprone-use-after-move): a failed `try_send` does not move.
    return try_send(std::move(item)) || (is_open() && block_for_slot().send(std::move(item)));
  }

  /// Closes the channel, after this thread's earlier sends.
  void close() const {
    if (state_) state_->get_owner_remote().post([state = state_] { state->close_channel(); });
  }

  /// False once a close has taken effect, or the channel or its reactor has been destroyed.
  [[nodiscard]] bool is_open() const noexcept { return state_ && state_->accepts_sends(); }

 private:
  friend class Channel<T>;

  explicit RemoteChannel(std::shared_ptr<State> state) noexcept : state_{std::move(state)} {}

  /// The caller has taken a slot.
  bool post_item(T&& item) const {
    try {
      return state_->post_item(std::move(item));
    } catch (...) {
      const Slot unused{state_};
      throw;
    }
  }

  /// It runs on the channel's reactor.
  static Task<Slot> acquire_slot(std::shared_ptr<State> state) {
    struct Acquire : Channel<T>::Reserve {
      using Channel<T>::Reserve::Reserve;
      bool finish() noexcept { return this->take_permit(); }
    };
    const bool has_slot = co_await Acquire{*state, detail::Waiter::Unlinked{}};
    co_return Slot{has_slot ? std::move(state) : nullptr};
  }

  static Task<bool> send_when_ready(RemoteChannel channel, T item) {
    if (channel.try_send(std::move(item))) co_return true;
    if (!channel.is_open()) co_return false;
    try {
      const auto acquire = [state = channel.state_] { return acquire_slot(state); };
      Slot slot = co_await detail::RemoteAwaiter{channel.state_->get_owner_remote(), acquire};
      co_return slot.send(std::move(item));  // NOLINT(bugprone-use-after-move): a failed `try_send` does not move.
    } catch (const TaskCancelled&) {
      co_return false;
    }
  }

  struct SlotRequest {
    std::optional<Slot> slot;
    std::atomic<bool> is_done{false};
  };

  [[nodiscard]] Slot block_for_slot() const {
    const auto request = std::make_shared<SlotRequest>();
    // Its destruction ends the request, also if the reactor never runs it.
    std::shared_ptr<SlotRequest> completion{request.get(), [request, state = state_](SlotRequest* /*same*/) {
                                              request->is_done = true;
                                              state->wake_blocked_threads();
                                            }};
    state_->get_owner_remote().post([task = fulfill_request(std::move(completion), state_)](Reactor& reactor) mutable {
      spawn(reactor, std::move(task)).detach();
    });
    state_->block_until(request->is_done);
    return request->is_done && request->slot ? std::move(*request->slot) : Slot{};
  }

  static Task<> fulfill_request(std::shared_ptr<SlotRequest> request, std::shared_ptr<State> state) {
    request->slot.emplace(co_await acquire_slot(std::move(state)));
  }

  std::shared_ptr<State> state_;
};

}  // namespace tactus
