// The value types of a connection's interface, which need no socket.

#include <gtest/gtest.h>

#include <set>

#include <tactus/net/bytes.hpp>
#include <tactus/net/close_event.hpp>

namespace tactus::test {
namespace {

TEST(PayloadTest, CopiesShareTheirBytes) {
  const Payload payload{std::string(100, 'x')};
  EXPECT_EQ(payload.bytes(), std::string(100, 'x'));
  EXPECT_EQ(static_cast<const void*>(Payload{payload}.bytes().data()), payload.bytes().data());
  EXPECT_TRUE(Payload{}.bytes().empty());
}

TEST(CloseEventTest, EachReasonHasADistinctNameAndOnlyTwoAreClean) {
  std::set<std::string_view> names;
  for (int i = 0; i <= static_cast<int>(CloseReason::failed); ++i) {
    const auto reason = static_cast<CloseReason>(i);
    EXPECT_TRUE(names.insert(to_string(reason)).second);
    EXPECT_EQ(CloseEvent{reason}.clean(), reason == CloseReason::closed || reason == CloseReason::peer_closed);
  }
  EXPECT_EQ(to_string(CloseEvent{CloseReason::failed, {ETIMEDOUT, std::system_category()}}),
            "failed: Connection timed out");
}

}  // namespace
}  // namespace tactus::test
