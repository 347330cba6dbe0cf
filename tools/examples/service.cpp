#include "service.hpp"

#include <atomic>
#include <cstdio>
#include <format>
#include <memory>
#include <print>
#include <stdexcept>
#include <utility>

#include <tactus/reactor/signal_watcher.hpp>

namespace examples {
namespace {

/// Any client can fail handshakes at will, so all but one failure in each second are left out of the log.
tactus::HandshakeFailureHandler make_handshake_logger(std::string program) {
  // With a pool, the handler runs on several threads.
  auto next_log_time = std::make_shared<std::atomic<tactus::TimePoint>>();
  return [program = std::move(program), next_log_time](const tactus::Address& peer, const tactus::CloseEvent& event) {
    const tactus::TimePoint now = std::chrono::steady_clock::now();
    tactus::TimePoint allowed_time = next_log_time->load();
    if (now < allowed_time || !next_log_time->compare_exchange_strong(allowed_time, now + 1s)) return;
    log_line(std::format("{}: TLS handshake with {} failed: {}", program, peer.to_string(), to_string(event)));
  };
}

}  // namespace

void add_listen_flag(CommandLine& command_line, std::string& listen) {
  const auto parse_address = [&listen](const std::string& text) {
    try {
      if (!text.starts_with("fd:")) static_cast<void>(tactus::Address::parse(text));
    } catch (const std::invalid_argument& cause) {
      throw std::invalid_argument{std::format("{} (the default is {})", cause.what(), listen)};
    }
    listen = text;
  };
  command_line.add_option("--listen", "HOST:PORT",
                          std::format("The address to listen on; port 0 picks a free port ({})", listen),
                          parse_address);
}

void add_threads_flag(CommandLine& command_line, std::size_t& thread_count) {
  command_line.add_count("--threads", thread_count, {1, 1024}, "The number of reactor threads");
}

void print_listening_line(const tactus::Address& address, const tactus::Reactor& reactor) {
  std::println("listening on {} ({})", address.to_string(), tactus::to_string(reactor.backend()));
  std::fflush(stdout);
}

TcpFlags::TcpFlags(CommandLine& command_line, tactus::ServerOptions defaults) : options_{std::move(defaults)} {
  add_listen_flag(command_line, options_.listen);
  add_threads_flag(command_line, thread_count_);
  command_line.add_duration("--idle-timeout", options_.idle_timeout, "Close a connection that is idle for this long");
  command_line.add_size("--memory-limit", options_.memory_limit, 64 * tactus::kibibyte,
                        "The most memory that all connections together may buffer");
  command_line.add_file("--cert", tls_.certificate_file, "Serve TLS with this PEM chain; SIGHUP reads it again");
  command_line.add_file("--key", tls_.key_file, "The certificate's private key, as PEM");
  command_line.add_duration("--handshake-timeout", tls_.handshake_timeout, "How long a TLS handshake may take");
  command_line.require_with("--cert", "--key");
  command_line.require_with("--key", "--cert");
  options_.on_handshake_failure = make_handshake_logger(command_line.get_program_name());
}

const tactus::ServerOptions& TcpFlags::make_server_options() {
  if (!tls_.certificate_file.empty()) options_.tls = tls_;
  if (thread_count_ > 1 && !pool_) options_.pool = &pool_.emplace(thread_count_);
  return options_;
}

void run_until_signalled(tactus::Reactor& reactor, tactus::TcpServer& server, const tactus::ShutdownOptions& shutdown) {
  bool draining = false;
  const auto drain = [&](int /*signal*/) {
    if (std::exchange(draining, true)) return reactor.stop();
    server.shutdown(shutdown, [&reactor] { reactor.stop(); });
  };
  const tactus::SignalWatcher on_stop{reactor, {SIGINT, SIGTERM}, drain};
  // If the reload throws, the reactor logs the error and the server keeps the old certificates.
  const tactus::SignalWatcher on_reload{reactor, {SIGHUP}, [&server](int /*signal*/) { server.reload_tls(); }};
  print_listening_line(server.address(), reactor);
  reactor.run();
}

}  // namespace examples
