#include <deque>
#include <vector>

#include <tactus/net/tcp_client.hpp>
#include <tactus/net/tcp_server.hpp>

#include "traffic/certificate.hpp"
#include "traffic/echo_verifier.hpp"
#include "traffic/traffic.hpp"

namespace tactus::stress {
namespace {

constexpr std::size_t request_size = 64;

/// Connects, sends one request, and reconnects when the server has echoed it and closed. It keeps one `TcpClient`,
/// because creating a TLS context for each connection would delay the timers by the tool's own work.
class StormClient {
 public:
  StormClient(Reactor& reactor, const ClientOptions& options, Traffic& traffic, RandomGenerator random)
      : traffic_{traffic},
        counters_{traffic.get_counters()},
        random_{random},
        verifier_{0, counters_},
        client_{reactor, options, [this](Connection connection) { on_connected(connection); },
                [this](const std::system_error& error) { on_failure(error); }} {}
  StormClient(const StormClient&) = delete;
  StormClient& operator=(const StormClient&) = delete;
  ~StormClient() { client_.connection().abort(); }

 private:
  void on_connected(Connection connection) {
    ++counters_.opened;
    ++counters_.messages;
    verifier_ = EchoVerifier{random_.generate_word(), counters_};
    connection.on_data([this](Bytes bytes) { verifier_.verify_echo(bytes); });
    connection.on_close([this](const CloseEvent& event) {
      if (!event.clean() || verifier_.count_outstanding() > 0) ++counters_.dropped;
      finish_if_draining();
    });
    connection.send(verifier_.generate_bytes(request_size));
  }

  void on_failure(const std::system_error& error) {
    traffic_.record_connect_error(error);
    finish_if_draining();
  }

  /// A drain lets the current attempt complete, because cancelling it would fail a handshake on the server.
  void finish_if_draining() {
    if (!traffic_.is_draining()) return;
    client_ = {};
    traffic_.record_client_finished();
  }

  Traffic& traffic_;
  TrafficCounters& counters_;
  RandomGenerator random_;
  EchoVerifier verifier_;
  TcpClient client_;
};

class HandshakeStorm final : public Traffic {
 public:
  HandshakeStorm(Reactor& reactor, const Settings& settings, std::uint64_t thread_index, std::size_t client_count)
      : Traffic{client_count} {
    const std::string path = certificate_.get_path();
    const ServerOptions server_options{
        .listen = "127.0.0.1:0",
        .connection = options_without_timeouts,
        .tls = TlsServerOptions{.certificate_file = path, .key_file = path, .handshake_timeout = never},
        .on_handshake_failure = [this](const Address&, const CloseEvent&) { ++get_counters().failed_handshakes; }};
    ClientOptions client_options{.connect_timeout = never,
                                 .connection = options_without_timeouts,
                                 .reconnect = BackoffOptions{.first = 1ms, .longest = 1ms},
                                 .tls = TlsClientOptions{.ca_file = path, .handshake_timeout = never}};
    for (std::uint64_t i = 0; i < client_count; ++i) {
      if (i % connections_per_server == 0) {
        servers_.emplace_back(reactor, server_options, [this](Connection connection) { serve_request(connection); });
        client_options.connect = servers_.back().address().to_string();
      }
      clients_.emplace_back(reactor, client_options, *this, RandomGenerator{settings.seed, thread_index, i});
    }
  }

 private:
  void serve_request(Connection connection) {
    connection.on_data([connection](Bytes bytes) -> std::size_t {
      if (bytes.size() < request_size) return 0;
      connection.send(bytes);
      connection.close();
      return bytes.size();
    });
    connection.on_close([this](const CloseEvent& event) {
      if (!event.clean()) ++get_counters().dropped;
    });
  }

  // Each client finishes at the end of its current attempt.
  void drain_clients() override {}

  void destroy_clients() noexcept override { clients_.clear(); }

  TemporaryCertificate certificate_;
  std::vector<TcpServer> servers_;
  std::deque<StormClient> clients_;
};

}  // namespace

std::unique_ptr<Traffic> make_handshake_storm(Reactor& reactor, const Settings& settings, std::uint64_t thread_index) {
  return std::make_unique<HandshakeStorm>(reactor, settings, thread_index,
                                          settings.get_thread_share(settings.connections, thread_index));
}

}  // namespace tactus::stress
