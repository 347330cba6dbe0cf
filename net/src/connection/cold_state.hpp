#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <typeindex>
#include <utility>
#include <vector>

#include "callback_slot.hpp"
#include "connection/relay_observer.hpp"
#include "connection/reply_tracker.hpp"
#include "connection/task_observer.hpp"
#include "connection/writer_queue.hpp"

namespace tactus::detail {

/// The parts of a connection that few use. They are allocated at first use, so that the rest do not pay for them.
struct ColdState {
  ColdState() = default;
  ColdState(const ColdState&) = delete;
  ColdState& operator=(const ColdState&) = delete;

  /// Callbacks and observers go before the user's states, which their captures may refer to. States go newest first.
  ~ColdState() {
    notify_closed({CloseReason::aborted, std::make_error_code(std::errc::operation_canceled)});
    on_end = Callback<void()>{};
    on_drained = Callback<void()>{};
    relay_observer.reset();
    task_observer.reset();
    while (!states.empty()) states.pop_back();
  }

  void notify_closed(const CloseEvent& event) noexcept {
    while (CloseListener* listener = close_listeners.pop_front()) listener->on_closed(event);
  }

  ConnectionObserver* observer = nullptr;  ///< Null while the callbacks consume the input.
  std::unique_ptr<TaskObserver> task_observer;
  std::unique_ptr<RelayObserver> relay_observer;
  std::unique_ptr<ReplyTracker> reply_tracker;
  WriterQueue writers;
  IntrusiveList<CloseListener> close_listeners;
  CallbackSlot<void()> on_end;
  CallbackSlot<void()> on_drained;
  std::optional<Duration> idle_timeout;
  std::size_t external_memory_size = 0;
  std::size_t relayed_memory_size = 0;  ///< Of its input, in the blocked queue of a client that it relays to.
  std::vector<std::pair<std::type_index, std::shared_ptr<void>>> states;
};

}  // namespace tactus::detail
