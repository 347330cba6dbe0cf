#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <tactus/reactor/detail/work_token.hpp>

#include "callback_slot.hpp"
#include "connection/connection_observer.hpp"

namespace tactus::detail {

/// Passes a connection's events to the user's callbacks, and keeps it half open while they owe the peer a reply.
class CallbackObserver final : public ConnectionObserver {
 public:
  using DataHandler = Callback<std::size_t(Bytes)>;

  /// What bounds input that never becomes a whole message.
  enum class InputLimit : std::uint8_t { max_input, framing };

  /// Surrounds the calls of `on_input` for one read, and holds what they would otherwise each have to set up.
  class Batch {
   public:
    Batch(CallbackObserver& observer, ConnectionCore& core, WorkCounter* origin) noexcept
        : pin_{observer.on_data_}, scope_{&get_work_counter, &core, origin} {}

   private:
    CallbackSlot<std::size_t(Bytes)>::Pin pin_;
    WorkScope scope_;
  };

  void set_data_handler(DataHandler handler, InputLimit limit) noexcept {
    limit_ = limit;
    on_data_ = std::move(handler);
  }

  std::size_t on_input(ConnectionCore& core, Bytes bytes) override;
  void on_input_end(ConnectionCore& core) override;
  WaitKind on_half_open(ConnectionCore& core) noexcept override;
  void on_drained(ConnectionCore& core) override;
  [[nodiscard]] bool is_output_complete(const ConnectionCore& core, CloseReason reason) const noexcept override;
  [[nodiscard]] bool is_busy(const ConnectionCore& core) const noexcept override;
  [[nodiscard]] bool has_own_input_limit() const noexcept override { return limit_ == InputLimit::framing; }

 private:
  static WorkCounter* get_work_counter(void* core, WorkKind kind);

  CallbackSlot<std::size_t(Bytes)> on_data_;
  InputLimit limit_ = InputLimit::max_input;
};

/// Calls the user's `on_drained` handler, if there is one and the connection can still send.
void invoke_drained_handler(ConnectionCore& core);

}  // namespace tactus::detail
