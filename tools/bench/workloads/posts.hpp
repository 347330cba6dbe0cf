#pragma once

// Posts from another thread, over an adapter of this shape:
//
//   struct PostAdapter {
//     void post(auto task);  // From the other thread.
//     void run();            // Until `stop`.
//     void stop();           // From a task.
//   };

#include <array>
#include <functional>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "harness/job.hpp"
#include "harness/measurement.hpp"
#include "harness/process.hpp"

namespace bench {

/// The task queue that a program must add to a library that can only wake its loop.
class TaskQueue {
 public:
  /// Returns whether the loop must be woken.
  bool push(std::function<void()> task) {
    const std::lock_guard lock{mutex_};
    queued_.push_back(std::move(task));
    return queued_.size() == 1;
  }

  void run() {
    {
      const std::lock_guard lock{mutex_};
      running_.swap(queued_);
    }
    for (const auto& task : running_) task();
    running_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::function<void()>> queued_;
  std::vector<std::function<void()>> running_;
};

/// `posts senders=N`: N threads, which share a CPU, post tasks with a 16-byte capture as fast as they can. The CPU time
/// is that of all threads.
template <class PostAdapter>
void benchmark_posts(const Job& job) {
  constexpr std::size_t count = 200'000;
  constexpr std::size_t max_senders = 16;
  const std::size_t senders = job.get_integer("senders");
  PostAdapter adapter;
  std::vector<double> elapsed;
  report_metric("cpu", measure_median(3 * job.get_sample_time(), [&] {
                  alignas(128) std::array<std::size_t, max_senders> next_sequence{};
                  std::size_t finished_count = 0;
                  const auto send = [&](std::size_t* next) {
                    pin_thread(Core::load);
                    for (std::size_t i = 0; i < count / senders; ++i) adapter.post([next, i] { *next += *next == i; });
                    adapter.post([&] {
                      if (++finished_count == senders) adapter.stop();
                    });
                  };
                  const TimePoint start_time = now();
                  const double cpu_ns = measure_cpu_time([&] {
                    std::vector<std::jthread> threads;
                    threads.reserve(senders);
                    for (std::size_t i = 0; i < senders; ++i) threads.emplace_back(send, &next_sequence.at(i));
                    adapter.run();
                  });
                  elapsed.push_back(static_cast<double>((now() - start_time).count()) / count);
                  require(std::reduce(next_sequence.begin(), next_sequence.end()) == count,
                          "a post was lost or out of order");
                  return cpu_ns / count;
                }));
  report_metric("elapsed", compute_median(elapsed));
}

}  // namespace bench
