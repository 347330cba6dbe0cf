#include "simulation/kernel.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <format>
#include <ranges>
#include <stdexcept>

namespace tactus::detail::simulation {
namespace {

constexpr Duration wall_clock_start = std::chrono::sys_days{std::chrono::year{2030} / 1 / 1}.time_since_epoch();

HostOptions validate_host(const HostOptions& options) {
  if (std::isnan(options.clock_drift) || options.clock_drift < -0.5 || options.clock_drift > 1) {
    throw std::invalid_argument{
        std::format("HostOptions::clock_drift must be from -0.5 to 1, got {}", options.clock_drift)};
  }
  if (options.socket_buffer_size == 0)
    throw std::invalid_argument{"HostOptions::socket_buffer_size must be at least 1, got 0"};
  if (options.backlog == 0) throw std::invalid_argument{"HostOptions::backlog must be at least 1, got 0"};
  return options;
}

}  // namespace

Kernel::Kernel(NetworkModel& network, std::string name, const HostOptions& options)
    : network_{network}, options_{validate_host(options)}, index_{network.add_interface(std::move(name), *this)} {}

void Kernel::set_power(bool is_on) {
  is_on_ = is_on;
  if (is_on) {
    monotonic_offset_ = 1h + network_.random.draw_up_to(1000h);
    return;
  }
  bound_sockets_.clear();
  while (!connections_.empty()) connections_.begin()->second->fail(ECONNRESET);
}

int Kernel::add_file(std::shared_ptr<File> file) {
  if (free_descriptors_.empty()) {
    files_.push_back(std::move(file));
    return first_descriptor + static_cast<int>(files_.size() - 1);
  }
  const int fd = free_descriptors_.back();
  free_descriptors_.pop_back();
  files_[fd - first_descriptor] = std::move(file);
  return fd;
}

void Kernel::close(int fd) noexcept {
  if (find_file(fd) == nullptr) return;
  auto* stream = find_file<TcpSocket>(fd);
  if (const SocketFile* socket = find_file<SocketFile>(fd)) {
    const auto [begin, end] = bound_sockets_.equal_range({stream != nullptr, socket->local.port});
    const auto entry = std::find_if(begin, end, [socket](const auto& bound) { return bound.second == socket; });
    if (entry != end) bound_sockets_.erase(entry);
  }
  if (stream != nullptr) stream->close();
  files_[fd - first_descriptor].reset();
  free_descriptors_.push_back(fd);
}

void Kernel::send_packet(Packet packet) {
  if (is_on_) network_.send_packet(index_, std::move(packet));
}

SocketFile* Kernel::find_bound_socket(bool is_tcp, const Packet& packet) const {
  const auto [begin, end] = bound_sockets_.equal_range({is_tcp, packet.to.port});
  auto matches =
      std::ranges::subrange{begin, end} | std::views::values | std::views::filter([&](const SocketFile* socket) {
        return socket->local.ip == INADDR_ANY || socket->local.ip == packet.to.ip;
      });
  // With SO_REUSEPORT there can be several, and each peer reaches one of them.
  const auto count = std::ranges::distance(matches);
  return count == 0 ? nullptr : *std::ranges::next(matches.begin(), (packet.from.ip + packet.from.port) % count);
}

void Kernel::receive_packet(Packet& packet) {
  if (!is_on_) return;
  if (packet.kind == Packet::Kind::datagram) return receive_datagram(packet);
  if (const auto found = connections_.find(packet.socket_id); found != connections_.end()) {
    return std::shared_ptr{found->second}->receive_packet(packet);
  }
  if (packet.kind == Packet::Kind::syn) {
    auto* listener = static_cast<TcpSocket*>(find_bound_socket(true, packet));
    if (listener != nullptr && listener->is_listening()) return listener->receive_syn(packet);
  }
  if (packet.kind == Packet::Kind::reset) return;
  send_packet({.kind = Packet::Kind::reset, .from = packet.to, .to = packet.from, .socket_id = packet.socket_id ^ 1U});
}

void Kernel::receive_datagram(Packet& packet) {
  auto* socket = static_cast<DatagramFile*>(find_bound_socket(false, packet));
  if (socket == nullptr) return;
  if (std::cmp_greater_equal(socket->charged_size,
                             socket->get_option(SOL_SOCKET, SO_RCVBUF, DatagramFile::default_buffer_size))) {
    return network_.trace.record(network_.format_peer(index_, packet.to) + " drops a datagram: its buffer is full");
  }
  socket->charged_size += packet.bytes.size() + DatagramFile::datagram_overhead;
  socket->queue.push_back(std::move(packet));
  socket->notify_observer();
}

std::string Kernel::describe_sockets() const {
  constexpr std::size_t max_line_count = 20;
  std::string text;
  std::size_t count = 0;
  for (const std::shared_ptr<File>& file : files_) {
    const auto* socket = dynamic_cast<const SocketFile*>(file.get());
    if (socket == nullptr || ++count > max_line_count) continue;
    const auto* stream = dynamic_cast<const TcpSocket*>(socket);
    text += "\n    " +
            (stream != nullptr ? stream->describe() : std::format("receiving UDP on port {}", socket->local.port));
  }
  return count > max_line_count ? std::format("{}\n    and {} more sockets", text, count - max_line_count) : text;
}

Duration Kernel::wait_for_sockets(std::span<pollfd> sockets, Duration /*timeout*/) noexcept {
  for (pollfd& socket : sockets) {
    const File* file = find_file(socket.fd);
    socket.revents =
        static_cast<short>(file != nullptr ? file->get_poll_events() & (socket.events | POLLERR | POLLHUP) : POLLNVAL);
  }
  return 0ns;
}

Duration Kernel::read_clock(clockid_t clock) noexcept {
  const Duration now = network_.events.now();
  const Duration drift{
      options_.clock_drift == 0 ? 0 : std::llround(now.count() * static_cast<long double>(options_.clock_drift))};
  const Duration start =
      clock == CLOCK_REALTIME ? saturating_add(wall_clock_start, options_.clock_offset) : monotonic_offset_;
  return saturating_add(start, saturating_add(now, drift));
}

Duration Kernel::to_virtual_span(Duration span) const noexcept {
  if (options_.clock_drift == 0 || span == never) return span;
  return round_up(span.count() / (1 + static_cast<long double>(options_.clock_drift)));
}

SystemResult<IoDescriptor> Kernel::open_timer(clockid_t /*clock*/) noexcept {
  return IoDescriptor{*this, add_file(std::make_shared<File>())};
}

SystemResult<> Kernel::set_timer(int /*fd*/, std::optional<Duration> /*expiry*/) noexcept {
  return std::unexpected{ENOSYS};
}

SystemResult<IoDescriptor> Kernel::open_event() noexcept {
  return IoDescriptor{*this, add_file(std::make_shared<EventFile>())};
}

void Kernel::signal_event(int fd) noexcept {
  auto* event = find_file<EventFile>(fd);
  event->is_signalled = true;
  event->notify_observer();
}

}  // namespace tactus::detail::simulation
