// Standalone Asio's coroutines, without locks where one thread is enough, with a named executor, and with a `try_` call
// before each wait. It has no semaphore, event or task group, so these are its usual substitutes: a channel of tokens,
// a timer that is cancelled, and `co_spawn` with a counter.

// This version of Asio does not detect that clang has standard coroutines.
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1

#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/experimental/channel.hpp>
#include <asio/experimental/concurrent_channel.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/redirect_error.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>

#include <thread>
#include <utility>

#include "workloads/tasks.hpp"

namespace bench {
namespace {

using std::size_t;
using Executor = asio::io_context::executor_type;
template <class T = void>
using Task = asio::awaitable<T, Executor>;
constexpr asio::use_awaitable_t<Executor> use_task;

class Event {
 public:
  explicit Event(asio::io_context& context) : timer_{context, TimePoint::max()} {}

  void signal() { timer_.cancel(); }
  auto wait() { return timer_.async_wait(asio::redirect_error(use_task, error_)); }

 private:
  asio::basic_waitable_timer<TimePoint::clock, asio::wait_traits<TimePoint::clock>, Executor> timer_;
  asio::error_code error_;
};

class TaskAdapter {
 public:
  ~TaskAdapter() { work_.reset(); }

  size_t pass_messages(size_t count, size_t capacity) {
    asio::experimental::channel<Executor, void(asio::error_code, size_t)> channel{context_, capacity};
    spawn(context_, send_all(channel, count));
    spawn(context_, receive_all(channel, count));
    return run(context_);
  }

  size_t pass_remote_messages(size_t count, size_t capacity) {
    asio::experimental::concurrent_channel<Executor, void(asio::error_code, size_t)> channel{shared_context_, capacity};
    asio::co_spawn(remote_context_.get_executor(), send_all(channel, count),
                   asio::bind_executor(shared_context_, [](std::exception_ptr) {}));
    spawn(shared_context_, receive_all(channel, count));
    return run(shared_context_);
  }

  size_t pass_permit(size_t count, size_t task_count) {
    asio::experimental::channel<Executor, void(asio::error_code, bool)> semaphore{context_, 1};
    semaphore.try_send(asio::error_code{}, true);
    const auto take_turns = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        if (!semaphore.try_send(asio::error_code{}, true)) co_await semaphore.async_send({}, true, use_task);
        ++observed_count_;
        semaphore.try_receive([](auto...) {});
      }
    };
    const auto add_permit = [&]() -> Task<> { co_return static_cast<void>(semaphore.try_receive([](auto...) {})); };
    for (size_t i = 0; i < task_count; ++i) spawn(context_, take_turns());
    spawn(context_, add_permit());
    return run(context_);
  }

  size_t signal_waiters(size_t count, size_t task_count) {
    Event started{context_};
    Event finished{context_};
    const auto wait_repeatedly = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        co_await started.wait();
        if (++observed_count_ % task_count == 0) finished.signal();
      }
    };
    const auto signal_repeatedly = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        started.signal();
        co_await finished.wait();
      }
    };
    for (size_t i = 0; i < task_count; ++i) spawn(context_, wait_repeatedly());
    spawn(context_, signal_repeatedly());
    return run(context_);
  }

  size_t spawn_tasks(size_t count, size_t batch_size) {
    Event joined{context_};
    const auto increment = [&]() -> Task<> {
      co_await asio::post(context_, use_task);
      if (++observed_count_ % batch_size == 0) joined.signal();
    };
    const auto spawn_batches = [&]() -> Task<> {
      for (size_t i = 0; i < count / batch_size; ++i) {
        for (size_t j = 0; j < batch_size; ++j) spawn(context_, increment());
        co_await joined.wait();
      }
    };
    spawn(context_, spawn_batches());
    return run(context_);
  }

  size_t call_remote(size_t count, size_t task_count) {
    const auto return_one = []() -> Task<size_t> { co_return 1; };
    const auto call_repeatedly = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        const size_t result = co_await asio::co_spawn(remote_context_.get_executor(), return_one(), use_task);
        observed_count_ += result;
      }
    };
    for (size_t i = 0; i < task_count; ++i) spawn(shared_context_, call_repeatedly());
    return run(shared_context_);
  }

 private:
  static void spawn(asio::io_context& context, Task<> task) {
    asio::co_spawn(context.get_executor(), std::move(task), asio::detached);
  }

  static Task<> send_all(auto& channel, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      if (!channel.try_send(asio::error_code{}, i)) co_await channel.async_send({}, i, use_task);
    }
  }

  Task<> receive_all(auto& channel, size_t count) {
    for (size_t i = 0, item = 0; i < count; ++i) {
      if (!channel.try_receive([&](asio::error_code, size_t value) { item = value; })) {
        item = co_await channel.async_receive(use_task);
      }
      if (item == i) ++observed_count_;
    }
  }

  size_t run(asio::io_context& context) {
    context.restart();
    context.run();
    return std::exchange(observed_count_, 0);
  }

  asio::io_context context_{ASIO_CONCURRENCY_HINT_UNSAFE};
  asio::io_context shared_context_{1};
  asio::io_context remote_context_{1};
  asio::executor_work_guard<Executor> work_{remote_context_.get_executor()};
  std::jthread thread_{[this] {
    pin_thread(Core::load);
    remote_context_.run();
  }};
  size_t observed_count_ = 0;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_job(argc, argv, bench::make_task_workloads<bench::TaskAdapter>()); }
