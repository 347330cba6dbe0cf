// The same random calls on a real and a simulated TCP connection must give the same results.

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <format>
#include <random>
#include <string>

#include <tactus/net/address.hpp>

#include "support/polled_kernel.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

using detail::SocketApi;
using detail::SocketQueue;

/// Both ends of a connection.
class SocketPair {
 public:
  /// `get_api` is called for each operation, since that delivers the simulated packets.
  explicit SocketPair(SocketApi& (*get_api)()) : get_api_{get_api} {
    const detail::IoDescriptor listener{get_api(), get_api().open(AF_INET, SOCK_STREAM).value()};
    const Address any_port = Address::parse("127.0.0.1:0");
    get_api().bind(listener.get(), any_port.data(), any_port.size()).value();
    get_api().listen(listener.get(), 1).value();
    const detail::SocketAddress address = get_api().get_local_address(listener.get()).value();
    ends_[0] = {get_api(), get_api().open(AF_INET, SOCK_STREAM).value()};
    static_cast<void>(
        get_api().connect(ends_[0].get(), reinterpret_cast<const sockaddr*>(&address.storage), address.length));
    EXPECT_TRUE(wait_until(
        [&] { return static_cast<bool>(ends_[1] = {get_api(), get_api().accept(listener.get()).value_or(-1)}); }));
  }

  /// Returns the operation's name and result.
  std::string apply_operation(std::size_t side, unsigned choice) {
    SocketApi& api = get_api_();
    const int fd = ends_[side].get();
    std::array<char, 3> bytes{'a', 'b', 'c'};
    const iovec output{bytes.data(), bytes.size()};
    const auto format_count = [](const detail::SystemResult<std::size_t>& count) {
      return count ? std::to_string(*count) : std::format("errno {}", count.error());
    };
    if (fd < 0) return "none";
    if (choice < 6) return "send " + format_count(api.send(fd, {&output, 1}));
    if (choice < 12) return "receive " + format_count(api.receive(fd, std::span{bytes}.first(2), 0));
    if (choice < 15) return std::format("shutdown write {}", api.shutdown(fd, SHUT_WR).error_or(0));
    if (choice < 16) return std::format("shutdown read {}", api.shutdown(fd, SHUT_RD).error_or(0));
    if (choice < 18) {
      int error = 0;
      api.get_option(fd, SOL_SOCKET, SO_ERROR, std::as_writable_bytes(std::span{&error, 1})).value();
      return std::format("error {}", error);
    }
    const linger option{.l_onoff = choice == 18 ? 1 : 0, .l_linger = 0};
    api.set_option(fd, SOL_SOCKET, SO_LINGER, std::as_bytes(std::span{&option, 1})).value();
    ends_[side] = {};
    return choice == 18 ? "abort" : "close";
  }

  /// What can be observed without changing it.
  std::string describe_state() {
    std::string text;
    for (const detail::IoDescriptor& end : ends_) {
      if (!end) continue;
      SocketApi& api = get_api_();
      const int enabled = 1;
      api.set_option(end.get(), IPPROTO_TCP, TCP_QUICKACK, std::as_bytes(std::span{&enabled, 1})).value();
      pollfd socket{.fd = end.get(), .events = POLLIN | POLLOUT, .revents = 0};
      api.wait_for_sockets({&socket, 1}, 0ns);
      text += std::format("[poll {:#x}, unread {}, unacknowledged {}]", socket.revents,
                          api.get_queue_size(end.get(), SocketQueue::unread).value(),
                          api.get_queue_size(end.get(), SocketQueue::unacknowledged).value());
    }
    return text;
  }

 private:
  SocketApi& (*get_api_)();
  std::array<detail::IoDescriptor, 2> ends_;
};

TEST(SimulatedKernelTest, RandomCallsGiveTheResultsOfTheRealKernel) {
  const PolledKernel kernel;
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random{seed};
    SocketPair real{[]() -> SocketApi& { return detail::get_kernel_socket_api(); }};
    SocketPair simulated{get_peer_api};
    std::string history = std::format("seed {}:", seed);
    for (int step = 0; step < 12; ++step) {
      const std::size_t side = random() % 2;
      const unsigned choice = random() % 20;
      const std::string result = real.apply_operation(side, choice);
      history += std::format(" {}: {};", side, result);
      ASSERT_EQ(simulated.apply_operation(side, choice), result) << history;
      // The real kernel may defer a packet.
      const std::string state = simulated.describe_state();
      ASSERT_TRUE(wait_until([&] { return real.describe_state() == state; }))
          << history << "\nreal " << real.describe_state() << "\nsimulated " << state;
    }
  }
}

}  // namespace
}  // namespace tactus::test
