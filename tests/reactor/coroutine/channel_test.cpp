#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tactus/reactor/channel.hpp>
#include <tactus/reactor/when.hpp>

#include "reactor/coroutine/sample_tasks.hpp"

namespace tactus::test {
namespace {

class ChannelTest : public TaskFixture {
 protected:
  Task<> send_item(char item) {
    const bool is_sent = co_await channel->send(item);
    if (!is_sent) log += '!';
  }

  Task<> receive_all() {
    while (const std::optional<char> item = co_await channel->receive()) log += *item;
    log += '.';
  }

  std::string log;
  std::optional<Channel<char>> channel{std::in_place, reactor, 2};
  std::vector<TaskHandle> tasks;
};
TEST_ON_BOTH_BACKENDS(ChannelTest);

TEST_P(ChannelTest, SendersWaitAtTheCapacityAndALaterOneDoesNotOvertake) {
  for (const char item : {'a', 'b', 'c'}) tasks.push_back(start_task(send_item(item)));
  EXPECT_EQ(channel->size(), 2U);
  EXPECT_FALSE(channel->try_send('x'));
  tasks.push_back(spawn(reactor, send_item('d')));
  EXPECT_EQ(channel->try_receive(), 'a');
  EXPECT_EQ(channel->try_receive(), 'b');
  tasks.push_back(start_task(receive_all()));
  EXPECT_EQ(log, "cd");
  EXPECT_THROW((Channel<int>{reactor, 0}), std::invalid_argument);
}

TEST_P(ChannelTest, ClosingRefusesSendersAndDeliversWhatWasAccepted) {
  for (const char item : {'a', 'b', 'c'}) tasks.push_back(start_task(send_item(item)));
  channel->close();
  tasks.push_back(start_task(send_item('d')));
  tasks.push_back(start_task(receive_all()));
  EXPECT_EQ(log, "!!ab.");
}

TEST_P(ChannelTest, TheEndWaitsForReservedSlots) {
  tasks.push_back(start_task(receive_all()));
  run_task([&]() -> Task<> {
    auto used = co_await channel->reserve_slot();
    const auto unused = co_await channel->reserve_slot();
    channel->close();
    EXPECT_FALSE(co_await channel->reserve_slot());
    EXPECT_TRUE(used.send('a'));
    EXPECT_FALSE(used.send('b'));
    co_await yield();
    EXPECT_EQ(log, "a");
  });
  reactor.poll();
  EXPECT_EQ(log, "a.");
}

TEST_P(ChannelTest, AReceiveThatLosesARaceOrIsCancelledLeavesItsItem) {
  Channel<char> other{reactor, 1};
  tasks.push_back(
      start_task([&]() -> Task<> { log += *std::get<0>(co_await when_any(other.receive(), channel->receive())); }));
  tasks.push_back(start_task(receive_all()));
  EXPECT_TRUE(other.try_send('a') && channel->try_send('b'));
  reactor.poll();
  EXPECT_TRUE(channel->try_send('c'));
  tasks.clear();
  EXPECT_EQ(log, "ab");
  EXPECT_EQ(channel->try_receive(), 'c');
}

TEST_P(ChannelTest, AFailedTrySendLeavesAMoveOnlyItem) {
  Channel<std::unique_ptr<int>> pointers{reactor, 1};
  auto item = std::make_unique<int>(2);
  EXPECT_TRUE(pointers.try_send(std::make_unique<int>(1)));
  EXPECT_FALSE(pointers.try_send(std::move(item)));
  EXPECT_FALSE(pointers.remote().try_send(std::move(item)));  // NOLINT(bugprone-use-after-move)
  EXPECT_NE(item, nullptr);                                   // NOLINT(bugprone-use-after-move)
}

TEST_P(ChannelTest, DestructionEndsEveryWait) {
  tasks.push_back(start_task(receive_all()));
  EXPECT_TRUE(channel->try_send('a') && channel->try_send('b'));
  channel.emplace(reactor, 1);
  for (const char item : {'c', 'd'}) tasks.push_back(start_task(send_item(item)));
  channel.reset();
  reactor.poll();
  EXPECT_EQ(log, ".!");
}

TEST_P(ChannelTest, ClosingRefusesWaitingSendersThoughThereIsSpace) {
  for (const char item : {'a', 'b', 'c', 'd'}) tasks.push_back(start_task(send_item(item)));
  EXPECT_TRUE(channel->try_receive() && channel->try_receive());
  channel->close();
  tasks.push_back(start_task(receive_all()));
  EXPECT_EQ(log, "!c.");
}

}  // namespace
}  // namespace tactus::test
