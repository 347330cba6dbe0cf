#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <string_view>

#include <tactus/reactor/descriptor.hpp>

// Every socket of the benchmarks is on 127.0.0.1. TCP sockets have TCP_NODELAY, which accepted ones inherit.
// Failures throw `std::system_error`.

namespace bench {

[[nodiscard]] sockaddr_in make_loopback_address(std::uint16_t port);

/// A non-blocking TCP socket that is bound and not listening. Port 0 selects a free port. A server with SO_REUSEADDR
/// can still listen there, so this reserves a port for a server that starts later.
[[nodiscard]] tactus::Descriptor bind_to(std::uint16_t port);

[[nodiscard]] tactus::Descriptor listen_on(std::uint16_t port);
[[nodiscard]] std::uint16_t get_port(const tactus::Descriptor& socket);

/// A blocking socket, whose calls time out after ten seconds. It retries for that long until the server listens.
/// Closing it resets the connection, since TIME_WAIT would exhaust the ephemeral ports.
[[nodiscard]] tactus::Descriptor connect_to(std::uint16_t port, int type = SOCK_STREAM);

/// Sends all of `bytes` to a blocking socket.
void send_all(const tactus::Descriptor& socket, std::string_view bytes);

/// One read from a blocking socket. The bytes are valid until the next call. The end of the stream is a failure.
[[nodiscard]] std::string_view receive_some(const tactus::Descriptor& socket);

}  // namespace bench
