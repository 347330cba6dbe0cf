#include "transport/socket_transport.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>

namespace tactus::detail {
namespace {

using IovecArray = std::array<iovec, 256>;

// More than a socket accepts at once, and small enough to count in 32 bits.
constexpr std::size_t max_write_size = 16 * mebibyte;

bool is_memory_error(int error) noexcept { return error == ENOBUFS || error == ENOMEM; }
bool is_transient_error(int error) noexcept { return error == EAGAIN || error == EINTR || is_memory_error(error); }

}  // namespace

void SocketTransport::shut_down_input() noexcept {
  // Every shutdown raises a state-change event, so repeating it in each update would spin.
  if ((shutdown_mask_ & input_direction) != 0) return;
  shutdown_mask_ |= input_direction;
  static_cast<void>(get_api().shutdown(get_fd(), SHUT_RD));
}

void SocketTransport::start_write(const SendQueue& queue) {
  assert(is_writable() && !queue.empty());
  IovecArray storage;  // NOLINT(*-member-init): `gather` fills the elements that are used.
  const std::span<iovec> buffers = queue.gather(storage, max_write_size);
  write_size_ = 0;
  for (const iovec& buffer : buffers) write_size_ += static_cast<std::uint32_t>(buffer.iov_len);
  write_state_ = WriteState::writing;
  try {
    handle_.send(buffers);
  } catch (...) {
    write_state_ = WriteState::idle;
    throw;
  }
}

SystemResult<std::size_t> SocketTransport::finish_write(SendQueue& queue, int result) noexcept {
  assert(is_writing());
  write_state_ = is_memory_error(-result)             ? WriteState::starved
                 : std::cmp_less(result, write_size_) ? WriteState::blocked
                                                      : WriteState::idle;
  const auto count = record_write(result < 0 ? std::unexpected{-result} : SystemResult<std::size_t>{result});
  queue.consume(count.value_or(0));
  return count;
}

SystemResult<std::size_t> SocketTransport::write_now(Bytes bytes) noexcept {
  const iovec buffer{const_cast<char*>(bytes.data()), bytes.size()};
  return record_write(get_api().send(get_fd(), {&buffer, 1}));
}

SystemResult<std::size_t> SocketTransport::write_now(SendQueue& queue) noexcept {
  assert(!is_writing());
  IovecArray storage;  // NOLINT(*-member-init): `gather` fills the elements that are used.
  const auto count = record_write(get_api().send(get_fd(), queue.gather(storage, max_write_size)));
  queue.consume(count.value_or(0));
  return count;
}

SystemResult<std::size_t> SocketTransport::record_write(SystemResult<std::size_t> result) noexcept {
  if (!result && is_transient_error(result.error())) return 0;
  bytes_sent_ += result.value_or(0);
  return result;
}

void SocketTransport::wait_until_transmitted() {
  // After a FIN the socket is always writable.
  if (!has_sent_fin() && !handle_.is_pending(Operation::writable) && get_socket().set_notsent_lowat())
    wait_until_writable();
}

SystemResult<> SocketTransport::send_fin() noexcept {
  const SystemResult<> result = get_api().shutdown(get_fd(), SHUT_WR);
  if (result) shutdown_mask_ |= output_direction;
  return result;
}

OutputStatus SocketTransport::get_output_status(bool has_backlog) const noexcept {
  const auto get_status = [&](std::size_t held_size, std::size_t unacknowledged, std::size_t unsent) -> OutputStatus {
    return {.unacknowledged = unacknowledged,
            .unsent = unsent,
            .is_pending = has_backlog || unacknowledged > 0,
            .progress = static_cast<std::uint32_t>(bytes_sent_ - held_size)};
  };
  const auto subtract_fin = [this](std::size_t size) { return has_sent_fin() && size > 0 ? size - 1 : size; };

  const std::size_t held_size =
      bytes_sent_ == 0 ? 0 : get_api().get_queue_size(get_fd(), SocketQueue::unacknowledged).value_or(0);
  const std::size_t unacknowledged = subtract_fin(held_size);
  if (unacknowledged == 0) return get_status(0, 0, 0);
  const SystemResult<std::size_t> unsent = get_api().get_queue_size(get_fd(), SocketQueue::unsent);
  // Only TCP has that count. For a Unix-domain socket, `held_size` is the memory of what the peer has not read.
  if (!unsent) return get_status(held_size, 0, 0);
  return get_status(unacknowledged, unacknowledged, std::min(subtract_fin(*unsent), unacknowledged));
}

OutputStatus SocketTransport::get_settled_output_status(bool has_backlog) const noexcept {
  const OutputStatus status = get_output_status(has_backlog);
  if (status.unacknowledged == status.unsent || get_loop().get_time_source() == nullptr) return status;
  get_api().wait_for_delayed_ack(get_fd());
  return get_output_status(has_backlog);
}

}  // namespace tactus::detail
