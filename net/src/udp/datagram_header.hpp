#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <span>

#include <tactus/net/udp_socket.hpp>

#include "transport/socket.hpp"

namespace tactus::detail {

/// The storage that one datagram's `msghdr` points to, except its payload: the peer address and the control messages.
class DatagramHeader {
 public:
  /// Makes the kernel report the local address that each datagram was sent to.
  static void enable_packet_info(Socket socket, int family);

  [[nodiscard]] msghdr prepare_receive(std::span<char> buffer) noexcept;
  [[nodiscard]] static UdpPeer parse_sender(msghdr& message) noexcept;

  /// The result also points into `peer` and `bytes`.
  [[nodiscard]] msghdr prepare_send(const UdpPeer& peer, Bytes bytes) noexcept;

 private:
  template <class Info>
  void set_control_message(msghdr& message, int level, int type, const Info& info) noexcept;

  iovec payload_{};
  sockaddr_in6 name_{};
  // An IPv4 datagram on an IPv6 socket carries both kinds of packet info.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(in_pktinfo))> control_{};
};

}  // namespace tactus::detail
