#include <algorithm>
#include <format>
#include <stdexcept>

#include <tactus/net/framing.hpp>

namespace tactus {
namespace {

using Status = Framing::Scan::Status;

// Adding a marker's size to this cannot overflow.
constexpr std::size_t max_frame_size = SIZE_MAX / 2;

}  // namespace

Framing Framing::lines(std::size_t max_size) noexcept { return {Kind::line, 1, std::min(max_size, max_frame_size)}; }

Framing Framing::delimited(Bytes delimiter, std::size_t max_size) {
  if (delimiter.empty() || delimiter.size() > Marker{}.size()) {
    throw std::invalid_argument{std::format("delimiter must have 1 to 16 bytes, got {}", delimiter.size())};
  }
  Framing framing{Kind::delimiter, delimiter.size(), std::min(max_size, max_frame_size)};
  delimiter.copy(framing.delimiter_.data(), delimiter.size());
  return framing;
}

Framing Framing::length_prefixed(std::size_t width, std::size_t max_size) {
  if (width < 1 || width > 8) throw std::invalid_argument{std::format("width must be 1 to 8, got {}", width)};
  return {Kind::length, width, std::min({max_size, max_frame_size, SIZE_MAX >> (64 - 8 * width)})};
}

Framing::Scan Framing::scan(Bytes input, std::size_t searched) const noexcept {
  return kind_ == Kind::length ? scan_length_prefixed(input) : scan_delimited(input, searched);
}

Framing::Scan Framing::scan_delimited(Bytes input, std::size_t searched) const noexcept {
  const std::size_t position = input.find(Bytes{delimiter_.data(), marker_size_}, searched);
  const bool complete = position != Bytes::npos;
  // Without a delimiter, the content includes everything except a suffix that could begin one.
  const std::size_t end = complete ? position : input.size() - std::min<std::size_t>(input.size(), marker_size_ - 1);
  Bytes content = input.substr(0, end);
  if (kind_ == Kind::line && content.ends_with('\r')) content.remove_suffix(1);

  if (content.size() > max_size_) return {Status::too_large};
  return complete ? Scan{Status::complete, content, end + marker_size_} : Scan{Status::incomplete, {}, end};
}

Framing::Scan Framing::scan_length_prefixed(Bytes input) const noexcept {
  if (input.size() < marker_size_) return {Status::incomplete};
  std::size_t size = 0;
  for (const char byte : input.substr(0, marker_size_)) size = size << 8U | static_cast<unsigned char>(byte);
  if (size > max_size_) return {Status::too_large};
  if (input.size() - marker_size_ < size) return {Status::incomplete};
  return {Status::complete, input.substr(marker_size_, size), marker_size_ + size};
}

Framing::Marker Framing::make_marker(Bytes content) const {
  if (content.size() > max_size_) {
    throw std::invalid_argument{std::format("frame size {} exceeds max_size {}", content.size(), max_size_)};
  }
  if (kind_ == Kind::length) {
    Marker prefix{};
    for (std::size_t i = 0; i < marker_size_; ++i) {
      prefix[marker_size_ - 1 - i] = static_cast<char>(content.size() >> 8 * i);
    }
    return prefix;
  }
  // A delimiter in the content would let its author inject a frame. A suffix of the content can also begin a delimiter
  // that the appended one completes.
  const Bytes delimiter{delimiter_.data(), marker_size_};
  std::size_t offset = content.find(delimiter);
  for (std::size_t overlap = 1; overlap < delimiter.size(); ++overlap) {
    if (content.ends_with(delimiter.substr(0, overlap)) && delimiter.starts_with(delimiter.substr(overlap))) {
      offset = std::min(offset, content.size() - overlap);
    }
  }
  if (offset != Bytes::npos) {
    throw std::invalid_argument{std::format("frame content contains the delimiter at offset {}", offset)};
  }
  return delimiter_;
}

}  // namespace tactus
