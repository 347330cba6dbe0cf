#include "connection/sender.hpp"

#include <gtest/gtest.h>

#include "connection/writer_queue.hpp"

namespace tactus::detail {
namespace {

class SenderTest : public testing::Test {
 protected:
  static ConnectionSettings make_settings(ConnectionSettings::Role role) {
    return {role, {.high_water = 1000, .low_water = 100, .max_output = 100'000}, never, never};
  }

  /// Returns whether reading must pause.
  bool send(std::size_t size, SendCause cause) { return sender.record_send(size, backlog += size, cause, settings); }

  void write(std::size_t size) {
    sender.record_write(size);
    backlog -= size;
  }

  ConnectionSettings settings = make_settings(ConnectionSettings::Role::server);
  Sender sender;
  std::size_t backlog = 0;
};

TEST_F(SenderTest, AServersRepliesPauseItFromHighWaterToLowWater) {
  EXPECT_FALSE(send(999, SendCause::input));
  EXPECT_TRUE(send(1, SendCause::input));
  write(899);
  EXPECT_FALSE(sender.can_resume_reading(backlog, settings));
  EXPECT_FALSE(sender.try_drain(backlog, settings));
  EXPECT_TRUE(sender.is_backed_up());
  write(1);
  EXPECT_TRUE(sender.can_resume_reading(backlog, settings));
  EXPECT_TRUE(sender.try_drain(backlog, settings));
  EXPECT_FALSE(sender.is_backed_up());
}

TEST_F(SenderTest, AFeedsBacklogPausesNeitherHeartbeatsNorTheirReplies) {
  EXPECT_FALSE(send(5000, SendCause::unknown));
  sender.record_input(5);
  EXPECT_FALSE(send(5, SendCause::input));
  EXPECT_FALSE(send(5000, SendCause::unknown));
  EXPECT_TRUE(sender.is_backed_up());
}

TEST_F(SenderTest, LateRepliesThatDisregardTheBacklogPauseIt) {
  EXPECT_FALSE(send(1000, SendCause::pending_work));
  EXPECT_TRUE(send(1000, SendCause::pending_work));
}

TEST_F(SenderTest, UntrackedOutputThatFollowsAFloodOfInputPausesIt) {
  EXPECT_FALSE(send(1000, SendCause::unknown));
  sender.record_input(64 * kibibyte);
  EXPECT_TRUE(send(1000, SendCause::unknown));
}

TEST_F(SenderTest, AClientReadsUntilTheBrinkOfMaxOutputAndHasRoomForALastReply) {
  settings = make_settings(ConnectionSettings::Role::client);
  EXPECT_EQ(sender.get_limit(SendCause::input, settings), 100'000U);
  EXPECT_FALSE(send(98'999, SendCause::input));
  EXPECT_TRUE(send(1, SendCause::input));
  EXPECT_EQ(sender.get_limit(SendCause::input, settings), 200'000U);
  EXPECT_EQ(sender.get_limit(SendCause::unknown, settings), 100'000U);
  write(1);
  EXPECT_TRUE(sender.can_resume_reading(backlog, settings));
}

TEST(WriterQueueTest, CountsOnlyTheWritersThatStillWait) {
  WriterQueue queue;
  const WaitingWriter first{queue, 10};
  {
    const WaitingWriter cancelled{queue, 5};
    EXPECT_EQ(queue.get_awaited_size(), 15U);
  }
  EXPECT_EQ(queue.get_awaited_size(), 10U);
  queue.release_all(WaitingWriter::State::accepted);
  EXPECT_EQ(first.get_state(), WaitingWriter::State::accepted);
  EXPECT_EQ(queue.get_awaited_size(), 0U);
}

}  // namespace
}  // namespace tactus::detail
