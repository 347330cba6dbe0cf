// Forwards each line that a client sends to one of several equivalent upstream servers, and returns the reply line.
// It reuses upstream connections, repeats a slow or failed request on the next upstream, bounds the requests in flight,
// and on SIGINT or SIGTERM finishes the requests that it has received.
//
//   gateway --listen 127.0.0.1:7100 --upstream 127.0.0.1:7000 --upstream 127.0.0.1:7001
//   echo hello | nc -N 127.0.0.1 7100

#include <format>
#include <stdexcept>
#include <string>
#include <vector>

#include <tactus/net/connection_pool.hpp>
#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/run_until_complete.hpp>
#include <tactus/reactor/signal_watcher.hpp>
#include <tactus/reactor/synchronization.hpp>
#include <tactus/reactor/task_context.hpp>
#include <tactus/reactor/when.hpp>
#include <tactus/timers/hedge.hpp>

#include "service.hpp"

namespace {

struct Settings {
  tactus::ServerOptions server{.listen = "127.0.0.1:7100", .idle_timeout = 10min};
  std::vector<std::string> upstreams;
  std::size_t max_concurrency = 64;
  tactus::HedgeOptions hedge;
  tactus::Duration deadline = 5s;
};

const tactus::Framing line_framing = tactus::Framing::lines();

class Gateway {
 public:
  explicit Gateway(const Settings& settings) : settings_{settings}, request_permits_{settings.max_concurrency} {
    for (const std::string& address : settings.upstreams) {
      pools_.emplace_back(tactus::ClientOptions{.connect = address},
                          settings.max_concurrency * settings.hedge.max_attempts);
    }
  }

  tactus::Task<> serve_client(tactus::Connection client) {
    while (const auto request = co_await client.read(line_framing)) {
      const auto reply = co_await tactus::with_timeout(settings_.deadline, forward_request(*request));
      co_await client.write(line_framing, reply.value_or("ERROR no reply within the deadline"));
      const bool is_draining = co_await tactus::is_stop_requested();
      if (is_draining && client.unread().empty()) break;
    }
  }

 private:
  tactus::Task<std::string> forward_request(tactus::Bytes request) {
    const tactus::Permit permit = co_await request_permits_.acquire();
    std::size_t index = next_index_++;
    try {
      co_return co_await tactus::hedge(settings_.hedge,
                                       [&] { return call_upstream(pools_[index++ % pools_.size()], request); });
    } catch (const std::runtime_error& error) {
      co_return std::format("ERROR {}", error.what());
    }
  }

  static tactus::Task<std::string> call_upstream(const tactus::ConnectionPool& pool, tactus::Bytes request) {
    auto upstream = co_await pool.acquire_connection();
    co_await upstream.write(line_framing, request);
    const auto reply = co_await upstream.read(line_framing);
    if (!reply) throw std::runtime_error{"the upstream closed without a reply"};
    upstream.recycle();
    co_return std::string{*reply};
  }

  const Settings& settings_;
  std::vector<tactus::ConnectionPool> pools_;
  tactus::Semaphore request_permits_;
  std::size_t next_index_ = 0;
};

tactus::Task<> run_gateway(const Settings& settings, tactus::Reactor& reactor) {
  Gateway gateway{settings};
  tactus::TcpServer server{reactor, settings.server,
                           [&](tactus::Connection client) { return gateway.serve_client(client); }};
  tactus::SignalWatcher signals{reactor, {SIGINT, SIGTERM}};
  examples::print_listening_line(server.address(), reactor);

  co_await signals.wait_for_signal();
  // A second signal ends the drain.
  co_await tactus::when_any(server.shutdown({.deadline = settings.deadline + 5s, .idle_timeout = 1s}),
                            signals.wait_for_signal());
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  examples::CommandLine command_line{"gateway", "Forwards each line to an upstream server, and returns the reply."};
  examples::add_listen_flag(command_line, settings.server.listen);
  command_line.add_list("--upstream", "HOST:PORT", settings.upstreams, "A server to forward to; repeat it for several");
  command_line.require_flag("--upstream");
  command_line.add_count("--concurrency", settings.max_concurrency, {1, 100'000}, "Maximum requests in flight");
  command_line.add_count("--attempts", settings.hedge.max_attempts, {1, 10}, "Maximum attempts for each request");
  command_line.add_duration("--hedge-delay", settings.hedge.delay, "Start another attempt after this long");
  command_line.add_duration("--deadline", settings.deadline, "How long a request may take, queueing included");

  return command_line.run(argc, argv, [&] {
    tactus::Reactor reactor;
    tactus::run_until_complete(reactor, run_gateway(settings, reactor));
  });
}
