#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tactus/net/bytes.hpp>
#include <tactus/net/connection_options.hpp>

namespace tactus {

/// How a stream divides into messages. A small value, safe on any thread. `max_size` limits a frame's content,
/// excluding its delimiter or length prefix.
class Framing {
 public:
  /// Text lines that end in LF or CRLF. Sending appends LF, so content that ends in CR is sent as a CRLF line. For
  /// content in which a trailing CR is data, use `delimited("\n")`.
  [[nodiscard]] static Framing lines(std::size_t max_size = 64 * kibibyte) noexcept;

  /// Each frame ends in `delimiter`. Throws `std::invalid_argument` unless that has 1 to 16 bytes.
  [[nodiscard]] static Framing delimited(Bytes delimiter, std::size_t max_size = mebibyte);

  /// Each frame follows its size, in `width` big-endian bytes. Throws `std::invalid_argument` unless that is 1 to 8.
  [[nodiscard]] static Framing length_prefixed(std::size_t width = 4, std::size_t max_size = mebibyte);

  struct Scan {
    enum class Status : std::uint8_t { complete, incomplete, too_large };

    Status status;
    Bytes frame{};         ///< The content of a complete frame.
    std::size_t size = 0;  ///< If complete, the number of bytes consumed. Otherwise `searched` for the next scan.
  };

  /// Scans for a frame at the start of `input`. Passing `searched` keeps the total time linear when a frame arrives in
  /// many reads.
  [[nodiscard]] Scan scan(Bytes input, std::size_t searched = 0) const noexcept;

 private:
  friend class Connection;

  enum class Kind : std::uint8_t { line, delimiter, length };
  using Marker = std::array<char, 16>;

  Framing(Kind kind, std::size_t marker_size, std::size_t max_size) noexcept
      : max_size_{max_size}, marker_size_{static_cast<std::uint8_t>(marker_size)}, kind_{kind} {}

  [[nodiscard]] Scan scan_delimited(Bytes input, std::size_t searched) const noexcept;
  [[nodiscard]] Scan scan_length_prefixed(Bytes input) const noexcept;

  /// Returns the delimiter or length prefix. Throws `std::invalid_argument` if `content` would not parse as one frame.
  [[nodiscard]] Marker make_marker(Bytes content) const;

  std::size_t max_size_;
  Marker delimiter_{'\n'};
  std::uint8_t marker_size_;
  Kind kind_;
};

}  // namespace tactus
