#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// Integers in the syntax of Redis: 64 bits, with no plus sign, space or leading zero.
namespace kv {

struct ParsedInteger {
  std::int64_t value = 0;
  std::size_t size = 0;  ///< The number of characters parsed, or zero if there is no valid integer.
};

/// Parses the integer at the start of `text`. Requests contain many short ones, for which `std::from_chars` is slow.
[[nodiscard]] inline ParsedInteger parse_leading_integer(std::string_view text) noexcept {
  constexpr std::size_t max_digits = 19;  // These cannot overflow an unsigned 64-bit integer.
  const bool negative = text.starts_with('-');
  const std::size_t digits_start = negative ? 1 : 0;
  std::uint64_t magnitude = 0;
  std::size_t end = digits_start;
  for (; end < text.size() && text[end] >= '0' && text[end] <= '9' && end - digits_start < max_digits; ++end) {
    magnitude = 10 * magnitude + (text[end] - '0');
  }
  if (end == digits_start || (text[digits_start] == '0' && end > 1) || magnitude - digits_start > INT64_MAX) return {};
  return {static_cast<std::int64_t>(negative ? -magnitude : magnitude), end};
}

/// Returns nothing unless all of `text` is an integer.
[[nodiscard]] inline std::optional<std::int64_t> parse_integer(std::string_view text) noexcept {
  const auto [number, size] = parse_leading_integer(text);
  return size > 0 && size == text.size() ? std::optional{number} : std::nullopt;
}

}  // namespace kv
