#include "server/handler_tasks.hpp"

#include <format>
#include <stdexcept>
#include <utility>

#include "connection/close_record.hpp"
#include "connection/connection_core.hpp"

namespace tactus::detail {

/// Lives in a task's bottom frame. When the connection closes, its job follows the wake-ups which that has caused, so
/// a task that then ends at once never counts as an orphan.
class HandlerTasks::Registration final : public Link<Registration>, private CloseRecord, private Job {
 public:
  Registration(HandlerTasks& tasks, Connection connection) : CloseRecord{connection}, tasks_{tasks} {
    ++tasks_.running_count_;
  }
  ~Registration() override {
    --tasks_.running_count_;
    if (Link<Registration>::is_linked()) --tasks_.orphan_count_;
  }

  RootStack& task = *find_current_task();

 private:
  void on_closed(const CloseEvent& event) noexcept override {
    CloseRecord::on_closed(event);
    tasks_.loop_.schedule(*this, Phase::ready);
  }

  void run(Phase /*phase*/) override { tasks_.add_orphan(*this); }

  HandlerTasks& tasks_;
};

void HandlerTasks::start_handler(std::shared_ptr<const TcpServer::TaskHandler> handler, Connection connection,
                                 std::shared_ptr<void> owner) {
  start_task(run_handler(std::move(handler), connection, std::move(owner)));
}

/// Its parameters keep the handler's captures, and the handle that it may refer to, alive for as long as it runs.
// NOLINTBEGIN(performance-unnecessary-value-param)
Task<> HandlerTasks::run_handler(std::shared_ptr<const TcpServer::TaskHandler> handler, Connection connection,
                                 std::shared_ptr<void> /*owner*/) {
  // NOLINTEND(performance-unnecessary-value-param)
  try {
    const Registration registration{*this, connection};
    TaskObserver::attach(*ConnectionTable::find(connection), TaskObserver::Owner::server)
        .set_owning_task(registration.task);
    co_await (*handler)(connection);
  } catch (...) {
    if (auto* core = ConnectionTable::find(connection)) core->close(CloseReason::handler_failed, StreamEnd::incomplete);
    throw;
  }
  if (auto* core = ConnectionTable::find(connection)) TaskObserver::close_after_return(*core);
}

void HandlerTasks::on_task_ended(RootStack& task, std::exception_ptr error) noexcept {
  on_task_ended_();
  TaskSet::on_task_ended(task, std::move(error));
}

void HandlerTasks::cancel_orphans() noexcept {
  max_orphan_count_ = 0;
  next_report_time_ = TimePoint::max();
  while (orphan_count_ > 0) cancel_oldest_orphan();
}

void HandlerTasks::add_orphan(Registration& orphan) {
  orphans_.push_back(orphan);
  if (++orphan_count_ <= max_orphan_count_) return;
  const std::size_t limit = max_orphan_count_;
  const bool is_reported = loop_.now() >= next_report_time_;
  if (is_reported) next_report_time_ = loop_.now() + 10s;
  cancel_oldest_orphan();  // This may destroy the server.
  if (!is_reported) return;
  throw std::runtime_error{std::format(
      "more than {} handler tasks of one reactor have outlived their connections, so the oldest was cancelled (see "
      "ServerOptions::max_orphaned_tasks; further cancellations are not reported for 10 s)",
      limit)};
}

void HandlerTasks::cancel_oldest_orphan() noexcept {
  --orphan_count_;
  cancelled_count_.add(1);
  cancel_task(orphans_.pop_front()->task);
}

}  // namespace tactus::detail
