#pragma once

#include <thread>

#include "net/server_fixture.hpp"
#include "support/allocations.hpp"
#include "support/process_state.hpp"

namespace tactus::test {

/// Runs `scenario`, which must release every descriptor and allocation, and therefore every timer.
inline void expect_no_leak(const std::function<void()>& scenario) {
  const std::size_t descriptor_count = count_open_descriptors();
  const AllocationCounter memory;
  scenario();
  const std::ptrdiff_t leaked = memory.get_live_bytes();
  if (testing::Test::HasFailure()) return;  // The failure message allocates.
  EXPECT_EQ(leaked, 0);
  EXPECT_EQ(count_open_descriptors(), descriptor_count);
}

/// An echo server with its own reactor, so that a leak check covers both. Recording events does not allocate.
struct EchoServer {
  explicit EchoServer(const ReactorOptions& options, const std::string& address = "127.0.0.1:0")
      : reactor{options}, server{reactor, {.listen = address, .idle_timeout = 1h}, [this](Connection accepted) {
                                   peer = accepted;
                                   peer.on_close([this](const CloseEvent& event) {
                                     ++close_count;
                                     last_close = event;
                                   });
                                   echo(peer);
                                 }} {
    reactor.on_error([this](std::exception_ptr error) {
      ++error_count;
      last_error = std::move(error);
    });
  }

  /// An iteration that throws `std::bad_alloc` counts as an error, and polling continues.
  template <class Predicate>
  [[nodiscard]] bool poll_until(Predicate predicate) {
    for (const TimePoint deadline = std::chrono::steady_clock::now() + wait_timeout; !predicate();
         std::this_thread::yield()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      try {
        reactor.poll();
      } catch (const std::bad_alloc&) {
        ++error_count;
      }
    }
    return true;
  }

  /// Returns whether all of `data` was echoed. If not, the connection has closed.
  bool echoes(RawPeer& client, Bytes data) {
    std::size_t sent = 0;
    EXPECT_TRUE(poll_until([&] {
      sent += client.send(data.substr(sent));
      return client.has_ended() || client.was_reset() || client.received.size() >= data.size();
    }));
    EXPECT_TRUE(data.starts_with(client.received));
    return client.received == data;
  }

  [[nodiscard]] std::string get_last_error_message() const {
    return last_error ? get_thrown_message<std::exception>([this] { std::rethrow_exception(last_error); }) : "";
  }

  Connection peer;
  int close_count = 0;
  CloseEvent last_close;
  int error_count = 0;
  std::exception_ptr last_error;
  Reactor reactor;
  TcpServer server;
};

/// The process-wide handle table retains the page that the first connection allocates.
inline void warm_up() {
  EchoServer service{{.backend = Backend::epoll}};
  RawPeer client{service.server.address()};
  ASSERT_TRUE(service.echoes(client, "x"));
}

}  // namespace tactus::test
