#include "udp/error_queue.hpp"

#include <linux/errqueue.h>
#include <netinet/in.h>

#include <array>
#include <cstring>

namespace tactus::detail {

std::optional<int> pop_error_queue(SocketApi& api, int fd) noexcept {
  // Packet info and timestamps can precede the error.
  alignas(cmsghdr) std::array<char, 512> control_buffer{};
  mmsghdr entry{};
  msghdr& message = entry.msg_hdr;
  message.msg_control = control_buffer.data();
  message.msg_controllen = control_buffer.size();
  if (api.receive_datagrams(fd, {&entry, 1}, MSG_ERRQUEUE).value_or(0) == 0) return std::nullopt;

  for (cmsghdr* control = CMSG_FIRSTHDR(&message); control != nullptr; control = CMSG_NXTHDR(&message, control)) {
    const bool is_error = (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_RECVERR) ||
                          (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_RECVERR);
    sock_extended_err error{};
    if (!is_error || control->cmsg_len < CMSG_LEN(sizeof error)) continue;
    std::memcpy(&error, CMSG_DATA(control), sizeof error);
    if (error.ee_origin == SO_EE_ORIGIN_ICMP || error.ee_origin == SO_EE_ORIGIN_ICMP6) return error.ee_errno;
  }
  return 0;
}

}  // namespace tactus::detail
