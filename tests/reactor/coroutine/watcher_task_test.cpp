#include <sys/eventfd.h>

#include <string>

#include <tactus/reactor/descriptor.hpp>
#include <tactus/reactor/signal_watcher.hpp>
#include <tactus/reactor/watcher.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class WatcherTaskTest : public TaskFixture {};
TEST_ON_BOTH_BACKENDS(WatcherTaskTest);

TEST_P(WatcherTaskTest, ATaskWaitsForReadinessEachTime) {
  const Descriptor counter{::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  Watcher watcher{reactor, counter.get(), Readiness::readable};
  eventfd_t total = 0;
  const TaskHandle task = start_task([&]() -> Task<> {
    for (eventfd_t value = 0;; total += value) {
      co_await watcher.wait_until_ready();
      EXPECT_EQ(::eventfd_read(counter.get(), &value), 0);
    }
  });
  for (const eventfd_t expected : {1, 2}) {
    poll_until_idle();
    ::eventfd_write(counter.get(), 1);
    EXPECT_TRUE(poll_until([&] { return total == expected; }));
  }
  watcher = {};
  reactor.poll();
  EXPECT_EQ(take_errors(), std::vector<std::string>{"the Watcher that the task was waiting for has been destroyed"});
  EXPECT_THROW(static_cast<void>(watcher.wait_until_ready()), std::logic_error);
}

TEST_P(WatcherTaskTest, SignalsAreKeptAndCoalescedUntilATaskWaits) {
  SignalWatcher signals{reactor, {SIGUSR1, SIGUSR2}};
  for (const int signal : {SIGUSR2, SIGUSR1, SIGUSR2}) {
    ::raise(signal);
    poll_until_idle();
  }
  std::vector<int> received;
  const TaskHandle task = start_task([&]() -> Task<> {
    for (;;) received.push_back(co_await signals.wait_for_signal());
  });
  EXPECT_EQ(received, (std::vector{SIGUSR2, SIGUSR1}));
  ::raise(SIGUSR1);
  EXPECT_TRUE(poll_until([&] { return received.size() == 3; }));
}

}  // namespace
}  // namespace tactus::test
