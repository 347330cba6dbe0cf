// Forwards each connection to an upstream server, and propagates back-pressure, half-closes and resets in both
// directions. With --cert and --key it terminates TLS, and uses plain TCP to the upstream.
//
//   tcp-proxy --listen 127.0.0.1:8080 --upstream localhost:8000
//   curl http://127.0.0.1:8080/

#include <format>
#include <stdexcept>

#include <tactus/net/relay.hpp>
#include <tactus/net/tcp_client.hpp>
#include <tactus/net/tcp_server.hpp>

#include "service.hpp"

namespace {

void forward_connection(tactus::Connection peer, const tactus::ClientOptions& upstream) {
  // The peer's input, including its FIN, waits until the relay starts.
  peer.pause_reading();
  peer.emplace_state<tactus::TcpClient>(
      peer.reactor(), upstream, [peer](tactus::Connection server) { tactus::relay(peer, server); },
      [peer](const std::system_error& error) {
        examples::log_line(std::format("tcp-proxy: {}", error.what()));
        peer.abort();
      });
}

/// Rejects an invalid address at start-up. The client is destroyed before the iteration in which it would connect.
void validate_upstream(tactus::Reactor& reactor, const tactus::ClientOptions& upstream) {
  try {
    const tactus::TcpClient unused{reactor, upstream, [](tactus::Connection /*server*/) {}};
  } catch (const std::invalid_argument& cause) {
    throw std::invalid_argument{std::format("--upstream: {} (write it like localhost:8000)", cause.what())};
  }
}

}  // namespace

int main(int argc, char** argv) {
  examples::CommandLine command_line{"tcp-proxy", "Forwards each connection to an upstream server."};
  examples::TcpFlags flags{command_line, {.listen = "127.0.0.1:8080", .idle_timeout = 10min}};
  tactus::ClientOptions upstream;
  command_line.add_option("--upstream", "HOST:PORT", "The server to connect to, by address or name",
                          [&](const std::string& text) { upstream.connect = text; });
  command_line.require_flag("--upstream");
  command_line.add_duration("--connect-timeout", upstream.connect_timeout,
                            "The timeout for connecting to the upstream");
  // An idle connection may be waiting for the upstream's reply, so the drain has no idle timeout.
  tactus::ShutdownOptions drain{.deadline = 5s};
  command_line.add_duration("--drain-timeout", drain.deadline,
                            "How long connections may stay open after a stop signal");

  return command_line.run(argc, argv, [&] {
    tactus::Reactor reactor;
    validate_upstream(reactor, upstream);
    tactus::TcpServer server{reactor, flags.make_server_options(),
                             [&](tactus::Connection peer) { forward_connection(peer, upstream); }};
    examples::run_until_signalled(reactor, server, drain);
  });
}
