#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "simulation/file.hpp"
#include "simulation/network_model.hpp"
#include "simulation/tcp_socket.hpp"
#include "system_api.hpp"

namespace tactus::detail::simulation {

/// One host's descriptors, ports and clocks. It has IPv4 only.
///
/// kernel.cpp has the descriptors, clocks and arriving packets, and kernel_sockets.cpp the socket calls.
class Kernel : public SocketApi, public SystemApi, private Interface {
 public:
  Kernel(NetworkModel& network, std::string name, const HostOptions& options);
  virtual ~Kernel() = default;

  [[nodiscard]] NetworkModel& get_network() const noexcept { return network_; }
  [[nodiscard]] const HostOptions& get_options() const noexcept { return options_; }
  [[nodiscard]] std::size_t get_index() const noexcept { return index_; }

  /// Null unless `fd` is open and a `T`.
  template <class T = File>
  [[nodiscard]] T* find_file(int fd) const noexcept {
    const auto index = static_cast<std::size_t>(fd - first_descriptor);
    return index < files_.size() ? dynamic_cast<T*>(files_[index].get()) : nullptr;
  }

  /// While the power is off it drops every packet. Turning it off fails each connection and frees each port.
  /// Turning it on gives the monotonic clock a new origin.
  void set_power(bool is_on);
  [[nodiscard]] bool has_power() const noexcept { return is_on_; }

  void step_monotonic_clock(Duration step) noexcept { monotonic_offset_ += step; }

  void step_wall_clock(Duration step) noexcept { options_.clock_offset = saturating_add(options_.clock_offset, step); }

  /// The virtual time in which this host's clocks advance by at least `span`.
  [[nodiscard]] Duration to_virtual_span(Duration span) const noexcept;

  /// A line for each socket.
  [[nodiscard]] std::string describe_sockets() const;

  // For its TCP sockets.

  void send_packet(Packet packet);
  void add_connection(std::uint64_t id, std::shared_ptr<TcpSocket> socket) {
    connections_.emplace(id, std::move(socket));
  }
  void remove_connection(std::uint64_t id) noexcept { connections_.erase(id); }

  // SocketApi.

  SystemResult<int> open(int family, int type) noexcept override;
  SystemResult<> adopt(int fd) noexcept override;
  void close(int fd) noexcept override;
  SystemResult<> bind(int fd, const sockaddr* address, socklen_t length) noexcept override;
  SystemResult<> listen(int fd, int backlog) noexcept override;
  SystemResult<int> accept(int fd) noexcept override;
  SystemResult<> connect(int fd, const sockaddr* address, socklen_t length) noexcept override;
  SystemResult<> shutdown(int fd, int direction) noexcept override;
  SystemResult<std::size_t> send(int fd, std::span<const iovec> buffers) noexcept override;
  SystemResult<std::size_t> receive(int fd, std::span<char> buffer, int flags) noexcept override;
  SystemResult<std::size_t> send_datagrams(int fd, std::span<mmsghdr> messages) noexcept override;
  SystemResult<std::size_t> receive_datagrams(int fd, std::span<mmsghdr> messages, int flags) noexcept override;
  SystemResult<> set_option(int fd, int level, int name, std::span<const std::byte> value) noexcept override;
  SystemResult<> get_option(int fd, int level, int name, std::span<std::byte> value) noexcept override;
  SystemResult<std::size_t> get_queue_size(int fd, SocketQueue queue) noexcept override;
  SystemResult<SocketAddress> get_local_address(int fd) noexcept override;
  SystemResult<SocketAddress> get_peer_address(int fd) noexcept override;
  std::optional<ino_t> find_socket_file(const std::string& /*path*/) noexcept override { return std::nullopt; }
  void remove_socket_file(const std::string& /*path*/) noexcept override {}
  /// It never waits: `Environment::block_until` does.
  Duration wait_for_sockets(std::span<pollfd> sockets, Duration timeout) noexcept override;
  void wait_for_delayed_ack(int /*fd*/) noexcept override {}
  std::expected<std::vector<SocketAddress>, int> resolve_host(const std::string& host, std::uint16_t port) override;

  // SystemApi.

  [[nodiscard]] Duration read_clock(clockid_t clock) noexcept override;
  SystemResult<IoDescriptor> open_timer(clockid_t clock) noexcept override;
  SystemResult<> set_timer(int fd, std::optional<Duration> expiry) noexcept override;
  SystemResult<IoDescriptor> open_event() noexcept override;
  void signal_event(int fd) noexcept override;
  void clear_event(int fd) noexcept override { find_file<EventFile>(fd)->is_signalled = false; }
  [[nodiscard]] std::uint64_t generate_random() override { return network_.random.draw_bits(); }

 protected:
  void receive_packet(Packet& packet) override;

 private:
  // Above any real descriptor, so that a simulated one cannot be taken for that.
  static constexpr int first_descriptor = 1 << 30;

  /// Whether it is for TCP, and the number.
  using Port = std::pair<bool, std::uint16_t>;

  int add_file(std::shared_ptr<File> file);
  std::uint16_t choose_port(bool is_tcp);
  [[nodiscard]] Peer get_source(Peer local, Peer to) const noexcept;
  [[nodiscard]] SocketFile* find_bound_socket(bool is_tcp, const Packet& packet) const;
  void receive_datagram(Packet& packet);

  NetworkModel& network_;
  HostOptions options_;
  std::size_t index_;
  bool is_on_ = true;
  Duration monotonic_offset_ = 1h;
  std::vector<std::shared_ptr<File>> files_;
  std::vector<int> free_descriptors_;
  std::multimap<Port, SocketFile*> bound_sockets_;
  std::map<std::uint64_t, std::shared_ptr<TcpSocket>> connections_;
  std::uint16_t last_port_ = 0;
};

[[nodiscard]] SocketAddress to_socket_address(Peer peer) noexcept;

}  // namespace tactus::detail::simulation
