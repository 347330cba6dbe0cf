// Listening on each kind of address, and each way in which that fails.

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "net/server_fixture.hpp"
#include "support/process_state.hpp"
#include "support/sandbox.hpp"

namespace tactus::test {
namespace {

Descriptor bind_socket(const Address& address) {
  Descriptor socket{::socket(address.family(), SOCK_STREAM, 0)};
  return ::bind(socket.get(), address.data(), address.size()) == 0 ? std::move(socket) : Descriptor{};
}

Address get_local_address(int fd) {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;
  ::getsockname(fd, reinterpret_cast<sockaddr*>(&storage), &length);
  return {reinterpret_cast<sockaddr*>(&storage), length};
}

bool has_ipv6() { return static_cast<bool>(bind_socket(Address::parse("[::1]:0"))); }

class ListenTest : public ServerFixture {
 protected:
  ListenTest() { EXPECT_NE(::mkdtemp(directory_.data()), nullptr); }
  ~ListenTest() override { std::filesystem::remove_all(directory_); }

  [[nodiscard]] std::string get_socket_path() const { return directory_ + "/socket"; }

  void expect_echo_at(const std::string& address) {
    start({.listen = address}, echo);
    client.send("ping");
    EXPECT_TRUE(client_receives("ping"));
    EXPECT_EQ(peer.local_address(), server->address());
    EXPECT_EQ(peer.peer_address(), get_local_address(client.fd()));
  }

  template <class Error = std::system_error>
  std::string get_listen_error(const ServerOptions& options) {
    return get_thrown_message<Error>([&] { TcpServer{reactor, options, echo}; });
  }

 private:
  std::string directory_ = "/tmp/tactus-XXXXXX";  // Not TMPDIR, which may be too long for a socket's path.
};
TEST_ON_BOTH_BACKENDS(ListenTest);

TEST_P(ListenTest, ServesIpv4) {
  expect_echo_at("localhost:0");
  EXPECT_EQ(server->address().to_string(), "127.0.0.1:" + std::to_string(server->port()));
}

TEST_P(ListenTest, ServesIpv6) {
  if (!has_ipv6()) GTEST_SKIP() << "IPv6 is unavailable";
  expect_echo_at("[::1]:0");
}

TEST_P(ListenTest, ServesAnAbstractUnixSocket) { expect_echo_at(make_unique_unix_address()); }

TEST_P(ListenTest, ReplacesAStaleSocketFileAndRemovesItsOwn) {
  ASSERT_TRUE(bind_socket(Address::parse("unix:" + get_socket_path())));
  expect_echo_at("unix:" + get_socket_path());
  server.reset();
  EXPECT_FALSE(std::filesystem::exists(get_socket_path()));
}

TEST_P(ListenTest, NeverRemovesALiveSocketFileOrARegularFile) {
  listen({.listen = "unix:" + get_socket_path()});
  EXPECT_TRUE(contains_text(get_listen_error({.listen = "unix:" + get_socket_path()}), "in use"));
  client = connect();
  EXPECT_EQ(server->stats().accepted, 1U);

  std::filesystem::remove(get_socket_path());
  std::ofstream{get_socket_path()} << "user data";
  server.reset();
  EXPECT_TRUE(contains_text(get_listen_error({.listen = "unix:" + get_socket_path()}), "in use"));
  EXPECT_TRUE(std::filesystem::is_regular_file(get_socket_path()));
}

TEST_P(ListenTest, WildcardAddressServesBothFamilies) {
  if (!has_ipv6()) GTEST_SKIP() << "IPv6 is unavailable";
  listen({.listen = ":0"}, [](Connection accepted) { accepted.send(accepted.peer_address().host()); });
  for (const auto& [prefix, host] : {std::pair{"127.0.0.1:", "127.0.0.1"}, std::pair{"[::1]:", "::1"}}) {
    client = RawPeer{Address::parse(prefix + std::to_string(server->port()))};
    EXPECT_TRUE(client_receives(host));
  }
}

TEST_P(ListenTest, PortInUseThrowsAndIsReusableImmediatelyAfterClose) {
  start();
  const std::string used_address = server->address().to_string();
  const std::size_t descriptor_count = count_open_descriptors();
  EXPECT_TRUE(contains_text(get_listen_error({.listen = used_address}),
                            "bind to " + used_address + " (another program is bound to it"));
  EXPECT_EQ(count_open_descriptors(), descriptor_count);
  server.reset();
  expect_echo_at(used_address);
}

TEST_P(ListenTest, ErrorNamesTheInvalidOption) {
  const auto get_option_error = [&](const ConnectionOptions& options) {
    return get_listen_error<std::invalid_argument>({.listen = "127.0.0.1:0", .connection = options});
  };
  EXPECT_TRUE(contains_text(get_option_error({.read_timeout = -1s}), "read_timeout"));
  EXPECT_TRUE(contains_text(get_option_error({.high_water = 0}), "high_water"));
  EXPECT_TRUE(contains_text(get_option_error({.max_output = 0}), "max_output"));
  EXPECT_TRUE(contains_text(get_listen_error<std::invalid_argument>({}), "HOST:PORT"));
  EXPECT_TRUE(contains_text(get_listen_error<std::invalid_argument>({.listen = "fd:three"}), "fd:3"));
  EXPECT_TRUE(
      contains_text(get_listen_error({.listen = "unix:" + get_socket_path() + "/deeper"}), "create its directory"));
  EXPECT_THROW(TcpServer(reactor, {.listen = "127.0.0.1:0"}, TcpServer::Handler{}), std::invalid_argument);
  listen();
  EXPECT_THROW(server->reload_tls(), std::logic_error);
}

TEST_P(ListenTest, AdoptsAListenerAndItsBacklog) {
  const Descriptor original = bind_socket(Address::parse("127.0.0.1:0"));
  EXPECT_TRUE(contains_text(get_listen_error({.listen = "fd:" + std::to_string(original.get())}),
                            "must be a listening socket"));
  ASSERT_EQ(::listen(original.get(), 8), 0);
  client = RawPeer{get_local_address(original.get())};
  client.send("early");

  const int passed_fd = ::dup(original.get());
  listen({.listen = " FD:" + std::to_string(passed_fd)}, echo);
  EXPECT_EQ(server->address(), get_local_address(original.get()));
  EXPECT_EQ(::fcntl(passed_fd, F_GETFD), FD_CLOEXEC);
  ASSERT_TRUE(client_receives("early"));
  EXPECT_EQ(peer.option(IPPROTO_TCP, TCP_NODELAY), 1);
  EXPECT_EQ(peer.option(SOL_SOCKET, SO_KEEPALIVE), 1);

  server.reset();
  EXPECT_EQ(::fcntl(passed_fd, F_GETFD), -1);
  EXPECT_NO_THROW(RawPeer{get_local_address(original.get())}) << "the original descriptor must still listen";
}

TEST_P(ListenTest, NoSocketSurvivesAnExec) {
  const auto count_inheritable = [] {
    int count = 0;
    for (int fd = 0; fd < 256; ++fd) count += ::fcntl(fd, F_GETFD) == 0 ? 1 : 0;
    return count;
  };
  const int before = count_inheritable();
  start();
  EXPECT_EQ(count_inheritable(), before);
}

TEST_P(ListenTest, RebindsAUnixSocketImmediatelyAfterItsProcessIsKilled) {
  const ServerOptions options{.listen = "unix:" + get_socket_path()};
  for (int round = 0; round < 20; ++round) {
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      Reactor child_reactor{{.backend = GetParam()}};
      const TcpServer killed_server{child_reactor, options, echo};
      for (int iteration = 0; iteration < 3; ++iteration) child_reactor.poll();
      std::raise(SIGKILL);
    }
    ASSERT_EQ(::waitpid(child, nullptr, 0), child);
    ASSERT_NO_THROW(TcpServer(reactor, options, echo)) << "round " << round;
  }
}

TEST_P(ListenTest, BindToAPortInUseFailsWithoutSleeping) {
  listen();
  run_in_child_process([&] {
    scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
    ASSERT_EQ(::seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(clock_nanosleep), 0), 0);
    ASSERT_EQ(::seccomp_load(filter), 0);
    Reactor child_reactor{{.backend = GetParam()}};
    child_reactor.poll();
    EXPECT_THROW(TcpServer(child_reactor, {.listen = server->address().to_string()}, echo), std::system_error);
  });
}

class NoIpv6Test : public BackendTest {};
TEST_ON_BOTH_BACKENDS(NoIpv6Test);

TEST_P(NoIpv6Test, WildcardAddressUsesIpv4AndAnIpv6AddressThrows) {
  run_in_child_process([] {
    scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
    const scmp_arg_cmp is_ipv6{0, SCMP_CMP_EQ, AF_INET6, 0};
    ASSERT_EQ(::seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), 1, &is_ipv6), 0);
    ASSERT_EQ(::seccomp_load(filter), 0);

    Reactor reactor{{.backend = GetParam()}};
    const TcpServer server{reactor, {.listen = ":0"}, echo};
    RawPeer client{Address::parse("127.0.0.1:" + std::to_string(server.port()))};
    client.send("ping");
    while (client.receive().empty()) reactor.poll();
    EXPECT_EQ(server.address().host(), "0.0.0.0");
    EXPECT_TRUE(
        contains_text(get_thrown_message<std::system_error>([&] { TcpServer{reactor, {.listen = "[::1]:0"}, echo}; }),
                      "[::1]:0 (IPv6 is disabled)"));
  });
}

}  // namespace
}  // namespace tactus::test
