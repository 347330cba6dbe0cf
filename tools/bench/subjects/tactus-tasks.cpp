// tactus's coroutine primitives. TACTUS_BACKEND selects the back end.

#include <tactus/reactor/channel.hpp>
#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/reactor_thread.hpp>
#include <tactus/reactor/run_on.hpp>
#include <tactus/reactor/run_until_complete.hpp>
#include <tactus/reactor/synchronization.hpp>
#include <tactus/reactor/task_group.hpp>
#include <tactus/reactor/when.hpp>

#include "workloads/tasks.hpp"

namespace bench {
namespace {

using std::size_t;
using tactus::Task;

class TaskAdapter {
 public:
  TaskAdapter() {
    tactus::post_with_future(thread_.remote(), [] { pin_thread(Core::load); }).get();
  }

  size_t pass_messages(size_t count, size_t capacity) {
    tactus::Channel<size_t> channel{reactor_, capacity};
    return run(tactus::when_all(send_all(channel, count), receive_all(channel, count)));
  }

  size_t pass_remote_messages(size_t count, size_t capacity) {
    tactus::Channel<size_t> channel{reactor_, capacity};
    const tactus::RemoteChannel<size_t> remote = channel.remote();
    return run(tactus::when_all(tactus::run_on(thread_.remote(), [&] { return send_all(remote, count); }),
                                receive_all(channel, count)));
  }

  size_t pass_permit(size_t count, size_t task_count) {
    tactus::Semaphore semaphore{0};
    const auto take_turns = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        const tactus::Permit permit = co_await semaphore.acquire();
        ++observed_count_;
      }
    };
    const auto add_permit = [&]() -> Task<> { co_return semaphore.add_permits(1); };
    return run(tactus::when_all(run_copies(task_count, take_turns), add_permit()));
  }

  size_t signal_waiters(size_t count, size_t task_count) {
    tactus::Event started;
    tactus::Event finished;
    const auto wait_repeatedly = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        co_await started.wait();
        if (++observed_count_ % task_count == 0) signal(finished);
      }
    };
    const auto signal_repeatedly = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        signal(started);
        co_await finished.wait();
      }
    };
    return run(tactus::when_all(run_copies(task_count, wait_repeatedly), signal_repeatedly()));
  }

  size_t spawn_tasks(size_t count, size_t batch_size) {
    const auto increment = [&]() -> Task<> {
      co_await tactus::yield();
      ++observed_count_;
    };
    const auto spawn_batches = [&]() -> Task<> {
      for (size_t i = 0; i < count / batch_size; ++i) {
        tactus::TaskGroup group{reactor_};
        for (size_t j = 0; j < batch_size; ++j) group.spawn_task(increment());
        co_await group.join_tasks();
      }
    };
    return run(spawn_batches());
  }

  size_t call_remote(size_t count, size_t task_count) {
    const auto call_repeatedly = [&]() -> Task<> {
      for (size_t i = 0; i < count / task_count; ++i) {
        const size_t result = co_await tactus::run_on(thread_.remote(), [] { return 1UZ; });
        observed_count_ += result;
      }
    };
    return run(run_copies(task_count, call_repeatedly));
  }

 private:
  static void signal(tactus::Event& event) {
    event.set();
    event.reset();
  }

  static Task<> send_all(auto& channel, size_t count) {
    for (size_t i = 0; i < count; ++i) co_await channel.send(i);
  }

  Task<> receive_all(tactus::Channel<size_t>& channel, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      if (co_await channel.receive() == i) ++observed_count_;
    }
  }

  static Task<> run_copies(size_t count, const auto& make_task) {
    std::vector<Task<>> tasks(count);
    for (Task<>& task : tasks) task = make_task();
    co_await tactus::when_all(std::move(tasks));
  }

  size_t run(auto task) {
    tactus::run_until_complete(reactor_, std::move(task));
    return std::exchange(observed_count_, 0);
  }

  tactus::Reactor reactor_;
  tactus::ReactorThread thread_;
  size_t observed_count_ = 0;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_job(argc, argv, bench::make_task_workloads<bench::TaskAdapter>()); }
