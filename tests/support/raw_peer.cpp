#include "raw_peer.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <random>
#include <system_error>

namespace tactus::test {

RawPeer::RawPeer(const Address& address, int buffer_size)
    : socket_{get_peer_api(), get_peer_api().open(address.family(), SOCK_STREAM).value_or(-1)} {
  if (buffer_size > 0) {
    for (const int buffer : {SO_RCVBUF, SO_SNDBUF}) set_socket_option(fd(), SOL_SOCKET, buffer, buffer_size);
  }
  // Nagle's algorithm would delay small writes until the peer's delayed ACK.
  if (address.family() != AF_UNIX) set_socket_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  int error = get_peer_api().connect(fd(), address.data(), address.size()).error_or(0);
  for (pollfd socket{.fd = fd(), .events = POLLOUT, .revents = 0}; error == EINPROGRESS;) {
    get_peer_api().wait_for_sockets({&socket, 1}, 1ms);
    if (socket.revents == 0) continue;
    static_cast<void>(
        get_peer_api().get_option(fd(), SOL_SOCKET, SO_ERROR, std::as_writable_bytes(std::span{&error, 1})));
  }
  if (error != 0) throw std::system_error{error, std::system_category(), "RawPeer: connect"};
}

std::size_t RawPeer::send(std::string_view bytes) {
  const iovec buffer{const_cast<char*>(bytes.data()), bytes.size()};
  const auto count = get_peer_api().send(fd(), {&buffer, 1});
  if (count.error_or(0) == ECONNRESET) {
    // The send has consumed the socket error, so the remaining input is followed by a recv of 0 that is not a FIN.
    receive();
    ended_ = false;
    reset_ = true;
  }
  return count.value_or(0);
}

const std::string& RawPeer::receive(std::size_t max_size) {
  std::array<char, 65536> buffer;  // NOLINT(*-member-init)
  while (max_size > 0 && !ended_ && !reset_) {
    const auto count = get_peer_api().receive(fd(), std::span{buffer}.first(std::min(max_size, buffer.size())), 0);
    ended_ = count == 0UZ;
    reset_ = count.error_or(0) == ECONNRESET || count.error_or(0) == EPIPE;
    if (count.value_or(0) == 0) break;
    received.append(buffer.data(), *count);
    max_size -= *count;
  }
  return received;
}

bool RawPeer::has_ended() {
  receive();
  return ended_;
}

bool RawPeer::was_reset() {
  receive();
  return reset_;
}

void RawPeer::shutdown() { static_cast<void>(get_peer_api().shutdown(fd(), SHUT_WR)); }

void RawPeer::reset() {
  const linger zero_linger{.l_onoff = 1, .l_linger = 0};
  static_cast<void>(get_peer_api().set_option(fd(), SOL_SOCKET, SO_LINGER, std::as_bytes(std::span{&zero_linger, 1})));
  close();
}

std::string make_unique_unix_address() {
  std::random_device random;
  return "unix:@tactus-test-" + std::to_string(random()) + "-" + std::to_string(random());
}

std::string make_random_bytes(std::size_t size, unsigned seed) {
  std::mt19937_64 random{seed};
  std::string bytes(size + sizeof(std::uint64_t), '\0');
  for (std::size_t offset = 0; offset < size; offset += sizeof(std::uint64_t)) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[offset], &word, sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace tactus::test
