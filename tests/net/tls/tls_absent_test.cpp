#include <system_error>

#include <tactus/net/tcp_client.hpp>
#include <tactus/net/tcp_server.hpp>

#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

using TlsAbsentTest = ReactorTest;
TEST_ON_BOTH_BACKENDS(TlsAbsentTest);

TEST_P(TlsAbsentTest, EnablingTlsThrowsInsteadOfUsingPlaintext) {
  EXPECT_FALSE(tls_available());
  const auto ignore = [](Connection) {};
  const ServerOptions server{.listen = "127.0.0.1:0", .tls = {.certificate_file = "a.crt", .key_file = "a.key"}};
  EXPECT_THROW((TcpServer{reactor, server, ignore}), std::system_error);
  const ClientOptions client{.connect = "127.0.0.1:1", .tls = TlsClientOptions{}};
  EXPECT_THROW((TcpClient{reactor, client, ignore}), std::system_error);
}

}  // namespace
}  // namespace tactus::test
