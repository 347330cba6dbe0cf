#pragma once

#include <cstdint>
#include <utility>

namespace tactus::detail {

/// The operations of an `IoHandle`. Each is a bit, and at most one of each is pending on a handle.
enum class Operation : std::uint8_t {
  /// These two wait until the descriptor is ready, has hung up or has failed.
  readable = 1,
  writable = 2,
  /// Stays pending until the handle is released. It gives an event if the socket has an error or has hung up in both
  /// directions, and another at each later change of its TCP state, but does not repeat for an unchanged state.
  /// Events are hints: there can be spurious ones, as for the peer's FIN.
  state_change = 4,
  /// Reads from a stream, in one event or several, less than twice `read_size` in total. Zero bytes is end of stream.
  receive = 8,
  send = 16,
};

constexpr std::uint8_t bit(Operation operation) noexcept { return std::to_underlying(operation); }

enum class HandleKind : std::uint8_t {
  general,
  /// A timerfd or an eventfd. Its event is dispatched in the next iteration, however many other events are queued, and
  /// can be spurious.
  timer,
  /// A listener or a UDP socket. The back end holds no reference to it that could outlive the process or the handle,
  /// so its address is free as soon as it is closed, and it does not take events from other processes that share it.
  bound_socket,
};

struct Event {
  Operation operation;
  int result;                  ///< A byte count, or a negated errno.
  const char* data = nullptr;  ///< The received bytes, valid until the handler returns.
  bool last = true;            ///< Whether the event ends the operation.
};

class EventHandler {
 public:
  /// May destroy any `IoHandle`, its own included. An exception goes to the reactor's error handler.
  virtual void on_event(const Event& event) = 0;

 protected:
  ~EventHandler() = default;
};

}  // namespace tactus::detail
