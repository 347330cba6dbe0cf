#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tactus/net/simulation.hpp>

#include "simulation/event_queue.hpp"
#include "simulation/packet.hpp"
#include "simulation/trace.hpp"

namespace tactus::detail::simulation {

/// A host's end of its links.
class Interface {
 public:
  virtual void receive_packet(Packet& packet) = 0;

 protected:
  ~Interface() = default;
};

/// Names, addresses, and the links that carry packets between hosts. A host is identified by its index.
class NetworkModel {
 public:
  /// Throws `std::invalid_argument` for an option out of range, as does `set_link`.
  explicit NetworkModel(const SimulationOptions& options);

  std::size_t add_interface(std::string name, Interface& interface);

  [[nodiscard]] static std::uint32_t get_ip(std::size_t host) noexcept { return first_ip + host; }
  [[nodiscard]] const std::string& get_name(std::size_t host) const noexcept { return hosts_[host].name; }
  [[nodiscard]] std::optional<std::size_t> find_host(std::string_view name) const;

  /// The host that a packet from `host` to `to` reaches.
  [[nodiscard]] std::optional<std::size_t> find_route(std::size_t host, Peer to) const noexcept;

  /// Such as `server:7000`, for a peer as `host` sees it.
  [[nodiscard]] std::string format_peer(std::size_t host, Peer peer) const;

  void set_link(std::size_t from, std::size_t to, const LinkOptions& options);
  void set_partitioned(std::size_t from, std::size_t to, bool is_partitioned) {
    get_link(from, to).is_partitioned = is_partitioned;
  }

  void send_packet(std::size_t host, Packet packet);

  /// How many of `available_size` bytes the next TCP packet carries.
  std::size_t choose_segment_size(std::size_t host, Peer to, std::size_t available_size);

  /// The longest time for a packet that is sent now, and its reply.
  Duration estimate_round_trip(std::size_t host, Peer to);

  /// Even, and different at each call.
  std::uint64_t generate_socket_id() noexcept { return last_socket_id_ += 2; }

  EventQueue events;
  SeededRandom random;
  Trace trace;

 private:
  static constexpr std::uint32_t first_ip = 0x0A000001;  // 10.0.0.1

  struct Link {
    LinkOptions options;
    Duration busy_until{};
    Duration last_arrival{};
    bool is_partitioned = false;
  };

  struct HostEntry {
    std::string name;
    Interface* interface;
  };

  Link& get_link(std::size_t from, std::size_t to);
  void schedule_arrival(std::size_t from, std::size_t to, Duration time, Packet packet);
  void record_packet(std::size_t from, const Packet& packet, const char* outcome);

  LinkOptions default_link_;
  bool has_carried_tls_ = false;
  std::vector<HostEntry> hosts_;
  std::unordered_map<std::string, std::size_t> indexes_by_name_;
  std::unordered_map<std::uint64_t, Link> links_;
  std::uint64_t last_socket_id_ = 0;
};

}  // namespace tactus::detail::simulation
