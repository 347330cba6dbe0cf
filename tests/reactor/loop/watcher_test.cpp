#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/watcher.hpp>

#include "support/process_state.hpp"
#include "support/reactor_test.hpp"

namespace tactus::test {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> fds{};
    EXPECT_EQ(::pipe2(fds.data(), O_NONBLOCK | O_CLOEXEC), 0);
    read_end = Descriptor{fds[0]};
    write_end = Descriptor{fds[1]};
  }

  void write_byte() const { EXPECT_EQ(::write(write_end.get(), "x", 1), 1); }

  void read_byte() const {
    char byte = 0;
    EXPECT_EQ(::read(read_end.get(), &byte, 1), 1);
  }

  Descriptor read_end;
  Descriptor write_end;
};

class WatcherTest : public ReactorTest {
 protected:
  Watcher count_calls(int fd, Readiness readiness = Readiness::readable) {
    return {reactor, fd, readiness, [this] { ++call_count; }};
  }

  Pipe pipe;
  int call_count = 0;
};
TEST_ON_BOTH_BACKENDS(WatcherTest);

TEST_P(WatcherTest, CallsBackOncePerIterationWhileReady) {
  const Watcher watcher = count_calls(pipe.read_end.get());
  poll_until_idle();
  EXPECT_EQ(call_count, 0);

  pipe.write_byte();
  for (int iteration = 1; iteration <= 3; ++iteration) {
    reactor.poll();
    EXPECT_EQ(call_count, iteration);
  }
  pipe.read_byte();
  poll_until_idle();
  EXPECT_EQ(call_count, 3);
}

TEST_P(WatcherTest, ReportsAHangUp) {
  const Watcher watcher = count_calls(pipe.read_end.get());
  pipe.write_end = {};
  EXPECT_TRUE(poll_until([&] { return call_count > 0; }));
}

TEST_P(WatcherTest, AFullSocketIsNotWritableJustBecauseItsPeerHasStoppedSending) {
  std::array<int, 2> fds{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds.data()), 0);
  const Descriptor socket{fds[0]};
  const Descriptor peer{fds[1]};
  ASSERT_EQ(::shutdown(peer.get(), SHUT_WR), 0);
  std::array<char, 4096> block{};
  const auto fill_socket = [&] {
    while (::write(socket.get(), block.data(), block.size()) > 0) continue;
  };
  fill_socket();
  Watcher watcher{reactor, socket.get(), Readiness::writable, [&] { ++call_count, fill_socket(); }};
  for (int drain_count = 0; drain_count < 3; ++drain_count) {
    poll_until_idle();
    ASSERT_EQ(call_count, drain_count);
    while (::read(peer.get(), block.data(), block.size()) > 0) continue;
  }
  poll_until_idle();
  EXPECT_EQ(call_count, 3);

  watcher = {};
  const Watcher next_watcher = count_calls(socket.get(), Readiness::writable);
  poll_until_idle();
  ASSERT_EQ(::shutdown(peer.get(), SHUT_RD), 0);
  EXPECT_TRUE(poll_until([&] { return call_count > 3; }));
}

TEST_P(WatcherTest, ARegularFileIsAlwaysReady) {
  const Descriptor file{::open("/proc/self/exe", O_RDONLY | O_CLOEXEC)};
  const Watcher watcher = count_calls(file.get());
  EXPECT_TRUE(poll_until([&] { return call_count == 3; }));
}

TEST_P(WatcherTest, DoesNotCallBackWhilePaused) {
  Watcher watcher = count_calls(pipe.write_end.get(), Readiness::writable);
  watcher.pause();
  poll_until_idle();
  EXPECT_EQ(call_count, 0);
  watcher.resume();
  reactor.poll();
  EXPECT_EQ(call_count, 1);
}

TEST_P(WatcherTest, CallbackMayDestroyItsWatcher) {
  std::optional<Watcher> watcher;
  std::string output;
  watcher.emplace(reactor, pipe.write_end.get(), Readiness::writable, [&, text = std::string(100, 'a')] {
    watcher.reset();
    output += text;
  });
  poll_until_idle();
  EXPECT_EQ(output, std::string(100, 'a'));
}

TEST_P(WatcherTest, AnEventForADestroyedWatcherDoesNotReachOneThatReusesItsSlot) {
  const Pipe second;
  const Pipe empty_pipe;
  std::array<Watcher, 2> watchers;
  int replacement_count = 0;
  const auto replace = [&](std::size_t other) {
    ++replacement_count;
    watchers[1 - other].pause();
    watchers[other] = {};
    watchers[other] = count_calls(empty_pipe.read_end.get());  // It gets the same descriptor number and the same slot.
  };
  watchers[0] = Watcher{reactor, pipe.read_end.get(), Readiness::readable, [&] { replace(1); }};
  watchers[1] = Watcher{reactor, second.read_end.get(), Readiness::readable, [&] { replace(0); }};
  pipe.write_byte();
  second.write_byte();
  poll_until_idle();
  EXPECT_EQ(replacement_count, 1);
  EXPECT_EQ(call_count, 0);
}

TEST_P(WatcherTest, KeepsWatchingAfterItsCallbackThrows) {
  const Watcher watcher{reactor, pipe.write_end.get(), Readiness::writable,
                        [] { throw std::runtime_error{"failure"}; }};
  reactor.poll();
  reactor.poll();
  EXPECT_EQ(take_errors(), (std::vector<std::string>{"failure", "failure"}));
}

TEST_P(WatcherTest, ReleasesTheFileWhenDestroyed) {
  const std::size_t before = count_open_descriptors();
  {
    const Watcher watcher = count_calls(pipe.read_end.get());
    reactor.poll();
  }
  EXPECT_EQ(count_open_descriptors(), before);
}

TEST_P(WatcherTest, RejectsAClosedDescriptor) { EXPECT_THROW(static_cast<void>(count_calls(-1)), std::system_error); }

}  // namespace
}  // namespace tactus::test
