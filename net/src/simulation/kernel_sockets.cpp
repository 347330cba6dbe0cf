#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ranges>

#include "simulation/kernel.hpp"
#include "text.hpp"

namespace tactus::detail::simulation {
namespace {

constexpr std::uint16_t first_ephemeral_port = 32768;
constexpr std::uint16_t ephemeral_port_count = 28232;

SystemResult<Peer> to_peer(const void* address, socklen_t length) noexcept {
  sockaddr_in ipv4{};
  std::memcpy(&ipv4, address, std::min<std::size_t>(length, sizeof ipv4));
  if (ipv4.sin_family != AF_INET) return std::unexpected{EAFNOSUPPORT};
  return Peer{ntohl(ipv4.sin_addr.s_addr), ntohs(ipv4.sin_port)};
}

/// Calls `action(file)`, or fails with `EBADF` if that is null.
template <class T, class Action>
std::invoke_result_t<Action, T&> call_on_file(T* file, Action action) {
  if (file == nullptr) return std::unexpected{EBADF};
  return action(*file);
}

}  // namespace

SocketAddress to_socket_address(Peer peer) noexcept {
  const sockaddr_in ipv4{AF_INET, htons(peer.port), {htonl(peer.ip)}, {}};
  SocketAddress address{.length = sizeof ipv4};
  std::memcpy(&address.storage, &ipv4, sizeof ipv4);
  return address;
}

SystemResult<int> Kernel::open(int family, int type) noexcept {
  if (family != AF_INET) return std::unexpected{EAFNOSUPPORT};
  return type == SOCK_STREAM ? add_file(std::make_shared<TcpSocket>(*this))
                             : add_file(std::make_shared<DatagramFile>());
}

SystemResult<> Kernel::adopt(int /*fd*/) noexcept { return std::unexpected{EBADF}; }

/// Zero if every port is bound. A connection does not reserve its port, since packets find it by its id.
std::uint16_t Kernel::choose_port(bool is_tcp) {
  for (std::size_t attempt = 0; attempt < ephemeral_port_count; ++attempt) {
    last_port_ = (last_port_ + 1) % ephemeral_port_count;
    const std::uint16_t port = first_ephemeral_port + last_port_;
    if (!bound_sockets_.contains({is_tcp, port})) return port;
  }
  return 0;
}

Peer Kernel::get_source(Peer local, Peer to) const noexcept {
  if (local.ip != INADDR_ANY) return local;
  return {to.is_loopback() || to.ip == INADDR_ANY ? INADDR_LOOPBACK : NetworkModel::get_ip(index_), local.port};
}

SystemResult<> Kernel::bind(int fd, const sockaddr* address, socklen_t length) noexcept {
  return call_on_file(find_file<SocketFile>(fd), [&](SocketFile& socket) -> SystemResult<> {
    SystemResult<Peer> local = to_peer(address, length);
    if (!local) return std::unexpected{local.error()};
    if (network_.find_route(index_, *local) != index_) return std::unexpected{EADDRNOTAVAIL};
    const bool is_tcp = find_file<TcpSocket>(fd) != nullptr;
    if (local->port == 0) local->port = choose_port(is_tcp);
    const auto conflicts = [&](const auto& entry) {
      const SocketFile& other = *entry.second;
      const bool overlaps = other.local.ip == local->ip || other.local.ip == INADDR_ANY || local->ip == INADDR_ANY;
      return overlaps &&
             (other.get_option(SOL_SOCKET, SO_REUSEPORT) == 0 || socket.get_option(SOL_SOCKET, SO_REUSEPORT) == 0);
    };
    const auto [begin, end] = bound_sockets_.equal_range({is_tcp, local->port});
    if (local->port == 0 || std::any_of(begin, end, conflicts)) return std::unexpected{EADDRINUSE};
    socket.local = *local;
    bound_sockets_.emplace(Port{is_tcp, local->port}, &socket);
    return {};
  });
}

SystemResult<> Kernel::listen(int fd, int /*backlog*/) noexcept {
  return call_on_file(find_file<TcpSocket>(fd), [](TcpSocket& socket) { return socket.listen(), SystemResult<>{}; });
}

SystemResult<int> Kernel::accept(int fd) noexcept {
  return call_on_file(find_file<TcpSocket>(fd), [&](TcpSocket& listener) -> SystemResult<int> {
    std::shared_ptr<TcpSocket> socket = listener.accept();
    if (!socket) return std::unexpected{EAGAIN};
    return add_file(std::move(socket));
  });
}

SystemResult<> Kernel::connect(int fd, const sockaddr* address, socklen_t length) noexcept {
  return call_on_file(find_file<TcpSocket>(fd), [&](TcpSocket& socket) -> SystemResult<> {
    SystemResult<Peer> to = to_peer(address, length);
    if (!to) return std::unexpected{to.error()};
    if (to->ip == INADDR_ANY) to->ip = INADDR_LOOPBACK;
    if (!network_.find_route(index_, *to)) return std::unexpected{ENETUNREACH};
    socket.local = get_source({.port = choose_port(true)}, *to);
    socket.connect(*to);
    return std::unexpected{EINPROGRESS};
  });
}

SystemResult<> Kernel::shutdown(int fd, int direction) noexcept {
  return call_on_file(find_file<TcpSocket>(fd), [&](TcpSocket& socket) { return socket.shutdown(direction); });
}

SystemResult<std::size_t> Kernel::send(int fd, std::span<const iovec> buffers) noexcept {
  return call_on_file(find_file<TcpSocket>(fd), [&](TcpSocket& socket) { return socket.send(buffers); });
}

SystemResult<std::size_t> Kernel::receive(int fd, std::span<char> buffer, int /*flags*/) noexcept {
  return call_on_file(find_file<TcpSocket>(fd), [&](TcpSocket& socket) { return socket.receive(buffer); });
}

SystemResult<std::size_t> Kernel::send_datagrams(int fd, std::span<mmsghdr> messages) noexcept {
  return call_on_file(find_file<DatagramFile>(fd), [&](const DatagramFile& socket) -> SystemResult<std::size_t> {
    for (const auto& [index, message] : std::views::enumerate(messages)) {
      const msghdr& header = message.msg_hdr;
      SystemResult<Peer> to = to_peer(header.msg_name, header.msg_namelen);
      if (to && !network_.find_route(index_, *to)) to = std::unexpected{ENETUNREACH};
      if (!to && index == 0) return std::unexpected{to.error()};
      if (!to) return index;
      send_packet({Packet::Kind::datagram, get_source(socket.local, *to), *to,
                   std::string{static_cast<const char*>(header.msg_iov->iov_base), header.msg_iov->iov_len}});
    }
    return messages.size();
  });
}

SystemResult<std::size_t> Kernel::receive_datagrams(int fd, std::span<mmsghdr> messages, int flags) noexcept {
  return call_on_file(find_file<DatagramFile>(fd), [&](DatagramFile& socket) -> SystemResult<std::size_t> {
    if (socket.queue.empty() || (flags & MSG_ERRQUEUE) != 0) return std::unexpected{EAGAIN};
    const std::size_t count = std::min(messages.size(), socket.queue.size());
    for (mmsghdr& message : messages.first(count)) {
      const Packet& packet = socket.queue.front();
      msghdr& header = message.msg_hdr;
      const SocketAddress sender = to_socket_address(packet.from);
      std::memcpy(header.msg_name, &sender.storage, sender.length);
      header.msg_namelen = sender.length;
      header.msg_controllen = 0;
      packet.bytes.copy(static_cast<char*>(header.msg_iov->iov_base), header.msg_iov->iov_len);
      message.msg_len = packet.bytes.size();
      socket.charged_size -= packet.bytes.size() + DatagramFile::datagram_overhead;
      socket.queue.pop_front();
    }
    return count;
  });
}

SystemResult<> Kernel::set_option(int fd, int level, int name, std::span<const std::byte> value) noexcept {
  return call_on_file(find_file<SocketFile>(fd), [&](SocketFile& socket) -> SystemResult<> {
    if (value.size() < sizeof(int)) return std::unexpected{EINVAL};
    std::memcpy(&socket.options[{level, name}], value.data(), sizeof(int));
    if (auto* stream = find_file<TcpSocket>(fd); stream != nullptr && name == SO_KEEPALIVE) stream->apply_keepalive();
    return {};
  });
}

SystemResult<> Kernel::get_option(int fd, int level, int name, std::span<std::byte> value) noexcept {
  return call_on_file(find_file<SocketFile>(fd), [&](const SocketFile& socket) -> SystemResult<> {
    if (value.size() != sizeof(int)) return std::unexpected{ENOPROTOOPT};
    auto* stream = find_file<TcpSocket>(fd);
    const bool is_receive_buffer = level == SOL_SOCKET && name == SO_RCVBUF;
    const int default_value = !is_receive_buffer  ? 0
                              : stream == nullptr ? DatagramFile::default_buffer_size
                                                  : static_cast<int>(options_.socket_buffer_size);
    const bool is_error = level == SOL_SOCKET && name == SO_ERROR && stream != nullptr;
    const int result = is_error ? stream->take_error() : socket.get_option(level, name, default_value);
    std::memcpy(value.data(), &result, sizeof result);
    return {};
  });
}

SystemResult<std::size_t> Kernel::get_queue_size(int fd, SocketQueue queue) noexcept {
  return call_on_file(find_file<TcpSocket>(fd),
                      [&](const TcpSocket& socket) { return SystemResult<std::size_t>{socket.get_queue_size(queue)}; });
}

SystemResult<SocketAddress> Kernel::get_local_address(int fd) noexcept {
  return call_on_file(find_file<SocketFile>(fd), [](const SocketFile& socket) {
    return SystemResult<SocketAddress>{to_socket_address(socket.local)};
  });
}

SystemResult<SocketAddress> Kernel::get_peer_address(int fd) noexcept {
  return call_on_file(find_file<TcpSocket>(fd), [](const TcpSocket& socket) {
    return SystemResult<SocketAddress>{to_socket_address(socket.get_remote())};
  });
}

std::expected<std::vector<SocketAddress>, int> Kernel::resolve_host(const std::string& host, std::uint16_t port) {
  if (to_lowercase(host) == "localhost") return std::vector{to_socket_address({INADDR_LOOPBACK, port})};
  const std::optional<std::size_t> index = network_.find_host(host);
  if (!index) return std::unexpected{EAI_NONAME};
  return std::vector{to_socket_address({NetworkModel::get_ip(*index), port})};
}

}  // namespace tactus::detail::simulation
