#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backend/uring/ring.hpp"

namespace tactus::detail {

/// The buffers from which io_uring selects one when a socket has bytes, so that an idle socket holds none.
class BufferRing {
 public:
  static constexpr std::uint16_t group_id = 0;

  /// Throws `std::system_error` if the mapping or the registration fails.
  BufferRing(Ring& ring, std::size_t count, std::size_t size);

  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] std::size_t buffer_size() const noexcept { return size_; }
  [[nodiscard]] char* get_data(std::uint16_t id) const noexcept { return buffers_.get() + id * stride_; }

  /// Returns a buffer to the kernel.
  void recycle(std::uint16_t id) noexcept;

 private:
  struct Unmap {
    std::size_t length;
    void operator()(char* pages) const noexcept;
  };
  using Pages = std::unique_ptr<char, Unmap>;

  static Pages map_pages(std::size_t length);

  std::size_t count_;
  std::size_t size_;
  std::size_t stride_;
  unsigned entries_;
  Pages ring_;
  Pages buffers_;
};

}  // namespace tactus::detail
