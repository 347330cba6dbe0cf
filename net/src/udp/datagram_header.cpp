#include "udp/datagram_header.hpp"

#include <cstring>

namespace tactus::detail {
namespace {

template <class T>
T read_unaligned(const void* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace

void DatagramHeader::enable_packet_info(Socket socket, int family) {
  socket.set_option(IPPROTO_IP, IP_PKTINFO, 1);
  if (family == AF_INET6) socket.set_option(IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
}

msghdr DatagramHeader::prepare_receive(std::span<char> buffer) noexcept {
  payload_ = {buffer.data(), buffer.size()};
  msghdr message{};
  message.msg_name = &name_;
  message.msg_namelen = sizeof name_;
  message.msg_iov = &payload_;
  message.msg_iovlen = 1;
  message.msg_control = control_.data();
  message.msg_controllen = control_.size();
  return message;
}

UdpPeer DatagramHeader::parse_sender(msghdr& message) noexcept {
  UdpPeer peer{Address{static_cast<const sockaddr*>(message.msg_name), message.msg_namelen}};
  for (cmsghdr* control = CMSG_FIRSTHDR(&message); control != nullptr; control = CMSG_NXTHDR(&message, control)) {
    if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO) {
      // Not ipi_addr, the packet's destination, which may be a broadcast address.
      const in_addr local = read_unaligned<in_pktinfo>(CMSG_DATA(control)).ipi_spec_dst;
      std::memcpy(&peer.local_address_, &local, sizeof local);
    } else if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO) {
      const in6_addr local = read_unaligned<in6_pktinfo>(CMSG_DATA(control)).ipi6_addr;
      if (!IN6_IS_ADDR_V4MAPPED(&local) && !IN6_IS_ADDR_MULTICAST(&local)) peer.local_address_ = local;
    }
  }
  return peer;
}

msghdr DatagramHeader::prepare_send(const UdpPeer& peer, Bytes bytes) noexcept {
  payload_ = {const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{};
  message.msg_name = const_cast<sockaddr*>(peer.address().data());
  message.msg_namelen = peer.address().size();
  message.msg_iov = &payload_;
  message.msg_iovlen = 1;
  if (IN6_IS_ADDR_UNSPECIFIED(&peer.local_address_)) return message;

  // The routing table chooses the interface, because routes can be asymmetric.
  if (peer.address().family() == AF_INET) {
    set_control_message(message, IPPROTO_IP, IP_PKTINFO,
                        in_pktinfo{0, read_unaligned<in_addr>(&peer.local_address_), {}});
  } else {
    set_control_message(message, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{peer.local_address_, 0});
  }
  return message;
}

template <class Info>
void DatagramHeader::set_control_message(msghdr& message, int level, int type, const Info& info) noexcept {
  message.msg_control = control_.data();
  message.msg_controllen = CMSG_SPACE(sizeof info);
  auto* control = reinterpret_cast<cmsghdr*>(control_.data());
  control->cmsg_level = level;
  control->cmsg_type = type;
  control->cmsg_len = CMSG_LEN(sizeof info);
  std::memcpy(CMSG_DATA(control), &info, sizeof info);
}

}  // namespace tactus::detail
