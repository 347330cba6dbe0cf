#include <tactus/net/tcp_server.hpp>
#include <tactus/net/udp_sessions.hpp>

#include "harness/loopback.hpp"
#include "scaling/benchmark_fixture.hpp"

namespace bench {
namespace {

using tactus::Bytes;
using tactus::Connection;
using tactus::Framing;

/// A server on the fixture's reactor, and blocking client sockets, whose calls are not timed.
struct Network {
  Network(BenchmarkFixture& fixture, std::size_t count)
      : server{fixture.reactor, {.listen = "127.0.0.1:0"}, [this](Connection peer) { peers.push_back(peer); }} {
    while (clients.size() < count) {
      clients.push_back(connect_to(server.port()));
      fixture.run_until([&] { return peers.size() == clients.size(); });
    }
  }

  std::vector<Connection> peers;
  std::vector<tactus::Descriptor> clients;
  tactus::TcpServer server;
};

void count_frame(BenchmarkFixture& fixture, std::size_t size) {
  fixture.expiries.record_expiry(size == fixture.size ? fixture.expiries.count : 0);
}

tactus::Task<> read_frames(BenchmarkFixture& fixture, Connection peer, Framing framing) {
  while (const auto frame = co_await peer.read(framing)) count_frame(fixture, frame->size());
}

enum class Reader { callback, task };

/// The size is that of a frame, and an operation is a kibibyte received. Each iteration receives 16 KiB.
Scenario make_framing_scenario(const Framing& framing, const std::function<std::string(std::size_t)>& encode,
                               Reader reader = Reader::callback) {
  return [=](BenchmarkFixture& fixture, const Measure& measure) {
    constexpr std::size_t chunk_size = 16 * tactus::kibibyte;
    const std::size_t frames = std::max<std::size_t>(2 * tactus::mebibyte / fixture.size, 1);
    std::string stream;
    for (std::size_t i = 0; i < frames; ++i) stream += encode(fixture.size);
    const Network network{fixture, 1};
    const Connection peer = network.peers.front();
    tactus::TaskHandle task;
    if (reader == Reader::task) {
      task = tactus::spawn(fixture.reactor, read_frames(fixture, peer, framing));
    } else {
      peer.on_frame(framing, [&fixture](Bytes frame) { count_frame(fixture, frame.size()); });
    }
    measure([&] {
      for (std::size_t sent = 0; sent < stream.size(); sent += chunk_size) {
        const Bytes bytes = Bytes{stream}.substr(sent, chunk_size);
        const std::uint64_t expected = peer.bytes_received() + bytes.size();
        send_all(network.clients.front(), bytes);
        fixture.run_until([&] { return peer.bytes_received() == expected; });
      }
      fixture.run_until([&] { return fixture.expiries.count >= frames; });
      fixture.expiries.verify_and_reset(frames);
      return stream.size() / tactus::kibibyte;
    });
  };
}

std::string encode_line(std::size_t size) { return std::string(size, 'x') + '\n'; }

std::string encode_length_prefixed(std::size_t size) {
  const std::uint32_t prefix = htonl(size);
  return std::string(reinterpret_cast<const char*>(&prefix), sizeof prefix) + std::string(size, 'x');
}

/// One payload of 4 KiB, sent to every connection in one iteration.
void run_shared_payload(BenchmarkFixture& fixture, const Measure& measure) {
  const Network network{fixture, fixture.size};
  const tactus::Payload payload{std::string(4096, 'x')};
  measure([&] {
    fixture.run_iteration([&] {
      for (const Connection peer : network.peers) peer.send(payload);
    });
    for (const Connection peer : network.peers) fixture.run_until([&] { return peer.queued() == 0; });
    for (const tactus::Descriptor& client : network.clients) {
      require(receive_some(client) == payload.bytes(), "a client got the wrong bytes");
    }
    return fixture.size;
  });
}

/// The size is that of a datagram. They are echoed in bursts that fit the default socket buffers.
void run_udp_echo(BenchmarkFixture& fixture, const Measure& measure) {
  constexpr std::size_t burst = 32;
  constexpr std::size_t bursts = 32;
  tactus::UdpSocket socket{fixture.reactor, {.listen = "127.0.0.1:0"}, [&socket](const tactus::Datagram& datagram) {
                             socket.send(datagram.peer, datagram.bytes);
                           }};
  const tactus::Descriptor client = connect_to(socket.port(), SOCK_DGRAM);
  const std::string datagram(fixture.size, 'x');
  measure([&] {
    for (std::size_t round = 0; round < bursts; ++round) {
      const std::uint64_t expected = socket.stats().sent + burst;
      for (std::size_t i = 0; i < burst; ++i) send_all(client, datagram);
      fixture.run_until([&] { return socket.stats().sent == expected; });
      for (std::size_t i = 0; i < burst; ++i)
        require(receive_some(client) == datagram, "an echoed datagram differs from the request");
    }
    return burst * bursts;
  });
}

/// An operation finds the session of a random peer and restarts its timeout. Nothing is sent.
void run_udp_sessions(BenchmarkFixture& fixture, const Measure& measure) {
  const auto peer = [](std::uint32_t number) {
    sockaddr_in address = make_loopback_address(1);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK + number);
    return tactus::UdpPeer{{reinterpret_cast<const sockaddr*>(&address), sizeof address}};
  };
  measure([&] {
    tactus::UdpSessions<int> sessions{fixture.reactor, {.max_sessions = fixture.size}};
    for (std::uint32_t number = 0; number < fixture.size; ++number) sessions.touch(peer(number));
    std::vector<std::uint32_t> numbers(16384);
    fixture.random.fill(numbers, fixture.size);
    fixture.run_operations(numbers.size(), [&](std::size_t i) {
      require(sessions.touch(peer(numbers[i])) != nullptr, "a session is missing");
    });
    return numbers.size();
  });
}

}  // namespace

Scenarios get_network_scenarios() {
  constexpr std::size_t max_frame = 64 * tactus::mebibyte;
  return {{"lines", make_framing_scenario(Framing::lines(max_frame), encode_line)},
          {"lines-task", make_framing_scenario(Framing::lines(max_frame), encode_line, Reader::task)},
          {"length-prefix", make_framing_scenario(Framing::length_prefixed(4, max_frame), encode_length_prefixed)},
          {"shared-payload", run_shared_payload},
          {"udp-echo", run_udp_echo},
          {"udp-sessions", run_udp_sessions}};
}

}  // namespace bench
