#include "udp/datagram_queue.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace tactus::detail {

bool DatagramQueue::try_push(const UdpPeer& destination, Bytes payload) {
  if (count_bytes_from(front_index_) + sizeof(Entry) + payload.size() > max_bytes_) return false;
  const std::size_t offset = payloads_.size();
  payloads_.append(payload);
  entries_.push_back({destination, offset, payload.size()});
  return true;
}

std::span<mmsghdr> DatagramQueue::prepare_batch() noexcept {
  const std::size_t count = std::min(datagram_batch_size, size());
  for (std::size_t i = 0; i < count; ++i) {
    const Entry& entry = entries_[front_index_ + i];
    messages_[i].msg_hdr = headers_[i].prepare_send(entry.destination, {&payloads_[entry.offset], entry.size});
  }
  return std::span{messages_}.first(count);
}

void DatagramQueue::pop(std::size_t count) noexcept {
  assert(count <= size());
  front_index_ += count;
  // Compacting only when at most half of the storage is in use keeps the cost per byte constant.
  if (2 * count_bytes_from(front_index_) > count_bytes_from(0)) return;
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(std::exchange(front_index_, 0)));
  const std::size_t popped_bytes = entries_.empty() ? payloads_.size() : entries_.front().offset;
  payloads_.erase(0, popped_bytes);
  for (Entry& entry : entries_) entry.offset -= popped_bytes;
}

std::size_t DatagramQueue::count_bytes_from(std::size_t index) const noexcept {
  if (index == entries_.size()) return 0;
  return (entries_.size() - index) * sizeof(Entry) + payloads_.size() - entries_[index].offset;
}

}  // namespace tactus::detail
