#pragma once

#include <cstdint>
#include <expected>
#include <type_traits>
#include <utility>

#include <tactus/timers/sleep.hpp>

namespace tactus {

/// Why a timed read or write has no result.
enum class IoError : std::uint8_t {
  ended,      ///< The peer has ended its stream, or the connection has closed or no longer sends.
  timed_out,  ///< The connection is still usable.
};

/// A read or write with a timeout, as in `with_timeout`. Awaiting it gives a `std::expected<Value, IoError>`.
template <class Operation, class Value>
class [[nodiscard]] TimedIo : public Timeout<Operation> {
 public:
  TimedIo(Delay timeout, Operation operation) : Timeout<Operation>{sleep(timeout), std::move(operation)} {}

  std::expected<Value, IoError> finish() {
    auto result = Timeout<Operation>::finish();
    if (!result || !*result) return std::unexpected{result ? IoError::ended : IoError::timed_out};
    if constexpr (std::is_void_v<Value>) {
      return {};
    } else {
      return std::move(**result);
    }
  }
};

}  // namespace tactus
