#include <gmock/gmock.h>

#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <tuple>
#include <unordered_set>
#include <vector>

#include <tactus/net/address.hpp>
#include <tactus/net/tcp_server.hpp>
#include <tactus/net/udp_socket.hpp>

#include "support/raw_peer.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

TEST(AddressTest, ParsesEverySupportedSyntax) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"127.0.0.1:80", "127.0.0.1:80"},
      {" 127.0.0.1 : 65535\r\n", "127.0.0.1:65535"},
      {"LocalHost:080", "127.0.0.1:80"},
      {"0.0.0.0:0", "0.0.0.0:0"},
      {":80", "[::]:80"},
      {"*:80", "[::]:80"},
      {"[::1]:80", "[::1]:80"},
      {"[2001:DB8:0:0::1]:443", "[2001:db8::1]:443"},
      {"[fe80::1%lo]:80", "[fe80::1%lo]:80"},
      {"[::ffff:127.0.0.1]:80", "127.0.0.1:80"},
      {"unix:/run/App.sock", "unix:/run/App.sock"},
      {"UNIX: a b:1\n", "unix:a b:1"},
      {"unix:@name", "unix:@name"},
      {"unix:" + std::string(107, 'x'), "unix:" + std::string(107, 'x')},
  };
  for (const auto& [input, expected] : cases) {
    EXPECT_EQ(Address::parse(input).to_string(), expected);
    EXPECT_EQ(Address::parse(expected).to_string(), expected);
  }
}

TEST(AddressTest, EachParseErrorNamesItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "HOST:PORT"},
      {"7000", "HOST:PORT"},
      {"127.0.0.1", "HOST:PORT"},
      {"127.0.0.1:", "HOST:PORT"},
      {"[::1]", "HOST:PORT"},
      {"127.0.0.1:65536", "0 to 65535"},
      {"127.0.0.1:-1", "0 to 65535"},
      {"localhost:http", "must be a number"},
      {"127.0.0.1:80/", "must be a number"},
      {"127.0.0.256:80", "four numbers"},
      {"127.1:80", "four numbers"},
      {"::1:80", "brackets"},
      {"[::1:80", "brackets"},
      {"[::g]:80", "no IPv6 address"},
      {"[127.0.0.1]:80", "no IPv6 address"},
      {"[fe80::1%missing0]:80", "unknown interface"},
      {"tcp://127.0.0.1:80", "URL"},
      {"/run/app.sock", "unix:PATH"},
      {"unix:", "path is missing"},
      {"unix:@", "path is missing"},
      {"unix:" + std::string(108, 'x'), "107 bytes"},
      {"host.invalid:80", "resolved only when connecting"},
      {"my host:80", "only letters"},
      {std::string{"127.0.0.1\0x:80", 14}, "NUL"},
      {std::string(400, 'x') + ":80", "300 characters"},
  };
  for (const auto& [input, expected] : cases) {
    const auto parse = [&] { static_cast<void>(Address::parse(input)); };
    EXPECT_THAT(parse, testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(expected))) << input;
  }
}

TEST(AddressTest, ReturnsItsFamilyHostAndPort) {
  const auto get_fields = [](const Address& address) {
    return std::tuple{address.family(), address.host(), address.port()};
  };
  EXPECT_EQ(get_fields(Address::parse("127.0.0.1:80")), std::tuple(AF_INET, "127.0.0.1", 80));
  EXPECT_EQ(get_fields(Address::parse("[::1]:443")), std::tuple(AF_INET6, "::1", 443));
  EXPECT_EQ(get_fields(Address::parse("unix:/a")), std::tuple(AF_UNIX, "/a", 0));
  EXPECT_EQ(get_fields(Address{}), std::tuple(AF_UNSPEC, "", 0));
  EXPECT_EQ(Address{}.to_string(), "");
}

TEST(AddressTest, IsComparableAndHashable) {
  const Address address = Address::parse("127.0.0.1:80");
  const std::unordered_set<Address> keys{address, Address{address.data(), address.size()},
                                         Address::parse("localhost:80"), Address::parse("127.0.0.1:81")};
  EXPECT_EQ(keys.size(), 2U);
}

TEST(AddressTest, AnIpv4MappedAddressEqualsItsIpv4Form) {
  const Address mapped = Address::parse("[::ffff:127.0.0.1]:80");
  EXPECT_EQ(mapped.family(), AF_INET);
  EXPECT_EQ((std::unordered_set{mapped, Address::parse("127.0.0.1:80")}.size()), 1U);
}

TEST(AddressTest, EqualityIgnoresPadding) {
  for (const char* text : {"127.0.0.1:80", "[::1]:80"}) {
    const Address address = Address::parse(text);
    sockaddr_storage storage{};
    std::memset(&storage, 0xFF, sizeof storage);
    std::memcpy(&storage, address.data(),
                address.family() == AF_INET ? offsetof(sockaddr_in, sin_zero) : address.size());
    EXPECT_EQ((Address{reinterpret_cast<const sockaddr*>(&storage), sizeof storage}), address);
  }
}

using DualStackTest = ReactorTest;
TEST_ON_BOTH_BACKENDS(DualStackTest);

TEST_P(DualStackTest, TcpAndUdpGiveAnIpv4PeerTheSameForm) {
  Connection accepted;
  const TcpServer server{reactor, {.listen = ":0"}, [&](Connection peer) { accepted = peer; }};
  const Address server_address = Address::parse("127.0.0.1:" + std::to_string(server.port()));
  const RawPeer client{server_address};
  ASSERT_TRUE(poll_until([&] { return accepted != Connection{}; }));
  EXPECT_EQ(accepted.local_address(), server_address);
  EXPECT_EQ(accepted.peer_address().family(), AF_INET);

  Address source;
  const UdpSocket receiver{
      reactor, {.listen = ":0"}, [&](const Datagram& datagram) { source = datagram.peer.address(); }};
  UdpSocket sender{reactor, {.listen = "127.0.0.1:0"}, [](const Datagram&) {}};
  sender.send(Address::parse("[::ffff:127.0.0.1]:" + std::to_string(receiver.port())), "x");
  ASSERT_TRUE(poll_until([&] { return source != Address{}; }));
  EXPECT_EQ(source, sender.address());
}

}  // namespace
}  // namespace tactus::test
