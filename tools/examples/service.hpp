// What the example servers share: their flags, their start-up message and their signal handling.

#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/reactor_pool.hpp>

#include "command_line.hpp"

namespace examples {

void add_listen_flag(CommandLine& command_line, std::string& listen);
void add_threads_flag(CommandLine& command_line, std::size_t& thread_count);

/// Prints and flushes `listening on HOST:PORT (BACKEND)`. Install signal watchers first, because a supervisor may send
/// a signal as soon as it reads the line.
void print_listening_line(const tactus::Address& address, const tactus::Reactor& reactor);

/// `--listen`, `--threads`, `--idle-timeout`, `--memory-limit`, `--cert`, `--key` and `--handshake-timeout`.
/// It also logs failed TLS handshakes, at most once a second.
class TcpFlags {
 public:
  TcpFlags(CommandLine& command_line, tactus::ServerOptions defaults);

  [[nodiscard]] std::size_t get_thread_count() const noexcept { return thread_count_; }

  /// Applies the parsed flags. For more than one thread it starts a pool, which lives as long as this object.
  [[nodiscard]] const tactus::ServerOptions& make_server_options();

 private:
  tactus::ServerOptions options_;
  tactus::TlsServerOptions tls_;
  std::size_t thread_count_ = 1;
  std::optional<tactus::ReactorPool> pool_;
};

/// Prints the listening line and runs `reactor`. SIGHUP reloads the certificates. After SIGINT or SIGTERM it returns
/// when the server has shut down, or immediately on a second signal.
void run_until_signalled(tactus::Reactor& reactor, tactus::TcpServer& server,
                         const tactus::ShutdownOptions& shutdown = {.idle_timeout = std::chrono::seconds{1}});

}  // namespace examples
