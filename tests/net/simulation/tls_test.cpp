#include <tactus/net/tcp_listener.hpp>

#include "net/simulation/sample_hosts.hpp"
#include "net/tls/certificates.hpp"

namespace tactus::test {
namespace {

class SimulatedTlsTest : public testing::Test {
 protected:
  const CertificateAuthority authority;
  const TlsIdentity identity = authority.issue_certificate({.name = "server"});
  const ServerOptions server_options{
      .listen = ":443", .tls = {.certificate_file = identity.certificate_file, .key_file = identity.key_file}};
  const ClientOptions client_options{
      .connect = "server:443", .connect_timeout = 1h, .tls = {.handshake_timeout = 1h, .insecure_skip_verify = true}};
};

TEST_F(SimulatedTlsTest, AnExchangeRepeatsExactlyThoughItsSignaturesAreRandom) {
  run_seeds({.count = 30, .repeat_interval = 1, .has_failed = HasFailure}, [&](Simulation& simulation) {
    simulation.add_host("server", [&](Reactor& reactor) -> Task<> {
      const TcpServer server{reactor, server_options, echo_input};
      co_await sleep(never);
    });
    run_on_host(simulation, "client",
                [&](Reactor&) -> Task<> { EXPECT_EQ(co_await exchange_line(client_options), "ping"); });
  });
}

TEST_F(SimulatedTlsTest, AListenerHandsOutAHandshakeThatWasInProgressAtItsShutdown) {
  Simulation simulation{{.link = {.latency = 100ms}}};
  simulation.add_host("server", [&](Reactor& reactor) -> Task<> {
    TcpListener listener{reactor, server_options};
    TimerGroup timers{reactor};
    const Timer stop = timers.after(350ms, [&] { listener.shutdown(); });
    while (const auto peer = co_await listener.accept()) co_await echo_input(*peer);
  });
  run_on_host(simulation, "client",
              [&](Reactor&) -> Task<> { EXPECT_EQ(co_await exchange_line(client_options), "ping"); });
  simulation.run_until_finished("server", 1s);
}

}  // namespace
}  // namespace tactus::test
