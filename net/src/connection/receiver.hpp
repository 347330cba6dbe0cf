#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "buffer/input_buffer.hpp"

namespace tactus::detail {

/// Why input is not flowing. Each is a bit, and none undoes another.
enum class PauseReason : std::uint8_t {
  user = 1,          ///< `pause_reading`.
  backpressure = 2,  ///< The connection's own replies are backed up.
  no_reader = 4,     ///< No task is waiting in `read`.
  relay = 8,         ///< The other connection of a relay is backed up.
  memory = 16,  ///< The server's budget. It stops reads, and not the delivery of buffered input, which frees memory.
  no_handler = 32,  ///< It stops delivery, and not a read into an empty buffer, which may bring the peer's end.
  closing = 64,
};

/// Delivers input to a consumer, and buffers what that does not consume. It does no I/O.
///
/// A consumer is a function from `Bytes` to the count that it consumed. It may pause the receiver.
class Receiver {
 public:
  void pause(PauseReason reason) noexcept { pause_mask_ |= std::to_underlying(reason) & ~ignored_mask_; }
  void resume(PauseReason reason) noexcept { pause_mask_ &= ~std::to_underlying(reason); }
  [[nodiscard]] bool is_paused_for(PauseReason reason) const noexcept {
    return (pause_mask_ & std::to_underlying(reason)) != 0;
  }

  /// From now on, `reason` pauses nothing.
  void set_ignored(PauseReason reason) noexcept {
    ignored_mask_ |= std::to_underlying(reason);
    resume(reason);
  }

  /// A new consumer is offered the input that the previous one found incomplete.
  void on_consumer_changed() noexcept { is_incomplete_ = false; }

  /// Whether the consumer has seen all buffered input, and needs more.
  [[nodiscard]] bool is_incomplete() const noexcept { return is_incomplete_; }
  [[nodiscard]] bool has_undelivered_input() const noexcept { return !buffer_.empty() && !is_incomplete_; }
  [[nodiscard]] bool has_deliverable_input() const noexcept { return has_undelivered_input() && can_deliver(); }

  /// Reads are one at a time, so a pause lets in less than twice `read_size`.
  [[nodiscard]] bool wants_input() const noexcept {
    return !has_undelivered_input() && is_paused_only_for(PauseReason::no_handler);
  }

  /// Whether the peer's end, which waits behind its input, is next.
  [[nodiscard]] bool can_deliver_end() const noexcept {
    constexpr auto irrelevant = std::to_underlying(PauseReason::no_handler) | std::to_underlying(PauseReason::memory);
    return !has_undelivered_input() && (pause_mask_ & ~irrelevant) == 0;
  }

  [[nodiscard]] bool is_paused_only_for(PauseReason reason) const noexcept {
    return (pause_mask_ & ~std::to_underlying(reason)) == 0;
  }

  [[nodiscard]] const InputBuffer& get_buffer() const noexcept { return buffer_; }

  /// Not from a consumer.
  void discard_buffer() noexcept { buffer_.clear(); }

  /// Takes newly received bytes. With an empty buffer, the consumer reads them in place.
  template <class Consumer>
  void receive(MemoryAccount& account, Bytes bytes, Consumer&& consumer) {
    is_incomplete_ = false;
    const bool was_empty = buffer_.empty();
    if (was_empty) bytes.remove_prefix(deliver(bytes, consumer));
    if (bytes.empty() || is_paused_for(PauseReason::closing)) return;
    buffer_.append(account, bytes);
    if (!was_empty) deliver_buffered(consumer);
  }

  template <class Consumer>
  void deliver_buffered(Consumer&& consumer) {
    if (has_deliverable_input()) buffer_.consume(deliver(buffer_.view(), consumer));
  }

 private:
  [[nodiscard]] bool can_deliver() const noexcept { return is_paused_only_for(PauseReason::memory); }

  /// Calls `consumer` for as long as it consumes and nothing pauses. Returns the total.
  template <class Consumer>
  std::size_t deliver(Bytes bytes, Consumer& consumer) {
    std::size_t offset = 0;
    while (offset < bytes.size() && can_deliver() && !is_incomplete_) {
      is_incomplete_ = true;  // Cleared if the consumer replaces itself.
      const std::size_t count = consumer(bytes.substr(offset));
      assert(count <= bytes.size() - offset);
      offset += count;
      // A consumer that pauses and takes nothing has only deferred these bytes.
      is_incomplete_ = is_incomplete_ && count == 0 && can_deliver();
    }
    return offset;
  }

  InputBuffer buffer_;
  std::uint8_t pause_mask_ = std::to_underlying(PauseReason::no_handler);
  std::uint8_t ignored_mask_ = 0;
  bool is_incomplete_ = false;
};

}  // namespace tactus::detail
