#pragma once

#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <tactus/net/tcp_client.hpp>

#include "raw_port.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {

/// Records the results of the clients that it creates.
class ClientFixture : public ManualClockTest {
 protected:
  TcpClient connect(const ClientOptions& options) {
    return {reactor, options, [this](Connection connection) { connections.push_back(connection); },
            [this](const std::system_error& error) { failures.push_back(error); }};
  }

  [[nodiscard]] std::size_t count_results() const { return connections.size() + failures.size(); }

  /// Polls until there are `count` results, and returns whether no more followed.
  [[nodiscard]] bool wait_for_results(std::size_t count) {
    if (!poll_until([&] { return count_results() >= count; })) return false;
    poll_until_idle();
    return count_results() == count;
  }

  /// Returns the message of the latest failure, without the text of its error code.
  [[nodiscard]] std::string get_last_failure() const {
    if (failures.empty()) return "no failure";
    const std::string text = failures.back().what();
    return text.substr(0, text.rfind(": " + failures.back().code().message()));
  }

  /// Throws if no client connects.
  RawPeer accept(RawPort& port) {
    std::optional<RawPeer> peer;
    static_cast<void>(poll_until([&] { return (peer = port.accept()).has_value(); }));
    return std::move(peer).value();
  }

  static Resolver make_fixed_resolver(const std::vector<Address>& addresses) {
    return [addresses](Lookup lookup) { lookup.answer(addresses); };
  }

  std::vector<Connection> connections;
  std::vector<std::system_error> failures;
};

}  // namespace tactus::test
