#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <tactus/net/tcp_server.hpp>

#include "buffer/single_writer_counter.hpp"
#include "task_set.hpp"

namespace tactus::detail {

/// The tasks of a server's coroutine handler on one reactor. A task whose connection has been destroyed is an *orphan*.
class HandlerTasks final : public TaskSet {
 public:
  /// `on_task_ended` must not destroy this object.
  HandlerTasks(LoopContext& loop, std::size_t max_orphan_count, Callback<void()> on_task_ended) noexcept
      : TaskSet{loop}, max_orphan_count_{max_orphan_count}, on_task_ended_{std::move(on_task_ended)} {}
  ~HandlerTasks() override { destroy_tasks(); }

  /// Runs `handler` until it first suspends. `owner` keeps this object alive while the task runs.
  void start_handler(std::shared_ptr<const TcpServer::TaskHandler> handler, Connection connection,
                     std::shared_ptr<void> owner);

  /// Cancels the current orphans, and each later one once it has had a chance to see its connection's end.
  void cancel_orphans() noexcept;

  // For any thread.

  [[nodiscard]] std::size_t get_running_count() const noexcept { return running_count_; }
  [[nodiscard]] std::uint64_t get_cancelled_count() const noexcept { return cancelled_count_.get(); }

 private:
  class Registration;

  Task<> run_handler(std::shared_ptr<const TcpServer::TaskHandler> handler, Connection connection,
                     std::shared_ptr<void> owner);
  void on_task_ended(RootStack& task, std::exception_ptr error) noexcept override;
  void add_orphan(Registration& orphan);
  void cancel_oldest_orphan() noexcept;

  std::size_t max_orphan_count_;
  Callback<void()> on_task_ended_;
  IntrusiveList<Registration> orphans_;
  std::size_t orphan_count_ = 0;
  TimePoint next_report_time_;
  std::atomic<std::size_t> running_count_{0};
  SingleWriterCounter cancelled_count_;
};

}  // namespace tactus::detail
