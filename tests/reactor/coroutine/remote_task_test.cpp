// Tasks that cross threads: `run_on` a reactor, and `RemoteChannel`.

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include <tactus/reactor/channel.hpp>
#include <tactus/reactor/reactor_thread.hpp>
#include <tactus/reactor/run_on.hpp>
#include <tactus/reactor/task_context.hpp>
#include <tactus/reactor/when.hpp>

#include "reactor/coroutine/sample_tasks.hpp"
#include "support/threads.hpp"

namespace tactus::test {
namespace {

class RemoteTaskTest : public TaskFixture {
 protected:
  void SetUp() override {
    TaskFixture::SetUp();
    if (!IsSkipped()) thread.emplace(ReactorOptions{.backend = GetParam()});
  }

  LifetimeTracker tracker;
  std::optional<ReactorThread> thread;
};
TEST_ON_BOTH_BACKENDS(RemoteTaskTest);

TEST_P(RemoteTaskTest, RunOnReturnsTheResultOrExceptionOfAFunctionOrATask) {
  run_task([&]() -> Task<> {
    const Remote remote = thread->remote();
    EXPECT_NE(co_await run_on(remote, [] { return std::this_thread::get_id(); }), std::this_thread::get_id());
    EXPECT_TRUE(co_await run_on(remote, [&](Reactor& target) { return target.remote() == remote; }));
    EXPECT_EQ(co_await run_on(remote, [] { return return_value(4); }), 4);
    EXPECT_EQ(co_await catch_error_message(run_on(remote, [] { return fail_after(0s); })), "failed");
    EXPECT_EQ(co_await with_timeout(1s, run_on(remote, [] { return get_deadline(); })), clock.now() + 1s);
    EXPECT_EQ(co_await catch_error_message(run_on(Remote{}, [] {})), TaskCancelled{}.what());
  });
}

TEST_P(RemoteTaskTest, CancellingRunOnCancelsTheRemoteTaskAndStoppingItsReactorThrows) {
  std::atomic<int> start_count{0};
  const auto wait_forever = [&]() -> Task<> {
    co_await run_on(thread->remote(), [&, token = tracker.make_token()]() -> Task<> {
      ++start_count;
      co_await sleep(never);
    });
  };
  TaskHandle task = spawn(reactor, wait_forever);
  ASSERT_TRUE(poll_until([&] { return start_count == 1; }));
  task.cancel();
  EXPECT_TRUE(wait_until([&] { return tracker.is_destroyed(); }));

  task = spawn(reactor, wait_forever);
  ASSERT_TRUE(poll_until([&] { return start_count == 2; }));
  thread.reset();
  EXPECT_TRUE(poll_until([&] { return !task.pending(); }));
  EXPECT_EQ(take_errors(), std::vector<std::string>{TaskCancelled{}.what()});
}

TEST_P(RemoteTaskTest, AChannelBoundsAndOrdersSendersOnThreeKindsOfThread) {
  constexpr int item_count = 300;
  using Item = std::pair<int, int>;
  Channel<Item> channel{reactor, 4};
  const RemoteChannel<Item> remote = channel.remote();
  const std::jthread plain_sender{[&] {
    for (int i = 0; i < item_count; ++i) EXPECT_TRUE(remote.send_blocking({0, i}));
  }};
  const auto send_all = [](auto& sender, int index) -> Task<> {
    for (int i = 0; i < item_count; ++i) EXPECT_TRUE(co_await sender.send({index, i}));
  };
  const auto receive_all = [&]() -> Task<> {
    std::array<int, 3> next{};
    for (int i = 0; i < 3 * item_count; ++i) {
      const auto [index, value] = *co_await channel.receive();
      EXPECT_EQ(value, next.at(index)++);
      EXPECT_LT(channel.size(), 4U);
    }
  };
  run_task([&]() -> Task<> {
    co_await when_all(receive_all(), send_all(channel, 1),
                      run_on(thread->remote(), [&] { return send_all(remote, 2); }));
  });
}

TEST_P(RemoteTaskTest, ItemsInTransitSurviveACloseAndACancelledSendReturnsItsSlot) {
  Channel<int> channel{reactor, 1};
  const RemoteChannel<int> remote = channel.remote();
  for (int poll_count = 0; poll_count < 6; ++poll_count) {
    EXPECT_TRUE(remote.try_send(1));
    TaskHandle sender = spawn(reactor, [&]() -> Task<> { co_await remote.send(2); });
    poll_until_idle();
    EXPECT_EQ(channel.try_receive(), 1);
    for (int i = 0; i < poll_count; ++i) reactor.poll();
    const bool was_cancelled = sender.cancel();
    poll_until_idle();
    EXPECT_EQ(channel.try_receive(), was_cancelled ? std::nullopt : std::optional{2});
  }
  EXPECT_TRUE(remote.try_send(3));
  channel.close();
  EXPECT_FALSE(remote.is_open());
  run_task([&]() -> Task<> {
    EXPECT_EQ(co_await channel.receive(), 3);
    EXPECT_EQ(co_await channel.receive(), std::nullopt);
  });
}

TEST_P(RemoteTaskTest, ClosingReleasesABlockedThreadThoughTheReactorIsNotRunning) {
  Channel<int> channel{reactor, 1};
  EXPECT_TRUE(channel.try_send(1));
  run_task([&]() -> Task<> {
    EXPECT_THROW(channel.remote().send_blocking(0), std::logic_error);
    co_return;
  });
  poll_until_idle();
  const std::jthread sender{[remote = channel.remote()] { EXPECT_FALSE(remote.send_blocking(2)); }};
  EXPECT_TRUE(wait_until([&] { return reactor.remote().load().queued_posts > 0; }));
  channel.close();
}

}  // namespace
}  // namespace tactus::test
