// Sends each line of its input as a request, and prints the line that comes back. A request that fails or misses its
// deadline is retried on a new connection, with exponential back-off, so requests should be idempotent.
//
//   echo hello | retry-client --connect 127.0.0.1:7000 --deadline 500ms

#include <format>
#include <iostream>
#include <stdexcept>
#include <string>

#include <tactus/net/connection_pool.hpp>
#include <tactus/net/retry.hpp>
#include <tactus/reactor/run_until_complete.hpp>

#include "command_line.hpp"

namespace {

const tactus::Framing line_framing = tactus::Framing::lines();

tactus::Task<std::string> send_request(const tactus::ConnectionPool& pool, tactus::Bytes request) {
  auto server = co_await pool.acquire_connection();
  co_await server.write(line_framing, request);
  const auto reply = co_await server.read(line_framing);
  if (!reply) throw std::runtime_error{"the connection closed without a reply"};
  server.recycle();  // Otherwise it closes, so that a late reply is not mistaken for the next one.
  co_return std::string{*reply};
}

void log_retry(const std::exception& error, tactus::Duration delay) {
  examples::log_line(std::format("retry-client: {}; trying again in {}ms", error.what(), delay / 1ms));
}

}  // namespace

int main(int argc, char** argv) {
  tactus::ClientOptions client{.connect = "127.0.0.1:7000"};
  tactus::RetryOptions retries{.attempt_timeout = 5s, .on_retry = log_retry};
  std::string ca_file;
  examples::CommandLine command_line{"retry-client", "Sends each line of its input, and prints each reply."};
  command_line.add_option("--connect", "HOST:PORT", "The server (127.0.0.1:7000)",
                          [&](const std::string& address) { client.connect = address; });
  command_line.add_duration("--deadline", retries.attempt_timeout, "How long an attempt may take, connecting included");
  command_line.add_count("--attempts", retries.max_attempts, {1, 1000}, "Maximum attempts for each request");
  command_line.add_duration("--backoff", retries.backoff.first, "The maximum first delay, which then doubles");
  command_line.add_file("--ca", ca_file, "Use TLS, and trust the CAs in this PEM file");

  return command_line.run(argc, argv, [&] {
    if (!ca_file.empty()) client.tls = {.ca_file = ca_file};
    tactus::Reactor reactor;
    const tactus::ConnectionPool pool{client, 1};
    for (std::string request; std::getline(std::cin, request);) {
      const auto send_once = [&] { return send_request(pool, request); };
      std::cout << tactus::run_until_complete(reactor, tactus::retry(retries, send_once)) << '\n' << std::flush;
    }
  });
}
