#include "backend/uring/buffer_ring.hpp"

#include <sys/mman.h>

#include <bit>
#include <cerrno>

#include "errors.hpp"

namespace tactus::detail {
namespace {

// Buffers a power of two apart would all begin in the same cache set.
constexpr std::size_t buffer_padding = 192;

}  // namespace

BufferRing::BufferRing(Ring& ring, std::size_t count, std::size_t size)
    : count_{count},
      size_{size},
      stride_{size + buffer_padding},
      entries_{std::bit_ceil(static_cast<unsigned>(count))},
      ring_{map_pages(entries_ * sizeof(io_uring_buf))},
      buffers_{map_pages(count * stride_)} {
  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(ring_.get());
  registration.ring_entries = entries_;
  registration.bgid = group_id;
  const int result = io_uring_register_buf_ring(ring.get(), &registration, 0);
  if (result < 0) throw make_ring_error(-result, "io_uring_register");
  for (std::size_t id = 0; id < count; ++id) recycle(static_cast<std::uint16_t>(id));
}

void BufferRing::recycle(std::uint16_t id) noexcept {
  auto* ring = reinterpret_cast<io_uring_buf_ring*>(ring_.get());
  io_uring_buf_ring_add(ring, get_data(id), static_cast<unsigned>(size_), id, io_uring_buf_ring_mask(entries_), 0);
  io_uring_buf_ring_advance(ring, 1);
}

BufferRing::Pages BufferRing::map_pages(std::size_t length) {
  void* pages = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw make_system_error(errno, "mmap of io_uring's read buffers");
  return Pages{static_cast<char*>(pages), Unmap{length}};
}

void BufferRing::Unmap::operator()(char* pages) const noexcept { ::munmap(pages, length); }

}  // namespace tactus::detail
