// Ownership of timers and their callbacks, and what a callback may do to them.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

class TimerLifetimeTest : public GroupFixture {};
TEST_ON_BOTH_BACKENDS(TimerLifetimeTest);

TEST_P(TimerLifetimeTest, MovingKeepsTheDeadlineAndTheStartOrder) {
  std::vector<Timer> handles;
  for (const char name : std::string{"abcdefghi"}) handles.push_back(timers.after(1s, log_expiry(name)));
  std::swap(handles[0], handles[8]);
  Timer& same = handles[3];
  handles[3] = std::move(same);
  const Timer taken = std::move(handles[4]);
  EXPECT_FALSE(handles[4].pending());
  handles.erase(handles.begin() + 1);
  clock.advance(1s);
  EXPECT_EQ(fired, "acdefghi");
}

TEST_P(TimerLifetimeTest, MayBeAssignedATimerThatItsOwnCaptureHolds) {
  auto owner = std::make_unique<Timer>(timers.after(2s, log_expiry('i')));
  Timer& inner = *owner;
  Timer outer = timers.after(1s, [owner = std::move(owner)] { ADD_FAILURE(); });
  outer = std::move(inner);
  clock.advance(1h);
  EXPECT_EQ(fired, "i");
}

TEST_P(TimerLifetimeTest, TakesMoveOnlyCapturesOfAnySizeAndAlignment) {
  struct alignas(128) Aligned {
    char name = 'd';
  };
  timers.after(1s, [this, name = std::make_unique<char>('a')] { fired += *name; }).detach();
  timers.after(2s, [this, name = std::array<char, 100>{'b'}] { fired += name[0]; }).detach();
  timers.after(3s, [this, name = std::array<char, 5000>{'c'}] { fired += name[0]; }).detach();
  const Timer aligned = timers.after(4s, [this, value = Aligned{}] {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&value) % alignof(Aligned), 0U);
    fired += value.name;
  });
  clock.advance(1h);
  EXPECT_EQ(fired, "abcd");
}

TEST_P(TimerLifetimeTest, TheCallbackLivesAsLongAsItsTimerAndKeepsItsState) {
  const CaptureCounter captures;
  Timer timer = timers.after(1s, [this, name = 'a', capture = captures.make_capture()]() mutable { fired += name++; });
  clock.advance(1s);
  timer.restart(1s);
  clock.advance(1s);
  EXPECT_EQ(fired, "ab");
  EXPECT_EQ(captures.get_count(), 1);
  timer = {};
  EXPECT_EQ(captures.get_count(), 0);
}

TEST_P(TimerLifetimeTest, ADetachedCallbackLivesUntilItsLastRun) {
  const CaptureCounter captures;
  Timer timer = timers.after(1s, [this, capture = captures.make_capture()] { fired += 'x'; });
  timer.detach();
  EXPECT_FALSE(timer.cancel());
  EXPECT_EQ(timers.size(), 1U);
  EXPECT_EQ(captures.get_count(), 1);
  clock.advance(1s);
  EXPECT_EQ(fired, "x");
  EXPECT_EQ(captures.get_count(), 0);

  timer = timers.after(1s, [capture = captures.make_capture()] {});
  timer.cancel();
  timer.detach();
  EXPECT_EQ(captures.get_count(), 0);
}

TEST_P(TimerLifetimeTest, ItsCallbackMayDestroyItAndThenReadItsCaptures) {
  const CaptureCounter captures;
  std::unique_ptr<Timer> timer;
  timer = std::make_unique<Timer>(timers.after(1s, [&, capture = captures.make_capture()] {
    timer.reset();
    EXPECT_EQ(captures.get_count(), 1);
    fired += std::to_string(*capture);
  }));
  clock.advance(1h);
  EXPECT_EQ(fired, "7");
  EXPECT_EQ(captures.get_count(), 0);
}

TEST_P(TimerLifetimeTest, ItsCallbackMayMoveRestartAndDetachIt) {
  Timer second;
  Timer first = timers.after(1s, [&] {
    log_expiry()();
    if (times.size() == 1) second = std::move(first);
    second.restart(1s);
    if (times.size() == 2) second.detach();
  });
  clock.advance(1h);
  EXPECT_EQ(times, (Times{1s, 2s, 3s}));
}

TEST_P(TimerLifetimeTest, ItsCallbackMayReplaceIt) {
  Timer timer = timers.after(1s, [&] { timer = timers.after(1s, log_expiry('n')); });
  clock.advance(1h);
  EXPECT_EQ(times, Times{2s});
}

TEST_P(TimerLifetimeTest, ItsCallbackMayDestroyItsGroupAndThenThrow) {
  const CaptureCounter captures;
  auto group = std::make_unique<TimerGroup>(reactor);
  const auto destroy = [&, capture = captures.make_capture()] {
    group.reset();
    throw std::runtime_error{std::to_string(*capture)};
  };
  group->after(1s, destroy).detach();
  group->after(1s, log_expiry()).detach();
  clock.advance(1h);
  EXPECT_EQ(fired, "");
  EXPECT_EQ(take_errors(), Messages{"7"});
  EXPECT_EQ(captures.get_count(), 1);
}

TEST_P(TimerLifetimeTest, ItsCallbackMayMoveItsGroup) {
  std::optional<TimerGroup> moved;
  const Timer mover = timers.after(1s, [&] { moved.emplace(std::move(timers)); });
  const Timer later = timers.after(1s, log_expiry());
  clock.advance(1s);
  EXPECT_EQ(fired, ".");
  EXPECT_EQ(moved->stats().fired, 2U);
}

TEST_P(TimerLifetimeTest, IsInertIfEmptyOrAfterItsGroupIsDestroyed) {
  std::array<Timer, 2> inert{Timer{}, timers.after(1s, log_expiry())};
  timers = TimerGroup{reactor};
  EXPECT_EQ(inert[0].deadline(), TimePoint{});
  for (Timer& timer : inert) {
    timer.restart(1s);
    timer.restart_at(start);
    timer.restart_at(clock.wall_now());
    EXPECT_FALSE(timer.pending());
    EXPECT_FALSE(timer.cancel());
    EXPECT_EQ(timer.remaining(), 0s);
    clock.advance(1h);
    timer.detach();
  }
  EXPECT_EQ(fired, "");
}

TEST_P(TimerLifetimeTest, ACaptureMayUseTheGroupThatIsDestroyingIt) {
  const CaptureCounter captures;
  auto* group = new TimerGroup{reactor};
  auto destructor_action = call_on_destruction([&] {
    fired += &group->reactor() == &reactor ? 'y' : 'n';
    group->after(0s, [capture = captures.make_capture()] { ADD_FAILURE(); }).detach();
  });
  group->after(1s, [capture = std::move(destructor_action)] {}).detach();
  delete group;
  clock.advance(1h);
  EXPECT_EQ(fired, "y");
  EXPECT_EQ(captures.get_count(), 0);
}

TEST_P(TimerLifetimeTest, AnExceptionGoesToTheErrorHandlerAndTheIterationContinues) {
  Timer thrower = timers.after(0s, [] { throw std::runtime_error{"broken"}; });
  const Timer next = timers.after(0s, log_expiry());
  reactor.poll();
  EXPECT_EQ(fired, ".");
  thrower.restart(0s);
  reactor.poll();
  EXPECT_EQ(take_errors(), (Messages{"broken", "broken"}));
}

TEST_P(TimerLifetimeTest, TheErrorHandlerMayDestroyTheTimerAndItsGroup) {
  auto group = std::make_unique<TimerGroup>(reactor);
  Timer timer = group->every(1s, [] { throw std::runtime_error{"broken"}; });
  reactor.on_error([&](const std::exception_ptr&) {
    timer = {};
    group.reset();
    fired += 'e';
  });
  clock.advance(1h);
  EXPECT_EQ(fired, "e");
}

}  // namespace
}  // namespace tactus::test
