#include <array>
#include <optional>
#include <string>
#include <vector>

#include <tactus/reactor/reactor_thread.hpp>
#include <tactus/reactor/run_on.hpp>
#include <tactus/reactor/synchronization.hpp>

#include "reactor/coroutine/sample_tasks.hpp"
#include "support/allocations.hpp"

namespace tactus::test {
namespace {

class SynchronizationTest : public TaskFixture {
 protected:
  Task<> hold_permit(Semaphore& semaphore, char name) {
    const Permit permit = co_await semaphore.acquire();
    log += name;
    co_await sleep(1s);
  }

  Task<> log_event(Event& event, char name) {
    co_await event.wait();
    log += name;
  }

  std::string log;
  std::vector<TaskHandle> tasks;
};
TEST_ON_BOTH_BACKENDS(SynchronizationTest);

TEST_P(SynchronizationTest, AnEventWakesItsWaitersInOrderEvenIfItIsResetAtOnce) {
  Event event;
  for (const char name : {'a', 'b', 'c'}) tasks.push_back(start_task(log_event(event, name)));
  tasks[1].cancel();
  event.set();
  event.reset();
  EXPECT_EQ(log, "");
  tasks.push_back(start_task(log_event(event, 'd')));
  EXPECT_EQ(log, "ac");
  event.set();
  tasks.push_back(start_task(log_event(event, 'e')));
  EXPECT_EQ(log, "acde");
}

TEST_P(SynchronizationTest, ASemaphoreAdmitsInOrderAndNobodyOvertakesAWaiter) {
  Semaphore semaphore{2};
  for (const char name : {'a', 'b', 'c', 'd', 'e'}) tasks.push_back(start_task(hold_permit(semaphore, name)));
  EXPECT_EQ(log, "ab");
  semaphore.add_permits(2);
  EXPECT_FALSE(semaphore.try_acquire());
  reactor.poll();
  EXPECT_EQ(log, "abcd");
  clock.advance(2s);
  EXPECT_EQ(log, "abcde");
  EXPECT_EQ(semaphore.get_available_count(), 4U);
}

TEST_P(SynchronizationTest, AWaiterCancelledAfterItsWakeUpPassesThePermitOn) {
  Semaphore semaphore{0};
  for (const char name : {'a', 'b'}) tasks.push_back(start_task(hold_permit(semaphore, name)));
  semaphore.add_permits(1);
  tasks[0].cancel();
  reactor.poll();
  EXPECT_EQ(log, "b");
}

TEST_P(SynchronizationTest, APermitIsReleasedOnceHoweverItIsMoved) {
  Semaphore semaphore{3};
  Permit first = semaphore.try_acquire();
  Permit second = semaphore.try_acquire();
  first = std::move(second);
  EXPECT_EQ(semaphore.get_available_count(), 2U);
  first.release();
  first.release();
  semaphore.try_acquire().detach();
  EXPECT_EQ(semaphore.get_available_count(), 2U);
}

TEST_P(SynchronizationTest, DestructionFailsTheWaitersAndLeavesPermitsInert) {
  std::optional<Mutex> mutex{std::in_place};
  std::optional<Event> event{std::in_place};
  const Permit lock = mutex->try_lock();
  EXPECT_TRUE(mutex->is_locked());
  tasks.push_back(start_task([&]() -> Task<> { static_cast<void>(co_await mutex->lock()); }));
  tasks.push_back(start_task(log_event(*event, 'a')));
  mutex.reset();
  event.reset();
  reactor.poll();
  EXPECT_FALSE(lock);
  EXPECT_EQ(take_errors().size(), 2U);
}

TEST_P(SynchronizationTest, ContendedWaitsAllocateNothingAndLetTheIterationEnd) {
  std::array<Semaphore, 2> turns{Semaphore{1}, Semaphore{0}};
  int turn_count = 0;
  for (const int index : {0, 1}) {
    tasks.push_back(start_task([&, index]() -> Task<> {
      for (;; ++turn_count, turns[1 - index].add_permits(1)) (co_await turns[index].acquire()).detach();
    }));
  }
  const AllocationCounter allocations;
  for (int i = 0; i < 10; ++i) reactor.poll();
  EXPECT_EQ(allocations.get_count(), 0U);
  EXPECT_GT(turn_count, 1000);
  tasks.clear();
}

TEST_P(SynchronizationTest, WaitingOnASecondThreadAborts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto lock_on_two_threads = [&] {
    const ReactorThread thread;
    Mutex mutex;
    run_task([&]() -> Task<> {
      (co_await mutex.lock()).release();
      static_cast<void>(co_await run_on(thread.remote(), [&] { return mutex.lock(); }));
    });
  };
  EXPECT_DEATH(lock_on_two_threads(), "awaited on two threads");
}

TEST_P(SynchronizationTest, AnEventMayBeDestroyedOnceItIsSet) {
  std::optional<Event> event{std::in_place};
  tasks.push_back(start_task(log_event(*event, 'a')));
  event->set();
  event.reset();
  reactor.poll();
  EXPECT_EQ(log, "a");
}

}  // namespace
}  // namespace tactus::test
