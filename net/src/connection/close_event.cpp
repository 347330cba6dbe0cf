#include <array>

#include <tactus/net/close_event.hpp>

namespace tactus {

std::string_view to_string(CloseReason reason) noexcept {
  static constexpr auto names = std::to_array<std::string_view>(
      {"closed", "closed by the peer", "truncated", "reset by the peer", "aborted", "idle timeout", "read timeout",
       "write timeout", "handshake timeout", "too much input", "too much output", "frame too large", "TLS failed",
       "handler failed", "server shut down", "failed", "reply timeout", "memory limit"});
  static_assert(names.size() == static_cast<std::size_t>(CloseReason::memory_limit) + 1);
  return names[static_cast<std::size_t>(reason)];
}

std::string to_string(const CloseEvent& event) {
  std::string text{to_string(event.reason)};
  if (event.error && event.reason != CloseReason::reset) text += ": " + event.error.message();
  return text;
}

}  // namespace tactus
