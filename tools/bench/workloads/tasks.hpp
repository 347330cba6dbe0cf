#pragma once

// Coroutine primitives, over an adapter of this shape. Each function performs `count` operations, and returns how many
// it observed.
//
//   struct TaskAdapter {
//     size_t pass_messages(size_t count, size_t capacity);         // From one task to another.
//     size_t pass_remote_messages(size_t count, size_t capacity);  // The same from a task on another thread.
//     size_t pass_permit(size_t count, size_t task_count);         // Each task acquires and releases it in turn.
//     size_t signal_waiters(size_t count, size_t task_count);      // An event wakes every task, repeatedly.
//     size_t spawn_tasks(size_t count, size_t batch_size);         // Each batch is spawned and joined.
//     size_t call_remote(size_t count, size_t task_count);         // Each task awaits calls on another thread.
//   };

#include <cstddef>

#include "harness/job.hpp"
#include "harness/measurement.hpp"

namespace bench {

/// `NAME size=N`. The CPU time is that of all threads.
template <class TaskAdapter>
Workloads make_task_workloads() {
  const auto measure = [](std::size_t (TaskAdapter::*operation)(std::size_t, std::size_t), std::size_t count) {
    return [operation, count](const Job& job) {
      TaskAdapter adapter;
      const auto run_once = [&] {
        require((adapter.*operation)(count, job.get_integer("size")) == count, "an operation was lost");
      };
      report_metric("cpu", measure_median(job.get_sample_time(), [&] { return measure_cpu_time(run_once) / count; }));
    };
  };
  return {{"channel", measure(&TaskAdapter::pass_messages, 100'000)},
          {"remote-channel", measure(&TaskAdapter::pass_remote_messages, 20'000)},
          {"semaphore", measure(&TaskAdapter::pass_permit, 100'000)},
          {"event", measure(&TaskAdapter::signal_waiters, 100'000)},
          {"group", measure(&TaskAdapter::spawn_tasks, 100'000)},
          {"run-on", measure(&TaskAdapter::call_remote, 2'000)}};
}

}  // namespace bench
