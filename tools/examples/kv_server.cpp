// A cache that speaks the Redis protocol, in which each key's time to live is one `Timer`.
//
//   kv-server --listen 127.0.0.1:6379
//   redis-cli set greeting hello px 1500
//
// It has PING, ECHO, QUIT, SET, GET, DEL, EXPIRE, PEXPIRE, TTL, PTTL, PERSIST, DBSIZE, SUBSCRIBE, UNSUBSCRIBE and
// PUBLISH, and answers them as redis-server 7.0 does. It differs in its limits (kv/request_parser.hpp), and in
// rejecting a request with other bytes where a CRLF belongs. It has no persistence and no authentication.
//
// --memory-limit bounds partial requests, pending replies and subscriptions. It does not bound the stored keys.

#include <format>
#include <stdexcept>

#include <tactus/net/tcp_server.hpp>

#include "kv/pipeline.hpp"
#include "service.hpp"

namespace {

constexpr tactus::ConnectionOptions connection_limits{.max_output = kv::max_backlog + kv::max_request_size,
                                                      .max_input = kv::max_request_size};

}  // namespace

int main(int argc, char** argv) {
  examples::CommandLine command_line{"kv-server", "A cache that speaks the Redis protocol. It runs on one reactor."};
  examples::TcpFlags flags{command_line, {.listen = "127.0.0.1:6379", .connection = connection_limits}};

  return command_line.run(argc, argv, [&] {
    if (flags.get_thread_count() > 1) {
      throw std::invalid_argument{
          std::format("--threads {}: kv-server runs on one reactor (write --threads 1)", flags.get_thread_count())};
    }
    tactus::Reactor reactor;
    kv::Keyspace keys{reactor};
    kv::Channels channels;
    kv::Pipeline pipeline;

    const auto serve_client = [&](tactus::Connection peer) {
      auto& client = peer.emplace_state<kv::Client>(peer, keys, channels);
      peer.on_data([&client, &pipeline, parser = kv::RequestParser{}](tactus::Bytes input) mutable {
        return pipeline.process_input(client, parser, input);
      });
      // Every reply is sent by the data handler. Without this, a key's expiry timer would count as a pending reply and
      // keep a half-closed client open.
      peer.on_end([peer] { peer.close(); });
    };
    tactus::TcpServer server{reactor, flags.make_server_options(), serve_client};
    examples::run_until_signalled(reactor, server);
  });
}
