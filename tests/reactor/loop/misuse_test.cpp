#include <functional>
#include <memory>
#include <stdexcept>
#include <thread>

#include <tactus/reactor/cancellable_post.hpp>
#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/run_on.hpp>
#include <tactus/reactor/signal_watcher.hpp>
#include <tactus/reactor/watcher.hpp>
#include <tactus/timers/timer_group.hpp>

#include "reactor/coroutine/task_fixture.hpp"

namespace tactus::test {
namespace {

class EmptyCallbackTest : public ReactorTest {};
TEST_ON_BOTH_BACKENDS(EmptyCallbackTest);

TEST_P(EmptyCallbackTest, IsRejectedWhereACallbackIsRequired) {
  void (*const null)() = nullptr;
  const Remote remote = reactor.remote();
  WorkerPool pool{{.threads = 1}};
  EXPECT_THROW(remote.post(null), std::invalid_argument);
  EXPECT_THROW(remote.post(std::function<void(Reactor&)>{}), std::invalid_argument);
  EXPECT_THROW(CancellablePost(remote, null).detach(), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(post_with_future(remote, null)), std::invalid_argument);
  EXPECT_THROW(Watcher(reactor, 0, Readiness::readable, null).pause(), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(SignalWatcher(reactor, {SIGUSR1}, {})), std::invalid_argument);
  EXPECT_THROW(pool.submit(reactor, null, [](const Outcome<void>&) {}).detach(), std::invalid_argument);
  EXPECT_THROW(pool.submit(reactor, [] {}, Callback<void(Outcome<void>)>{}).detach(), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(run_on(pool, null)), std::invalid_argument);
  EXPECT_THROW(spawn(reactor, std::function<Task<>()>{}).detach(), std::invalid_argument);
}

TEST_P(EmptyCallbackTest, ClearsAnOptionalHandler) {
  reactor.on_slow_turn(0ns, [](Duration) { ADD_FAILURE() << "the handler was not cleared"; });
  reactor.on_slow_turn(0ns, std::function<void(Duration)>{});
  reactor.remote().post([] { std::this_thread::sleep_for(1ms); });
  reactor.poll();
  EXPECT_TRUE(take_errors().empty());
}

class MisuseDeathTest : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

  struct Objects {
    Reactor reactor{{.backend = GetParam()}};
    TimerGroup timers{reactor};
    Watcher watcher{reactor, timers.native_handle(), Readiness::readable, [] {}};
    Waker waker;
    TaskHandle task = spawn(reactor, [this]() -> Task<> { co_await ExposeWaker{&waker}; });
  };

  /// Expects an abort if a second thread calls `use` while the first runs the reactor.
  static void expect_wrong_thread_abort(void (*use)(Objects&)) {
    const auto call_from_other_thread = [use] {
      Objects objects;
      objects.reactor.remote().post([&] { std::jthread{use, std::ref(objects)}.join(); });
      objects.reactor.poll();
    };
    EXPECT_DEATH(call_from_other_thread(), "outside its reactor's thread");
  }
};
TEST_ON_BOTH_BACKENDS(MisuseDeathTest);

TEST_P(MisuseDeathTest, ACallFromTheWrongThreadAborts) {
  expect_wrong_thread_abort([](Objects& objects) { objects.timers.after(1s, [] {}).detach(); });
  expect_wrong_thread_abort([](Objects& objects) { objects.reactor.on_error({}); });
  expect_wrong_thread_abort([](Objects& objects) { objects.reactor.report(std::make_exception_ptr(0)); });
  expect_wrong_thread_abort([](Objects& objects) { SignalWatcher watcher(objects.reactor, {SIGUSR1}, [](int) {}); });
  expect_wrong_thread_abort([](Objects& objects) { objects.watcher = {}; });
  expect_wrong_thread_abort([](Objects& objects) { objects.waker.wake(); });
  expect_wrong_thread_abort([](Objects& objects) { objects.waker.resume(); });
  expect_wrong_thread_abort([](Objects& objects) { objects.task.cancel(); });
}

TEST_P(MisuseDeathTest, DestroyingAReactorFromItsOwnCallbackAborts) {
  const auto destroy_reactor = [] {
    auto reactor = std::make_unique<Reactor>(ReactorOptions{.backend = GetParam()});
    reactor->remote().post([&] { reactor.reset(); });
    reactor->poll();
  };
  EXPECT_DEATH(destroy_reactor(), "destroyed from one of its own callbacks");
}

TEST_P(MisuseDeathTest, DestroyingAWorkerPoolFromItsOwnJobAborts) {
  const auto destroy_pool = [] {
    Reactor reactor{{.backend = GetParam()}};
    auto pool = std::make_unique<WorkerPool>();
    WorkerPool& submitter = *pool;
    submitter.submit(reactor, [&] { pool.reset(); }, [&](const Outcome<void>&) { reactor.stop(); }).detach();
    reactor.run();
  };
  EXPECT_DEATH(destroy_pool(), "destroyed from one of its own jobs");
}

TEST_P(MisuseDeathTest, APostThatWaitsForItselfAborts) {
  const auto wait_for_self = [] {
    Reactor reactor{{.backend = GetParam()}};
    CancellablePost post;
    post = {reactor.remote(), [&] { post.wait(); }};
    reactor.poll();
  };
  EXPECT_DEATH(wait_for_self(), "called from the callback that it waits for");
}

}  // namespace
}  // namespace tactus::test
