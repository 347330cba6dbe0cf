#pragma once

#include <cstddef>
#include <cstdint>

#include <tactus/net/connection_options.hpp>

namespace tactus::detail {

/// Decides whether an iteration's first send bypasses the queue. Bytes that fill a write by themselves gain nothing
/// from being gathered, and writing them directly saves a copy. It costs a second write if another send follows.
class DirectWritePolicy {
 public:
  [[nodiscard]] bool allows(std::size_t size) const noexcept {
    return size >= (state_ == State::large_only ? 32 * kibibyte : 8 * kibibyte) && size <= 128 * kibibyte;
  }

  void on_send() noexcept {
    if (state_ == State::used) state_ = State::large_only;
  }
  void on_direct_write() noexcept {
    if (state_ == State::unused) state_ = State::used;
  }
  void on_iteration_end() noexcept {
    if (state_ == State::used) state_ = State::unused;
  }

 private:
  enum class State : std::uint8_t {
    unused,
    used,        ///< In this iteration.
    large_only,  ///< A send has followed a direct write in the same iteration.
  };

  State state_ = State::unused;
};

}  // namespace tactus::detail
