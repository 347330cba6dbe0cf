#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kv {

inline constexpr std::size_t max_inline_size = std::size_t{64} << 10U;    ///< Including the line break.
inline constexpr std::size_t max_argument_size = std::size_t{64} << 20U;  ///< For a key, a value or a message.
inline constexpr std::size_t max_request_size = std::size_t{128} << 20U;
inline constexpr std::size_t max_arguments = std::size_t{1} << 20U;

/// A parser's output. Reuse one, with any number of parsers, to avoid allocations.
struct Request {
  /// The command and its arguments; none for a blank line. They point into the input, or into `text`.
  std::vector<std::string_view> words;
  /// The words of an inline request without their quotes, or the error message for a malformed request.
  std::string text;
};

/// Parses Redis requests: arrays of bulk strings, or inline requests as typed into telnet. It does no I/O and buffers
/// nothing. Its results do not depend on how the stream is split, and its time is linear even for one byte at a time.
class RequestParser {
 public:
  enum class Status : std::uint8_t { complete, incomplete, malformed };

  struct Result {
    Status status;
    std::size_t size = 0;  ///< The length of a complete request in bytes.
  };

  /// Parses the request at the start of `input`. After `incomplete`, the next input must begin with this one, though
  /// it may have moved. No input longer than `max_request_size` is incomplete.
  [[nodiscard]] Result parse(std::string_view input, Request& request);

 private:
  Result parse_inline(std::string_view input, Request& request);
  Result parse_array(std::string_view input, Request& request);

  std::size_t validated_size_ = 0;   ///< The prefix of an incomplete request that is already validated.
  std::size_t remaining_words_ = 0;  ///< The number of array elements after that prefix.
};

}  // namespace kv
