#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include <tactus/net/connect.hpp>
#include <tactus/net/simulation.hpp>
#include <tactus/net/tcp_server.hpp>

namespace tactus::test {

using testing::HasSubstr;

inline const Framing lines = Framing::lines();

inline Task<> echo_input(Connection peer) {
  while (const auto bytes = co_await peer.read()) co_await peer.write(*bytes);
}

/// Echoes on port 7000.
inline Task<> run_echo_server(Reactor& reactor) {
  const TcpServer server{reactor, {.listen = ":7000"}, echo_input};
  co_await sleep(never);
}

/// Sends a line on a new connection, and returns the reply or the cause of the failure.
inline Task<std::string> exchange_line(ClientOptions options, std::string line = "ping") {
  try {
    const auto server = co_await connect(options);
    co_await server.write(lines, line);
    if (const auto reply = co_await server.read(lines)) co_return std::string{*reply};
    co_return to_string(co_await server.wait_for_close());
  } catch (const std::system_error& error) {
    co_return error.code().message();
  }
}

/// Runs `program` on a new host until it returns.
inline void run_on_host(Simulation& simulation, std::string_view name, Simulation::Program program,
                        const HostOptions& options = {}) {
  simulation.add_host(name, std::move(program), options);
  simulation.run_until_finished(name);
}

/// The message of the `SimulationError` that `action` throws.
inline std::string get_simulation_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const SimulationError& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// Random faults on `count` seeds, or on a tenth as many under a sanitizer.
inline SeedOptions make_seed_options(std::size_t count) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  count /= 10;
#endif
  return {.count = count, .random_faults = true, .has_failed = testing::Test::HasFailure};
}

}  // namespace tactus::test
