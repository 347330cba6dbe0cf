#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace tactus::detail::simulation {

/// A range of a stream's bytes, which grows at the end and shrinks at the front.
class StreamWindow {
 public:
  [[nodiscard]] std::uint64_t get_begin() const noexcept { return end_ - size(); }
  [[nodiscard]] std::uint64_t get_end() const noexcept { return end_; }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size() - removed_size_; }

  [[nodiscard]] std::string_view view(std::uint64_t offset, std::size_t count) const {
    return std::string_view{bytes_}.substr(removed_size_ + (offset - get_begin()), count);
  }

  void append(std::string_view bytes) {
    bytes_ += bytes;
    end_ += bytes.size();
  }

  void remove_front(std::size_t count) {
    removed_size_ += count;
    if (removed_size_ >= size()) bytes_.erase(0, std::exchange(removed_size_, 0));
  }

 private:
  std::string bytes_;
  std::size_t removed_size_ = 0;
  std::uint64_t end_ = 0;
};

/// The bytes that have arrived in order, and the segments that wait behind a gap.
class ReassemblyBuffer : public StreamWindow {
 public:
  void insert(std::uint64_t offset, std::string bytes) {
    if (offset > get_end()) {
      if (std::string& stored = segments_[offset]; stored.size() < bytes.size()) stored = std::move(bytes);
      return;
    }
    append_new_part(offset, bytes);
    for (; !segments_.empty() && segments_.begin()->first <= get_end(); segments_.erase(segments_.begin())) {
      append_new_part(segments_.begin()->first, segments_.begin()->second);
    }
  }

  /// Zero if there is no gap.
  [[nodiscard]] std::uint64_t get_gap_end() const noexcept { return segments_.empty() ? 0 : segments_.begin()->first; }

 private:
  void append_new_part(std::uint64_t offset, std::string_view bytes) {
    append(bytes.substr(std::min<std::size_t>(get_end() - offset, bytes.size())));
  }

  std::map<std::uint64_t, std::string> segments_;
};

}  // namespace tactus::detail::simulation
