#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <tactus/net/udp_socket.hpp>

#include "udp/datagram_header.hpp"

namespace tactus::detail {

/// The number of datagrams in one sendmmsg or recvmmsg call.
inline constexpr std::size_t datagram_batch_size = 64;

/// The datagrams that a UDP socket has yet to send, first in, first out. It makes no system call.
class DatagramQueue {
 public:
  explicit DatagramQueue(std::size_t max_bytes) noexcept : max_bytes_{max_bytes} {}

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size() - front_index_; }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// Copies a datagram. Returns false if the queued datagrams and their entries would exceed `max_bytes`.
  [[nodiscard]] bool try_push(const UdpPeer& destination, Bytes payload);

  /// The messages for up to one batch from the front. They are valid until the next call that changes the queue.
  [[nodiscard]] std::span<mmsghdr> prepare_batch() noexcept;

  /// Removes `count` datagrams from the front, in amortized constant time for each.
  void pop(std::size_t count) noexcept;

 private:
  struct Entry {
    UdpPeer destination;
    std::size_t offset;  // In `payloads_`.
    std::size_t size;
  };

  /// The storage of the entries from `index` on, with their payloads.
  [[nodiscard]] std::size_t count_bytes_from(std::size_t index) const noexcept;

  std::size_t max_bytes_;
  std::string payloads_;
  std::vector<Entry> entries_;
  std::size_t front_index_ = 0;
  std::array<DatagramHeader, datagram_batch_size> headers_;
  std::array<mmsghdr, datagram_batch_size> messages_{};
};

}  // namespace tactus::detail
