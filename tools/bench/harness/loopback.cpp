#include "harness/loopback.hpp"

#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <thread>

#include "harness/job.hpp"
#include "harness/measurement.hpp"

namespace bench {
namespace {

constexpr std::chrono::seconds socket_timeout{10};

void set_option(const tactus::Descriptor& socket, int level, int name, const auto& value) {
  check_syscall(::setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

tactus::Descriptor open_socket(int type, int flags) {
  tactus::Descriptor socket{check_syscall(::socket(AF_INET, type | flags | SOCK_CLOEXEC, 0), "socket")};
  if (type == SOCK_STREAM) set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

}  // namespace

sockaddr_in make_loopback_address(std::uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }

tactus::Descriptor bind_to(std::uint16_t port) {
  tactus::Descriptor socket = open_socket(SOCK_STREAM, SOCK_NONBLOCK);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  const sockaddr_in address = make_loopback_address(port);
  check_syscall(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  return socket;
}

tactus::Descriptor listen_on(std::uint16_t port) {
  tactus::Descriptor socket = bind_to(port);
  check_syscall(::listen(socket.get(), SOMAXCONN), "listen");
  return socket;
}

std::uint16_t get_port(const tactus::Descriptor& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  check_syscall(::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

tactus::Descriptor connect_to(std::uint16_t port, int type) {
  const sockaddr_in address = make_loopback_address(port);
  for (const TimePoint limit = now() + socket_timeout;; std::this_thread::sleep_for(2ms)) {
    tactus::Descriptor socket = open_socket(type, 0);
    set_option(socket, SOL_SOCKET, SO_LINGER, linger{1, 0});
    for (const int name : {SO_RCVTIMEO, SO_SNDTIMEO})
      set_option(socket, SOL_SOCKET, name, timeval{socket_timeout.count(), 0});
    // The teardown of an io_uring interrupts its thread once. The connect continues, so retry on the same
    // socket.
    const int result =
        TEMP_FAILURE_RETRY(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
    if (result < 0 && errno == ECONNREFUSED && now() < limit) continue;
    check_syscall(result, "connect");
    return socket;
  }
}

void send_all(const tactus::Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty())
    bytes.remove_prefix(
        check_syscall(TEMP_FAILURE_RETRY(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL)), "send"));
}

std::string_view receive_some(const tactus::Descriptor& socket) {
  static std::array<char, 65536> buffer;
  const std::size_t size =
      check_syscall(TEMP_FAILURE_RETRY(::recv(socket.get(), buffer.data(), buffer.size(), 0)), "recv");
  require(size > 0, "the server closed a connection");
  return {buffer.data(), size};
}

}  // namespace bench
