// Two programs exchange random streams, directly or through a relay, while links and hosts fail. An oracle checks what
// each must have received and been told.

#include <array>
#include <optional>

#include <tactus/net/relay.hpp>
#include <tactus/reactor/when.hpp>

#include "net/simulation/sample_hosts.hpp"
#include "support/raw_peer.hpp"

namespace tactus::test {
namespace {

ConnectionOptions make_stream_options() { return {.read_timeout = 10min, .high_water = 8 * kibibyte}; }

Bytes get_stream() {
  static const std::string stream = make_random_bytes(256 * kibibyte);
  return stream;
}

/// What one program has done and seen. Its output is a prefix of `get_stream()`.
struct StreamRecord {
  bool is_connected = false;
  std::size_t accepted_size = 0;
  std::size_t received_size = 0;
  bool has_completed_output = false;
  bool has_seen_end = false;
  bool has_stopped_reading = false;
  std::optional<CloseEvent> close_event;
};

class StreamModel {
 public:
  StreamModel(Simulation& simulation, bool has_relay) : simulation_{simulation}, has_relay_{has_relay} {
    const HostOptions host{.socket_buffer_size = 1 + simulation.draw_random(32 * kibibyte) + 2 * kibibyte};
    simulation.add_host("server", [this](Reactor& reactor) { return run_server(reactor); }, host);
    if (has_relay) simulation.add_host("relay", run_relay, host);
    simulation.add_host("client", [this](Reactor&) { return run_client(); }, host);
  }

  void run_history() {
    const char* const first_hop = has_relay_ ? "relay" : "server";
    simulation_.run_for(simulation_.draw_random(300) * 1ms);
    const std::uint64_t fault = simulation_.draw_random(8);
    if (fault <= 1) simulation_.partition_hosts("client", first_hop);
    if (fault == 2) simulation_.partition_one_way(first_hop, "client");
    if (fault == 3) simulation_.stall_host(simulation_.draw_random(2) == 0 ? "client" : first_hop, 5s);
    if (fault == 4) simulation_.crash_host(first_hop);
    has_fatal_fault_ = fault == 1 || fault == 2 || fault == 4;
    has_server_crashed_ = fault == 4 && !has_relay_;
    simulation_.run_for(has_fatal_fault_ ? 90s : 3s);
    simulation_.heal_partition("client", first_hop);
    simulation_.run_for(1h);
    check_direction(records_[0], records_[1], false);
    check_direction(records_[1], records_[0], has_server_crashed_);
  }

 private:
  static Task<> run_relay(Reactor& reactor) {
    const TcpServer server{
        reactor, {.listen = ":7000", .connection = make_stream_options()}, [](Connection peer) {
          peer.pause_reading();
          peer.emplace_state<TcpClient>(
              peer.reactor(),
              ClientOptions{.connect = "server:7000", .connect_timeout = 5min, .connection = make_stream_options()},
              [peer](Connection upstream) { relay(peer, upstream); },
              [peer](const std::system_error&) { peer.abort(); });
        }};
    co_await sleep(never);
  }

  Task<> run_server(Reactor& reactor) {
    const TcpServer server{reactor, {.listen = ":7000", .connection = make_stream_options()}, [this](Connection peer) {
                             return run_endpoint(peer, records_[1]);
                           }};
    co_await sleep(never);
  }

  Task<> run_client() try {
    const auto server = co_await connect({.connect = has_relay_ ? "relay:7000" : "server:7000",
                                          .connect_timeout = 5min,
                                          .connection = make_stream_options()});
    co_await run_endpoint(server, records_[0]);
  } catch (const std::system_error&) {
    EXPECT_TRUE(has_fatal_fault_ || records_[1].has_stopped_reading) << "the connect failed without a cause";
  }

  Task<> run_endpoint(Connection peer, StreamRecord& record) {
    record.is_connected = true;
    peer.on_close([&record](const CloseEvent& event) { record.close_event = event; });
    co_await when_all(read_stream(peer, record), write_stream(peer, record));
    peer.close();
    co_await peer.wait_for_close();
  }

  Task<> read_stream(Connection peer, StreamRecord& record) {
    const auto check_input = [&record](Bytes bytes) {
      EXPECT_TRUE(bytes == get_stream().substr(record.received_size, bytes.size()));
      record.received_size += bytes.size();
    };
    if (simulation_.draw_random(2) == 0) {
      peer.on_data(check_input);
      peer.on_end([&record] { record.has_seen_end = true; });
      co_await peer.wait_for_close();
      co_return;
    }
    while (const auto bytes = co_await peer.read()) {
      check_input(*bytes);
      if (simulation_.draw_random(16) == 0) co_await sleep(200ms);
    }
    record.has_seen_end = peer.is_open() && !record.has_completed_output;
  }

  Task<> write_stream(Connection peer, StreamRecord& record) {
    for (std::uint64_t count = simulation_.draw_random(8); count > 0; --count) {
      const Bytes bytes = get_stream().substr(
          record.accepted_size, 1 + simulation_.draw_random(simulation_.draw_random(4) == 0 ? 30'000 : 100));
      if (!peer.send(bytes)) co_return;
      record.accepted_size += bytes.size();
      co_await sleep(simulation_.draw_random(80) * 1ms);
    }
    const std::uint64_t ending = simulation_.draw_random(8);
    record.has_completed_output = ending != 0;
    record.has_stopped_reading = ending <= 1;
    ending == 0 ? peer.abort() : ending == 1 ? peer.close() : peer.shutdown();
  }

  void check_direction(const StreamRecord& sender, const StreamRecord& receiver, bool has_sender_crashed) const {
    EXPECT_LE(receiver.received_size, sender.accepted_size);
    const bool is_delivered = receiver.received_size == sender.accepted_size;
    if (sender.is_connected && !has_sender_crashed) {
      EXPECT_TRUE(sender.close_event) << "the connection never ended";
    }
    if (receiver.has_seen_end ||
        (receiver.close_event && receiver.close_event->clean() && !receiver.has_stopped_reading)) {
      EXPECT_TRUE(is_delivered && sender.has_completed_output) << "a cut stream looks complete";
    }
    if (!has_relay_ && !has_server_crashed_ && !receiver.has_stopped_reading && sender.close_event &&
        receiver.is_connected) {
      EXPECT_GE(sender.close_event->unsent, sender.accepted_size - receiver.received_size)
          << "a loss is not reported: " << to_string(*sender.close_event);
    }
    if (!has_fatal_fault_ && !sender.has_stopped_reading && !receiver.has_stopped_reading) {
      EXPECT_TRUE(is_delivered && sender.close_event && sender.close_event->clean()) << "it failed without a cause";
    }
  }

  Simulation& simulation_;
  bool has_relay_;
  bool has_fatal_fault_ = false;
  bool has_server_crashed_ = false;
  std::array<StreamRecord, 2> records_;  // The client's, and the server's.
};

TEST(StreamSeedsTest, AConnectionKeepsItsPromises) {
  run_seeds(make_seed_options(2000),
            [](Simulation& simulation) { simulation.emplace_state<StreamModel>(simulation, false).run_history(); });
}

TEST(StreamSeedsTest, ARelayKeepsThemToo) {
  run_seeds(make_seed_options(2000),
            [](Simulation& simulation) { simulation.emplace_state<StreamModel>(simulation, true).run_history(); });
}

}  // namespace
}  // namespace tactus::test
