#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/signal_watcher.hpp>

#include "support/process_state.hpp"
#include "support/reactor_test.hpp"
#include "support/sandbox.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

using Signals = std::vector<int>;

sighandler_t get_disposition(int signal) {
  struct sigaction action{};
  EXPECT_EQ(::sigaction(signal, nullptr, &action), 0);
  return action.sa_handler;
}

/// The blocked and the ignored signals of a program that this one starts.
std::string read_child_signal_masks() {
  // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
  const std::unique_ptr<FILE, int (*)(FILE*)> child{::popen("exec grep -E 'SigBlk|SigIgn' /proc/self/status", "r"),
                                                    &::pclose};
  std::array<char, 256> text{};
  return {text.data(), std::fread(text.data(), 1, text.size(), child.get())};
}

class SignalWatcherTest : public ReactorTest {
 protected:
  SignalWatcher record_signals(const Signals& signals) {
    return {reactor, signals, [this](int signal) { received.push_back(signal); }};
  }

  Signals received;
};
TEST_ON_BOTH_BACKENDS(SignalWatcherTest);

TEST_P(SignalWatcherTest, DeliversEachWatchedSignalFromTheLoopNotFromTheHandler) {
  const SignalWatcher watcher = record_signals({SIGUSR2, SIGUSR1, SIGUSR1, SIGRTMIN});
  const SignalWatcher other{
      reactor, {SIGHUP}, [](int) { ADD_FAILURE() << "the watcher received a signal that it does not watch"; }};
  for (const int signal : {SIGUSR2, SIGUSR1, SIGUSR2, SIGRTMIN}) std::raise(signal);
  EXPECT_EQ(received, Signals{});
  poll_until_idle();
  EXPECT_EQ(received, (Signals{SIGUSR1, SIGUSR2, SIGRTMIN}));
  std::raise(SIGUSR1);
  poll_until_idle();
  EXPECT_EQ(received.size(), 4U);
}

TEST_P(SignalWatcherTest, LeaksNoSignalStateAndRunsOnceOnItsOwnThread) {
  const std::string before = read_child_signal_masks();
  ASSERT_TRUE(before.starts_with("SigBlk"));
  const ReactorPool pool{2, {.backend = GetParam()}};
  std::vector<std::thread::id> calls;
  const SignalWatcher watcher{reactor, {SIGTERM, SIGUSR2}, [&](int) {
                                calls.push_back(std::this_thread::get_id());
                                reactor.stop();
                              }};
  EXPECT_EQ(read_child_signal_masks(), before);
  ::kill(::getpid(), SIGTERM);
  reactor.run();
  poll_until_idle();
  EXPECT_EQ(calls, std::vector{std::this_thread::get_id()});
}

TEST_P(SignalWatcherTest, EveryWatcherOnEveryReactorGetsTheSignal) {
  std::atomic<int> calls{0};
  std::array<SignalWatcher, 6> watchers;
  const ReactorPool pool{3, {.backend = GetParam()}};
  for (SignalWatcher& watcher : watchers) {
    post_with_future(pool.next(), [&](Reactor& own) { watcher = {own, {SIGUSR1}, [&](int) { ++calls; }}; }).get();
  }
  std::raise(SIGUSR1);
  EXPECT_TRUE(wait_until([&] { return calls == 6; })) << calls;
}

TEST_P(SignalWatcherTest, DestroyingTheLastWatcherRestoresThePreviousDisposition) {
  const std::size_t descriptors = count_open_descriptors();
  std::signal(SIGUSR1, SIG_IGN);
  SignalWatcher first = record_signals({SIGUSR1, SIGUSR2});
  SignalWatcher second = record_signals({SIGUSR1});
  first = {};
  EXPECT_EQ(get_disposition(SIGUSR2), SIG_DFL);
  std::raise(SIGUSR1);
  poll_until_idle();
  EXPECT_EQ(received, Signals{SIGUSR1});
  second = {};
  EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), SIG_IGN);
  EXPECT_EQ(count_open_descriptors(), descriptors);
}

TEST_P(SignalWatcherTest, MayBeDestroyedFromItsOwnCallback) {
  LifetimeTracker tracker;
  SignalWatcher watcher;
  watcher = {reactor, {SIGUSR1, SIGUSR2}, [&, token = tracker.make_token()](int signal) {
               watcher = {};
               EXPECT_EQ(get_disposition(signal), SIG_DFL);
               EXPECT_FALSE(token->is_destroyed());
               received.push_back(signal);
             }};
  std::raise(SIGUSR1);
  std::raise(SIGUSR2);
  poll_until_idle();
  EXPECT_EQ(received, Signals{SIGUSR1});
  EXPECT_TRUE(tracker.is_destroyed());
}

TEST_P(SignalWatcherTest, MayBeMovedAndMayOutliveItsReactor) {
  SignalWatcher survivor;
  {
    Reactor temporary{{.backend = GetParam()}};
    SignalWatcher watcher{temporary, {SIGUSR1}, [this](int signal) { received.push_back(signal); }};
    survivor = SignalWatcher{std::move(watcher)};
    std::raise(SIGUSR1);
    temporary.poll();
  }
  std::raise(SIGUSR1);
  survivor = {};
  EXPECT_EQ(received, Signals{SIGUSR1});
  EXPECT_EQ(get_disposition(SIGUSR1), SIG_DFL);
}

TEST_P(SignalWatcherTest, AnExceptionLosesNoOtherSignal) {
  const SignalWatcher watcher{reactor, {SIGUSR1, SIGUSR2}, [](int) { throw std::runtime_error{"failure"}; }};
  std::raise(SIGUSR1);
  std::raise(SIGUSR2);
  poll_until_idle();
  EXPECT_EQ(take_errors().size(), 2U);
}

TEST_P(SignalWatcherTest, ASignalThatCannotBeWatchedIsRejectedAndChangesNothing) {
  for (const int invalid : {0, -1, 65, SIGKILL, SIGSTOP, SIGSEGV}) {
    EXPECT_THROW(static_cast<void>(record_signals({SIGUSR1, invalid})), std::invalid_argument) << invalid;
  }
  EXPECT_THROW(static_cast<void>(record_signals({SIGUSR1, 32})), std::system_error);  // Reserved by the C library.
  EXPECT_EQ(get_disposition(SIGUSR1), SIG_DFL);
}

TEST_P(SignalWatcherTest, WatchersMayBeCreatedAndDestroyedDuringContinuousSignals) {
  const SignalWatcher permanent = record_signals({SIGUSR1});
  const std::jthread sender{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::raise(SIGUSR1);
  }};
  ASSERT_TRUE(poll_until([this] { return !received.empty(); }));
  for (int round = 0; round < 500; ++round) {
    const SignalWatcher temporary{reactor, {SIGUSR1}, [](int) {}};
    reactor.poll();
  }
  received.clear();
  EXPECT_TRUE(poll_until([this] { return !received.empty(); }));
}

TEST_P(SignalWatcherTest, AForkedChildHasThePreviousDisposition) {
  const SignalWatcher watcher = record_signals({SIGTERM});
  const pid_t child = ::fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    std::raise(SIGTERM);
    ::_exit(0);
  }
  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) << status;
  poll_until_idle();
  EXPECT_EQ(received, Signals{});
}

TEST_P(SignalWatcherTest, AForkedChildMayWatchAnInheritedSignalItself) {
  const SignalWatcher watcher = record_signals({SIGWINCH});
  run_in_child_process([] {
    std::raise(SIGWINCH);  // Ignored by default.
    Reactor child_reactor{{.backend = GetParam()}};
    int call_count = 0;
    const SignalWatcher child_watcher{child_reactor, {SIGWINCH}, [&](int) { ++call_count; }};
    std::raise(SIGWINCH);
    child_reactor.poll();
    EXPECT_EQ(call_count, 1);
  });
}

}  // namespace
}  // namespace tactus::test
