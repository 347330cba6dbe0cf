#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tactus {

/// A view of bytes. Those that a callback is given are valid until it returns.
using Bytes = std::string_view;

/// A parameter for bytes to send. It takes what `Bytes` does, and also a span, vector or array of `char`,
/// `unsigned char` or `std::byte`.
struct BytesArgument : Bytes {
  using Bytes::Bytes;

  template <class Text>
    requires std::convertible_to<const Text&, Bytes>
  BytesArgument(const Text& text) noexcept(std::is_nothrow_convertible_v<const Text&, Bytes>)
      : Bytes(static_cast<Bytes>(text)) {}

  template <std::ranges::contiguous_range Range, class Byte = std::ranges::range_value_t<Range>>
    requires(!std::convertible_to<const Range&, Bytes> &&
             (std::same_as<Byte, char> || std::same_as<Byte, unsigned char> || std::same_as<Byte, std::byte>))
  BytesArgument(const Range& range) noexcept
      : Bytes{reinterpret_cast<const char*>(std::ranges::data(range)), std::ranges::size(range)} {}
};

/// Immutable bytes that any number of connections, on any threads, can queue without a copy each.
class Payload {
 public:
  Payload() noexcept = default;
  explicit Payload(std::string bytes) : bytes_{std::make_shared<const std::string>(std::move(bytes))} {}

  [[nodiscard]] Bytes bytes() const noexcept { return bytes_ ? Bytes{*bytes_} : Bytes{}; }

 private:
  friend class RemoteConnection;

  std::shared_ptr<const std::string> bytes_;
};

}  // namespace tactus
