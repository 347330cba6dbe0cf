#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <deque>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <system_error>

#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/watcher.hpp>
#include <tactus/timers/timer_group.hpp>

#include "support/process_state.hpp"
#include "support/raw_peer.hpp"
#include "support/reactor_test.hpp"
#include "support/sandbox.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

/// Null unsets TACTUS_BACKEND. Only in a child process, which has one thread.
void set_backend_variable(const char* value) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  ASSERT_EQ(value != nullptr ? ::setenv("TACTUS_BACKEND", value, 1) : ::unsetenv("TACTUS_BACKEND"), 0);
}

void expect_substrings(std::string_view text, std::initializer_list<const char*> substrings) {
  for (const char* substring : substrings) EXPECT_PRED_FORMAT2(testing::IsSubstring, substring, std::string{text});
}

void expect_failure(Backend backend, int code, std::initializer_list<const char*> substrings) {
  const std::size_t descriptors = count_open_descriptors();
  try {
    const Reactor reactor{{.backend = backend}};
    ADD_FAILURE() << "the constructor did not throw";
  } catch (const std::system_error& error) {
    EXPECT_EQ(error.code().value(), code);
    expect_substrings(error.what(), substrings);
  }
  EXPECT_EQ(count_open_descriptors(), descriptors);
}

/// A timer sends a byte to an echo server, and a watcher waits for the reply.
void expect_echo_works(Reactor& reactor) {
  const TcpServer server{reactor, {.listen = "127.0.0.1:0"}, [](Connection peer) {
                           peer.on_data([peer](Bytes bytes) { peer.send(bytes); });
                         }};
  RawPeer client{server.address()};
  TimerGroup timers{reactor};
  const Timer timer = timers.after(1ms, [&] { client.send("x"); });
  const Watcher watcher{reactor, client.fd(), Readiness::readable, [&] { reactor.stop(); }};
  reactor.run();
  EXPECT_EQ(client.receive(), "x");
}

TEST(BackendNameTest, ParsingIgnoresCaseAndSurroundingWhitespace) {
  for (const Backend backend : {Backend::automatic, Backend::io_uring, Backend::epoll}) {
    EXPECT_EQ(parse_backend(to_string(backend)), backend);
  }
  EXPECT_EQ(parse_backend(" EPoll\r\n"), Backend::epoll);
  EXPECT_EQ(parse_backend("IO-URING"), Backend::io_uring);
  EXPECT_EQ(parse_backend(""), Backend::automatic);
  EXPECT_THROW(static_cast<void>(parse_backend("kqueue")), std::invalid_argument);
}

class SetupTest : public BackendTest {};
TEST_ON_BOTH_BACKENDS(SetupTest);

TEST_P(SetupTest, OptionsOverrideTheEnvironmentVariable) {
  run_in_child_process([] {
    set_backend_variable(GetParam() == Backend::epoll ? "EPOLL" : " Io_Uring\n");
    const Reactor by_variable;
    EXPECT_EQ(by_variable.backend(), GetParam());
    EXPECT_EQ(by_variable.backend_reason(), "set by TACTUS_BACKEND");

    set_backend_variable(GetParam() == Backend::epoll ? "io_uring" : "epoll");
    const Reactor by_option{{.backend = GetParam()}};
    EXPECT_EQ(by_option.backend(), GetParam());
    EXPECT_EQ(by_option.backend_reason(), "asked for");

    set_backend_variable("select");
    expect_failure(Backend::automatic, EINVAL, {"TACTUS_BACKEND", "\"select\"", "io_uring, epoll"});
  });
}

TEST_P(SetupTest, AnOptionOutOfRangeIsNamed) {
  const auto expect_rejection = [](ReactorOptions options, const char* name) {
    options.backend = GetParam();
    try {
      const Reactor reactor{options};
      ADD_FAILURE() << name << " was accepted";
    } catch (const std::invalid_argument& error) {
      expect_substrings(error.what(), {name});
    }
  };
  expect_rejection({.budgets = {.reads = 0}}, "budgets.reads");
  expect_rejection({.budgets = {.accepts = 0}}, "budgets.accepts");
  expect_rejection({.budgets = {.posts = 0}}, "budgets.posts");
  expect_rejection({.budgets = {.time = 0ns}}, "budgets.time");
  expect_rejection({.read_size = 1U << 30U}, "read_size");
  expect_rejection({.read_buffers = 32769}, "read_buffers");
  expect_rejection({.ring_entries = 0}, "ring_entries");
}

TEST_P(SetupTest, AShortageOfDescriptorsNamesTheCallAndTheRemedy) {
  run_in_child_process([] {
    fail_system_call("eventfd2", EMFILE);
    expect_failure(GetParam(), EMFILE, {"eventfd", "ulimit -n"});
  });
}

/// For a machine that supports io_uring, which each test then disables.
class FallbackTest : public BackendTest {
 protected:
  static void run_in_child_without_backend_variable(const std::function<void()>& body) {
    run_in_child_process([&] {
      set_backend_variable(nullptr);
      body();
    });
  }
};
INSTANTIATE_TEST_SUITE_P(, FallbackTest, testing::Values(Backend::io_uring), testing::PrintToStringParamName());

TEST_P(FallbackTest, IoUringIsChosenWhereAvailable) {
  run_in_child_without_backend_variable([] {
    const Reactor reactor;
    EXPECT_EQ(reactor.backend(), Backend::io_uring);
    EXPECT_EQ(reactor.backend_reason(), "available");
  });
}

TEST_P(FallbackTest, AForbiddenCallMeansEpollOrIfForcedAnErrorThatNamesIt) {
  for (const char* call : {"io_uring_setup", "io_uring_enter", "io_uring_register"}) {
    for (const int error : {EPERM, ENOSYS}) {
      SCOPED_TRACE(std::string{call} + " fails with " + std::to_string(error));
      run_in_child_without_backend_variable([&] {
        fail_system_call(call, error);
        Reactor reactor;
        EXPECT_EQ(reactor.backend(), Backend::epoll);
        expect_substrings(reactor.backend_reason(), {call});
        expect_echo_works(reactor);
        expect_failure(Backend::io_uring, error, {call, "seccomp"});
        set_backend_variable("io_uring");
        expect_failure(Backend::automatic, error, {call});
      });
    }
  }
}

TEST_P(FallbackTest, EightReactorsWorkWithLittleOrNoLockedMemory) {
  for (const rlim_t limit : {64 * 1024, 0}) {
    run_in_child_without_backend_variable([&] {
      drop_capabilities();
      set_resource_limit(RLIMIT_MEMLOCK, limit);
      const std::size_t threads = count_threads();
      const std::size_t descriptors = count_open_descriptors();
      for (Reactor& reactor : std::deque<Reactor>(8)) expect_echo_works(reactor);
      EXPECT_LE(count_threads(), threads);
      EXPECT_EQ(count_open_descriptors(), descriptors);
    });
  }
}

TEST_P(FallbackTest, WhenLockedMemoryRunsOutAtTheThirdRingTheRestUseEpoll) {
  run_in_child_without_backend_variable([] {
    std::deque<Reactor> reactors(2);
    fail_system_call("io_uring_setup", ENOMEM);
    reactors.resize(8);
    EXPECT_EQ(reactors[1].backend(), Backend::io_uring);
    EXPECT_EQ(reactors[2].backend(), Backend::epoll);
    expect_substrings(reactors[2].backend_reason(), {"RLIMIT_MEMLOCK"});
    for (Reactor& reactor : reactors) expect_echo_works(reactor);
    expect_failure(Backend::io_uring, ENOMEM, {"io_uring_setup", "RLIMIT_MEMLOCK"});
  });
}

}  // namespace
}  // namespace tactus::test
