#include "connection/receiver.hpp"

#include <string>
#include <vector>

#include "buffer_fixture.hpp"

namespace tactus::detail {
namespace {

class ReceiverTest : public BufferFixture {
 protected:
  ReceiverTest() { receiver.resume(PauseReason::no_handler); }

  /// Consumes one line in each call.
  auto get_line_consumer() {
    return [this](Bytes bytes) {
      ++call_count;
      const std::size_t size = bytes.find('\n') + 1;
      if (size > 0) lines.emplace_back(bytes.substr(0, size - 1));
      return size;
    };
  }

  Receiver receiver;
  std::vector<std::string> lines;
  int call_count = 0;
};

TEST_F(ReceiverTest, BuffersOnlyWhatIsNotConsumedAndDoesNotOfferItAgain) {
  receiver.receive(account, "a\nb\nc", get_line_consumer());
  EXPECT_EQ(receiver.get_buffer().view(), "c");
  EXPECT_TRUE(receiver.wants_input());
  receiver.deliver_buffered(get_line_consumer());
  EXPECT_EQ(call_count, 3);
  receiver.receive(account, "d\n", get_line_consumer());
  EXPECT_EQ(lines, (std::vector<std::string>{"a", "b", "cd"}));
  EXPECT_EQ(usage.get(), 0U);
}

TEST_F(ReceiverTest, NoPauseReasonUndoesAnother) {
  const std::vector reasons{PauseReason::user, PauseReason::backpressure, PauseReason::no_reader, PauseReason::relay};
  for (const PauseReason reason : reasons) receiver.pause(reason);
  receiver.receive(account, "a\n", get_line_consumer());
  for (const PauseReason reason : reasons) {
    EXPECT_FALSE(receiver.has_deliverable_input());
    EXPECT_FALSE(receiver.can_deliver_end());
    receiver.resume(reason);
  }
  receiver.deliver_buffered(get_line_consumer());
  EXPECT_EQ(lines, std::vector<std::string>{"a"});
  EXPECT_TRUE(receiver.can_deliver_end());
}

TEST_F(ReceiverTest, AnIgnoredReasonPausesNothing) {
  receiver.pause(PauseReason::backpressure);
  receiver.set_ignored(PauseReason::backpressure);
  receiver.pause(PauseReason::backpressure);
  EXPECT_TRUE(receiver.wants_input());
}

TEST_F(ReceiverTest, TheMemoryBudgetStopsReadsButNotDelivery) {
  receiver.pause(PauseReason::memory);
  receiver.receive(account, "a\n", get_line_consumer());
  EXPECT_EQ(lines.size(), 1U);
  EXPECT_FALSE(receiver.wants_input());
}

TEST_F(ReceiverTest, WithoutAHandlerItReadsOnceAndDeliversNothing) {
  receiver.pause(PauseReason::no_handler);
  EXPECT_TRUE(receiver.wants_input());
  receiver.receive(account, "a\n", get_line_consumer());
  EXPECT_EQ(call_count, 0);
  EXPECT_FALSE(receiver.wants_input());
}

TEST_F(ReceiverTest, AConsumerThatPausesOrIsReplacedHasNotRefusedItsInput) {
  receiver.receive(account, "a\n", [&](Bytes) {
    ++call_count == 1 ? receiver.on_consumer_changed() : receiver.pause(PauseReason::user);
    return 0UZ;
  });
  EXPECT_EQ(call_count, 2);
  receiver.resume(PauseReason::user);
  EXPECT_TRUE(receiver.has_deliverable_input());
}

}  // namespace
}  // namespace tactus::detail
