// Sends back whatever it receives. The library handles back-pressure, half-close, timeouts and TLS.
//
//   echo-server --listen 127.0.0.1:7000
//   echo hello | nc -N 127.0.0.1 7000

#include <tactus/net/tcp_server.hpp>

#include "service.hpp"

int main(int argc, char** argv) {
  examples::CommandLine command_line{"echo-server", "Sends back whatever it receives."};
  examples::TcpFlags flags{command_line, {.listen = "127.0.0.1:7000", .idle_timeout = 60s}};

  return command_line.run(argc, argv, [&] {
    const auto echo = [](tactus::Connection peer) { peer.on_data([peer](tactus::Bytes bytes) { peer.send(bytes); }); };
    tactus::Reactor reactor;
    tactus::TcpServer server{reactor, flags.make_server_options(), echo};
    examples::run_until_signalled(reactor, server);
  });
}
