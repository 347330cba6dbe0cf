#include <atomic>
#include <memory>
#include <thread>

#include <tactus/reactor/cancellable_post.hpp>
#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/reactor_pool.hpp>
#include <tactus/reactor/worker_pool.hpp>
#include <tactus/timers/timer_thread.hpp>

#include "scaling/benchmark_fixture.hpp"

namespace bench {
namespace {

/// Makes a `T` whose threads run on the load's CPU, which they inherit.
template <class T>
std::unique_ptr<T> make_on_load_core(const auto&... arguments) {
  pin_thread(Core::load);
  auto object = std::make_unique<T>(arguments...);
  pin_thread(Core::subject);
  return object;
}

/// Another thread starts all the timers while the reactor is busy. The cost is that of both threads.
void run_remote_timers(BenchmarkFixture& fixture, const Measure& measure) {
  tactus::TimerGroup group{fixture.reactor};
  const tactus::RemoteTimers remote{group};
  measure([&] {
    fixture.measure_work([&] {
      std::thread{[&] {
        pin_thread(Core::load);
        for (std::size_t id = 0; id < fixture.size; ++id)
          remote.after(100us, [&fixture, id] { fixture.expiries.record_expiry(id); }).detach();
      }}.join();
    });
    spin_until(now() + 100us);
    fixture.run_until([&] { return fixture.expiries.count >= fixture.size; });
    fixture.expiries.verify_and_reset(fixture.size);
    return fixture.size;
  });
}

/// This thread starts timers that fire on a `TimerThread`. The cost is that of both threads.
void run_timer_thread(BenchmarkFixture& fixture, const Measure& measure) {
  std::atomic<Duration> longest_iteration;
  const auto timers = make_on_load_core<tactus::TimerThread>();
  timers->remote().post([&](tactus::Reactor& reactor) {
    reactor.on_slow_turn(1us, [&](Duration length) { longest_iteration = std::max(longest_iteration.load(), length); });
  });
  measure([&] {
    fixture.measure_work([&] {
      for (std::size_t id = 0; id < fixture.size; ++id)
        timers->after(100us, [&fixture, id] { fixture.expiries.record_expiry(id); }).detach();
      timers->after(100us, [remote = fixture.reactor.remote()] { remote.stop(); }).detach();
      fixture.reactor.run();
    });
    fixture.record_iteration(longest_iteration.exchange({}).count());
    fixture.expiries.verify_and_reset(fixture.size);
    return fixture.size;
  });
}

/// Jobs that do nothing, submitted at once. The cost is that of all threads.
void run_worker_pool(BenchmarkFixture& fixture, const Measure& measure) {
  const auto pool = make_on_load_core<tactus::WorkerPool>(tactus::WorkerOptions{.max_queued = fixture.size});
  measure([&] {
    const auto done = [&fixture](const tactus::Outcome<std::size_t>& id) {
      fixture.expiries.record_expiry(id.value());
      if (fixture.expiries.count == fixture.size) fixture.reactor.stop();
    };
    fixture.measure_work([&] {
      for (std::size_t id = 0; id < fixture.size; ++id) {
        const auto work = [id] { return id; };
        pool->submit(fixture.reactor, work, done).detach();
      }
    });
    fixture.run();
    fixture.expiries.verify_and_reset(fixture.size);
    return fixture.size;
  });
}

/// The size is the number of reactors, all idle, so that each has an equal share of the selections.
Scenario make_selection_scenario(const tactus::Remote& (tactus::ReactorPool::*select_reactor)() const) {
  return [=](BenchmarkFixture& fixture, const Measure& measure) {
    const auto pool = make_on_load_core<tactus::ReactorPool>(fixture.size);
    measure([&] {
      constexpr std::size_t count = 4096;
      std::size_t first_count = 0;
      const tactus::Remote& first = (*pool)[0];
      fixture.run_operations(count,
                             [&](std::size_t) { first_count += std::invoke(select_reactor, pool) == first ? 1 : 0; });
      require(first_count < count, "the same reactor was always selected");
      return count;
    });
  };
}

/// All are posted before any runs, and then the later half is cancelled.
void run_cancellable_posts(BenchmarkFixture& fixture, const Measure& measure) {
  const tactus::Remote remote = fixture.reactor.remote();
  measure([&] {
    std::vector<tactus::CancellablePost> posts(fixture.size);
    fixture.measure_work([&] {
      for (std::size_t id = 0; id < fixture.size; ++id)
        posts[id] = {remote, [&fixture, id] { fixture.expiries.record_expiry(id); }};
      posts.resize(fixture.size / 2);
    });
    fixture.run_until([&] { return remote.load().queued_posts == 0; });
    fixture.measure_work([&] { posts.clear(); });
    fixture.expiries.verify_and_reset(fixture.size / 2);
    return fixture.size;
  });
}

/// All are posted before any runs, and read after all have, so none is waited for.
void run_future_posts(BenchmarkFixture& fixture, const Measure& measure) {
  const tactus::Remote remote = fixture.reactor.remote();
  measure([&] {
    std::vector<std::future<std::size_t>> futures(fixture.size);
    fixture.measure_work([&] {
      for (std::size_t id = 0; id < fixture.size; ++id)
        futures[id] = tactus::post_with_future(remote, [id] { return id; });
    });
    fixture.run_until([&] { return remote.load().queued_posts == 0; });
    fixture.run_operations(fixture.size, [&](std::size_t id) { fixture.expiries.record_expiry(futures[id].get()); });
    fixture.expiries.verify_and_reset(fixture.size);
    return fixture.size;
  });
}

}  // namespace

Scenarios get_thread_scenarios() {
  return {{"remote-timers", run_remote_timers},
          {"timer-thread", run_timer_thread},
          {"worker-pool", run_worker_pool},
          {"pool-next", make_selection_scenario(&tactus::ReactorPool::next)},
          {"pool-least-loaded", make_selection_scenario(&tactus::ReactorPool::least_loaded)},
          {"cancellable-posts", run_cancellable_posts},
          {"future-posts", run_future_posts}};
}

}  // namespace bench
