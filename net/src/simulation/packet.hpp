#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <string>

namespace tactus::detail::simulation {

/// An IPv4 address and a port, in host byte order.
struct Peer {
  std::uint32_t ip = INADDR_ANY;
  std::uint16_t port = 0;

  [[nodiscard]] bool is_loopback() const noexcept { return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET; }
};

struct Packet {
  enum class Kind : std::uint8_t { datagram, syn, syn_ack, data, fin, ack, probe, reset };

  Kind kind;
  Peer from;
  Peer to;
  std::string bytes{};

  // TCP only. Offsets count the bytes of a stream from zero, and the FIN as one more.

  /// Identifies the receiving socket, and with the lowest bit flipped the sending one.
  std::uint64_t socket_id = 0;
  std::uint64_t offset = 0;
  std::uint64_t acknowledged = 0;
  std::uint64_t window_end = 0;
  std::uint64_t gap_end = 0;  ///< If it is not zero, the bytes from `acknowledged` to here are missing.
  bool is_encrypted = false;
};

}  // namespace tactus::detail::simulation
