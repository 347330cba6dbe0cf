#pragma once

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <string>
#include <vector>

#include <tactus/net/address.hpp>
#include <tactus/net/bytes.hpp>
#include <tactus/reactor/descriptor.hpp>

namespace tactus::test {

using Strings = std::vector<std::string>;

/// A connected UDP socket, which receives only datagrams from the address that it sends to.
class RawUdpClient {
 public:
  RawUdpClient(const std::string& host, std::uint16_t port) {
    const Address address = Address::parse(host + ":" + std::to_string(port));
    socket_ = Descriptor{::socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    connected = ::connect(socket_.get(), address.data(), address.size()) == 0;
  }

  void send(Bytes bytes) const { EXPECT_EQ(::send(socket_.get(), bytes.data(), bytes.size(), 0), std::ssize(bytes)); }

  const Strings& receive() {
    std::string buffer(65536, '\0');
    for (ssize_t size = 0; (size = ::recv(socket_.get(), buffer.data(), buffer.size(), 0)) >= 0;) {
      received_.push_back(buffer.substr(0, static_cast<std::size_t>(size)));
    }
    return received_;
  }

  bool connected = false;

 private:
  Descriptor socket_;
  Strings received_;
};

}  // namespace tactus::test
