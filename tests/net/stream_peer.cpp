#include "stream_peer.hpp"

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <utility>

namespace tactus::test {

void PrintTo(StreamEnd end, std::ostream* out) {
  *out << std::array{"open", "complete", "aborted", "corrupt"}.at(std::to_underlying(end));
}

StreamPeer& StreamPeer::write(Bytes bytes) {
  if (codec_) {
    codec_->encrypt(bytes);
  } else {
    unsent += bytes;
  }
  return *this;
}

StreamPeer& StreamPeer::notify_close() {
  if (codec_) codec_->notify_close();
  return *this;
}

StreamPeer& StreamPeer::shutdown() {
  fin_queued_ = true;
  return notify_close();
}

bool StreamPeer::flush() {
  if (codec_) unsent += codec_->take_records();
  if (!unsent.empty()) unsent.erase(0, socket.send(unsent));
  if (unsent.empty() && std::exchange(fin_queued_, false)) socket.shutdown();
  return unsent.empty();
}

StreamPeer& StreamPeer::exchange(std::size_t max_size) {
  socket.receive(max_size);
  const std::string input = std::exchange(socket.received, {});
  if (!codec_) {
    received += input;
  } else if (tls_end_ == StreamEnd::open) {
    tls_end_ = codec_->decrypt(input, received);
  }
  flush();
  return *this;
}

StreamEnd StreamPeer::get_end() {
  // The socket's state is sampled first, so that everything before its end is decrypted below.
  const bool has_fin = socket.has_ended();
  const bool has_reset = !has_fin && socket.was_reset();
  exchange();
  if (tls_end_ != StreamEnd::open) return tls_end_;
  if (has_fin) return codec_ ? StreamEnd::aborted : StreamEnd::complete;
  return has_reset ? StreamEnd::aborted : StreamEnd::open;
}

void send_pending_ack(int fd) { set_socket_option(fd, IPPROTO_TCP, TCP_QUICKACK, 1); }

void drop_incoming_packets(int fd, bool enabled) {
  if (PolledKernel* kernel = PolledKernel::find_instance()) return kernel->drop_incoming_packets(fd, enabled);
  sock_filter instruction = BPF_STMT(BPF_RET | BPF_K, enabled ? 0U : UINT32_MAX);  // The number of bytes to keep.
  const sock_fprog program{.len = 1, .filter = &instruction};
  ASSERT_EQ(::setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program), 0);
}

}  // namespace tactus::test
