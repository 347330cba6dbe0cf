#include "simulation/network_model.hpp"

#include <array>
#include <cstdlib>
#include <format>
#include <iostream>
#include <memory>
#include <stdexcept>

#include "text.hpp"

namespace tactus::detail::simulation {
namespace {

constexpr std::size_t max_segment_size = 16 * kibibyte;
constexpr std::size_t packet_header_size = 40;

LinkOptions validate_link(const LinkOptions& options) {
  for (const auto& [name, value] : {std::pair{"latency", options.latency}, {"jitter", options.jitter}}) {
    if (value >= 0ns && value <= 24h) continue;
    throw std::invalid_argument{std::format("LinkOptions::{} must be from 0 to 24 h, got {}", name, value)};
  }
  for (const auto& [name, value] :
       {std::pair{"loss", options.loss}, {"duplication", options.duplication}, {"reordering", options.reordering}}) {
    if (value >= 0 && value <= 1) continue;
    throw std::invalid_argument{std::format("LinkOptions::{} must be from 0 to 1, got {}", name, value)};
  }
  return options;
}

std::ostream* select_trace_output(const SimulationOptions& options) {
  const char* value = std::getenv("TACTUS_TRACE");  // NOLINT(concurrency-mt-unsafe): the library never sets one.
  return options.trace == nullptr && value != nullptr && trim_whitespace(value) == "1" ? &std::cerr : options.trace;
}

}  // namespace

NetworkModel::NetworkModel(const SimulationOptions& options)
    : random{options.seed}, trace{events, select_trace_output(options)}, default_link_{validate_link(options.link)} {}

std::size_t NetworkModel::add_interface(std::string name, Interface& interface) {
  indexes_by_name_.emplace(to_lowercase(name), hosts_.size());
  hosts_.push_back({std::move(name), &interface});
  return hosts_.size() - 1;
}

std::optional<std::size_t> NetworkModel::find_host(std::string_view name) const {
  const auto found = indexes_by_name_.find(to_lowercase(name));
  return found != indexes_by_name_.end() ? std::optional{found->second} : std::nullopt;
}

std::optional<std::size_t> NetworkModel::find_route(std::size_t host, Peer to) const noexcept {
  if (to.is_loopback() || to.ip == INADDR_ANY) return host;
  return to.ip - first_ip < hosts_.size() ? std::optional<std::size_t>{to.ip - first_ip} : std::nullopt;
}

std::string NetworkModel::format_peer(std::size_t host, Peer peer) const {
  const std::optional<std::size_t> index = find_route(host, peer);
  return std::format("{}:{}", index ? get_name(*index) : "unknown", peer.port);
}

NetworkModel::Link& NetworkModel::get_link(std::size_t from, std::size_t to) {
  const auto [entry, is_new] = links_.try_emplace(from << 32U | to);
  if (is_new) {
    const LinkOptions loopback{.latency = 10us, .jitter = 10us, .splits_writes = default_link_.splits_writes};
    entry->second.options = from == to ? loopback : default_link_;
  }
  return entry->second;
}

void NetworkModel::set_link(std::size_t from, std::size_t to, const LinkOptions& options) {
  get_link(from, to).options = validate_link(options);
}

void NetworkModel::send_packet(std::size_t host, Packet packet) {
  const std::optional<std::size_t> target = find_route(host, packet.to);
  if (!target) return record_packet(host, packet, " (no route)");
  Link& link = get_link(host, *target);
  const LinkOptions& options = link.options;
  const bool is_datagram = packet.kind == Packet::Kind::datagram;
  if (link.is_partitioned) return record_packet(host, packet, " (partitioned)");
  if (is_datagram && link.busy_until - events.now() > 1s) return record_packet(host, packet, " (queue full)");

  link.busy_until = std::max(link.busy_until, events.now());
  if (options.bandwidth > 0)
    link.busy_until += Duration{1s} * (packet.bytes.size() + packet_header_size) / options.bandwidth;
  if (random.draw_chance(options.loss)) return record_packet(host, packet, " (lost)");

  link.last_arrival =
      std::max(link.last_arrival, link.busy_until + options.latency + random.draw_up_to(options.jitter));
  const auto draw_late_arrival = [&] {
    return link.last_arrival + random.draw_up_to(1ms + 4 * (options.latency + options.jitter));
  };
  if (is_datagram && random.draw_chance(options.duplication))
    schedule_arrival(host, *target, draw_late_arrival(), packet);
  const bool is_reordered = is_datagram && random.draw_chance(options.reordering);
  const Duration arrival = is_reordered ? draw_late_arrival() : link.last_arrival;
  schedule_arrival(host, *target, arrival, std::move(packet));
}

void NetworkModel::schedule_arrival(std::size_t from, std::size_t to, Duration time, Packet packet) {
  events.schedule_at(time, [this, from = static_cast<std::uint32_t>(from), to = static_cast<std::uint32_t>(to),
                            packet = std::make_unique<Packet>(std::move(packet))] {
    const bool is_partitioned = get_link(from, to).is_partitioned;
    record_packet(from, *packet, is_partitioned ? " (partitioned)" : "");
    if (!is_partitioned) hosts_[to].interface->receive_packet(*packet);
  });
}

void NetworkModel::record_packet(std::size_t from, const Packet& packet, const char* outcome) {
  // OpenSSL's random numbers do not come from the seed, and a relay can forward them in any packet.
  has_carried_tls_ = has_carried_tls_ || packet.is_encrypted;
  const std::uint64_t content = has_carried_tls_ ? packet.bytes.size() : std::hash<std::string>{}(packet.bytes);
  const std::uint64_t route = from << 32U | std::uint64_t{packet.from.port} << 16U | packet.to.port;
  trace.record({route, packet.to.ip, std::to_underlying(packet.kind), content}, [&] {
    constexpr std::array kind_names{"udp", "syn", "syn-ack", "data", "fin", "ack", "probe", "reset"};
    constexpr std::size_t max_shown_size = 40;
    std::string line = std::format("{} > {} {}", format_peer(from, packet.from), format_peer(from, packet.to),
                                   kind_names.at(std::to_underlying(packet.kind)));
    if (packet.kind == Packet::Kind::ack) line += std::format(" {}", packet.acknowledged);
    if (!packet.bytes.empty()) line += std::format(" {} bytes", packet.bytes.size());
    if (!packet.bytes.empty() && !packet.is_encrypted)
      line += std::format(" {:?}", packet.bytes.substr(0, max_shown_size));
    return line + outcome;
  });
}

std::size_t NetworkModel::choose_segment_size(std::size_t host, Peer to, std::size_t available_size) {
  const std::size_t size = std::min(available_size, max_segment_size);
  const bool splits = get_link(host, find_route(host, to).value()).options.splits_writes;
  return splits && random.draw_below(3) == 0 ? 1 + random.draw_below(size) : size;
}

Duration NetworkModel::estimate_round_trip(std::size_t host, Peer to) {
  const std::size_t target = find_route(host, to).value();
  const auto estimate_delay = [this](const Link& link) {
    return std::max(link.busy_until - events.now(), 0ns) + link.options.latency + link.options.jitter;
  };
  return estimate_delay(get_link(host, target)) + estimate_delay(get_link(target, host));
}

}  // namespace tactus::detail::simulation
