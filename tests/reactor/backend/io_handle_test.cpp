#include "io_handle.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <format>
#include <map>
#include <optional>
#include <string>

#include "support/raw_peer.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

using detail::HandleKind;
using detail::IoDescriptor;
using detail::Operation;

/// An `IoHandle` that counts its events.
class CountingHandle final : private detail::EventHandler {
 public:
  CountingHandle(Reactor& reactor, IoDescriptor descriptor, HandleKind kind = HandleKind::general)
      : handle{*detail::get_loop(reactor), std::move(descriptor), *this, kind} {}

  detail::IoHandle handle;
  std::map<Operation, int> counts;

 private:
  void on_event(const detail::Event& event) override { ++counts[event.operation]; }
};

detail::SocketApi& socket_api = detail::get_kernel_socket_api();

/// Listens on loopback. Returns an empty descriptor if `port` is in use.
IoDescriptor open_listener(std::uint16_t port = 0) {
  const Address address = Address::parse(std::format("127.0.0.1:{}", port));
  IoDescriptor socket{socket_api, socket_api.open(AF_INET, SOCK_STREAM).value()};
  if (!socket_api.bind(socket.get(), address.data(), address.size()) || !socket_api.listen(socket.get(), 8)) return {};
  return socket;
}

std::uint16_t get_port(int fd) {
  const detail::SocketAddress address = socket_api.get_local_address(fd).value();
  return ntohs(reinterpret_cast<const sockaddr_in&>(address.storage).sin_port);
}

RawPeer connect_to(int listener) { return RawPeer{Address::parse(std::format("127.0.0.1:{}", get_port(listener)))}; }

class StateChangeTest : public ReactorTest {
 protected:
  StateChangeTest() {
    const IoDescriptor listener = open_listener();
    peer = connect_to(listener.get());
    pollfd readable{.fd = listener.get(), .events = POLLIN, .revents = 0};
    socket_api.wait_for_sockets({&readable, 1}, wait_timeout);
    socket.emplace(reactor, IoDescriptor{socket_api, socket_api.accept(listener.get()).value()});
  }

  /// Polls until the events have stopped, and returns the number of state changes since the last call.
  int take_change_count() {
    poll_until_idle();
    const int count = std::exchange(socket->counts[Operation::state_change], 0);
    poll_until_idle();
    EXPECT_EQ(socket->counts[Operation::state_change], 0) << "the event repeats for an unchanged state";
    return count;
  }

  void receive_byte() {
    const int previous_count = socket->counts[Operation::receive];
    socket->handle.start(Operation::receive);
    peer.send("x");
    EXPECT_TRUE(poll_until([&] { return socket->counts[Operation::receive] > previous_count; }));
  }

  RawPeer peer;
  std::optional<CountingHandle> socket;
};
TEST_ON_BOTH_BACKENDS(StateChangeTest);

TEST_P(StateChangeTest, ReportsAResetBehindUnreadInputButNotTheInput) {
  socket->handle.start(Operation::state_change);
  peer.send("unread");
  EXPECT_EQ(take_change_count(), 0);
  peer.reset();
  EXPECT_GT(take_change_count(), 0);
  EXPECT_TRUE(socket->handle.is_pending(Operation::state_change));
}

TEST_P(StateChangeTest, ReportsAResetThatPrecededItsStart) {
  peer.reset();
  socket->handle.start(Operation::state_change);
  EXPECT_GT(take_change_count(), 0);
}

// After this many receives epoll is edge-triggered, and io_uring has a poll of its own on the socket.
TEST_P(StateChangeTest, ReportsAResetAfterManyReceivesAndAFin) {
  for (int i = 0; i < 40; ++i) receive_byte();
  socket->handle.start(Operation::state_change);
  peer.send("unread");
  peer.shutdown();
  take_change_count();
  peer.reset();
  EXPECT_GT(take_change_count(), 0);
}

TEST_P(StateChangeTest, ReportsTheLastAckAfterBothFins) {
  socket->handle.start(Operation::state_change);
  const std::string block(65536, 'x');
  while (::send(socket->handle.fd(), block.data(), block.size(), MSG_DONTWAIT) > 0) continue;
  peer.shutdown();
  poll_until_idle();
  ASSERT_TRUE(socket_api.shutdown(socket->handle.fd(), SHUT_WR));
  EXPECT_GT(take_change_count(), 0);
  ASSERT_TRUE(poll_until([&] { return peer.has_ended(); }));
  EXPECT_TRUE(poll_until([&] { return socket->counts[Operation::state_change] > 0; }));
  EXPECT_EQ(socket_api.get_queue_size(socket->handle.fd(), detail::SocketQueue::unacknowledged), 0U);
}

class BoundSocketTest : public ReactorTest {};
TEST_ON_BOTH_BACKENDS(BoundSocketTest);

TEST_P(BoundSocketTest, EachEventReachesItsOwnHandle) {
  std::array<std::optional<CountingHandle>, 2> listeners;
  for (auto& listener : listeners) {
    listener.emplace(reactor, open_listener(), HandleKind::bound_socket).handle.start(Operation::readable);
  }
  const RawPeer first = connect_to(listeners[0]->handle.fd());
  poll_until_idle();
  EXPECT_EQ(listeners[0]->counts[Operation::readable], 1);
  EXPECT_EQ(listeners[1]->counts[Operation::readable], 0);

  listeners[0].reset();
  const RawPeer second = connect_to(listeners[1]->handle.fd());
  for (int expected_count = 1; expected_count <= 3; ++expected_count) {
    poll_until_idle();
    EXPECT_EQ(listeners[1]->counts[Operation::readable], expected_count);
    listeners[1]->handle.start(Operation::readable);
  }
}

TEST_P(BoundSocketTest, TheAddressIsFreeAsSoonAsTheProcessIsKilled) {
  for (int round = 0; round < 5; ++round) {
    IoDescriptor listener = open_listener();
    const std::uint16_t port = get_port(listener.get());
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      Reactor child_reactor{{.backend = GetParam()}};
      CountingHandle socket{child_reactor, std::move(listener), HandleKind::bound_socket};
      socket.handle.start(Operation::readable);
      child_reactor.poll();
      std::raise(SIGKILL);
    }
    listener = {};
    ASSERT_EQ(::waitpid(child, nullptr, 0), child);
    EXPECT_TRUE(open_listener(port));
  }
}

}  // namespace
}  // namespace tactus::test
