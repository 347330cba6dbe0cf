#pragma once

#include <cstddef>
#include <cstdint>

namespace tactus::detail {

/// The state of the output that a transport has passed to the kernel.
struct OutputStatus {
  /// Bytes that the peer has not acknowledged, without a FIN. A Unix-domain socket delivers whatever it accepts.
  std::size_t unacknowledged = 0;
  /// The part of those that TCP has not transmitted, because of the peer's window or of congestion.
  std::size_t unsent = 0;
  /// Whether any output is waiting for the peer, here or in the send queue.
  bool is_pending = false;
  /// Changes when the peer takes output.
  std::uint32_t progress = 0;
};

}  // namespace tactus::detail
