#include <algorithm>
#include <stdexcept>
#include <utility>

#include <tactus/reactor/task_group.hpp>

#include "coroutine/coroutine_stack.hpp"

namespace tactus {
namespace detail {

/// A task's exception. It goes to the reactor's error handler unless it is rethrown to someone.
struct TaskFailure {
  TaskFailure(std::shared_ptr<LoopContext> owner, std::exception_ptr thrown) noexcept
      : loop{std::move(owner)}, error{std::move(thrown)} {}
  ~TaskFailure() { report_if_unobserved(); }

  void report_if_unobserved() noexcept {
    if (!std::exchange(is_observed, true)) loop->report(error);
  }

  [[noreturn]] void rethrow() {
    is_observed = true;
    std::rethrow_exception(error);
  }

  std::shared_ptr<LoopContext> loop;
  std::exception_ptr error;     // NOLINT(bugprone-throw-keyword-missing)
  GroupState* group = nullptr;  ///< Set while the group that it has failed has tasks left.
  bool is_observed = false;
};

class GroupState final : public TaskSet, public std::enable_shared_from_this<GroupState>, private Job {
 public:
  struct Condition final : WaitQueue {
    explicit Condition(GroupState& owner) noexcept : group{owner} {}

    void set_permit_count(std::size_t count) noexcept {
      permit_count_ = count;
      release(0);
    }

    GroupState& group;
  };

  GroupState(std::shared_ptr<LoopContext> loop, const TaskGroupOptions& options, const TaskGroup& owner)
      : TaskSet{*loop}, shared_loop_{std::move(loop)}, options_{options} {
    loop_.check_thread();
    if (options.max_concurrency == 0) {
      throw std::invalid_argument{"TaskGroupOptions::max_concurrency must be at least 1, got 0"};
    }
    nest_in_current_task(&owner);
    update_conditions();
  }

  void spawn(Task<> task, SpawnedTaskBase& handle) {
    rethrow_failure_if_empty();
    if (failure_) {
      handle.failure_ = failure_;
      return;
    }
    if (!loop_.is_alive()) throw std::logic_error{"the TaskGroup's reactor has been destroyed"};
    RootStack& stack = add_task(std::move(task));
    stack.result = &handle;
    handle.stack_ = &stack;
    started_count_ < options_.max_concurrency ? start(stack) : queued_tasks_.push_back(stack);
    update_conditions();
  }

  void rethrow_failure_if_empty() {
    if (!failure_ || get_task_count() > 0) return;
    ++rethrown_count_;
    rethrown_failure_ = std::move(failure_);
    update_conditions();
    rethrown_failure_->rethrow();
  }

  [[nodiscard]] std::uint64_t get_rethrown_count() const noexcept { return rethrown_count_; }

  /// Every wait that began before a failure was rethrown gets that too.
  void finish_wait(std::uint64_t rethrown_count_at_start) {
    // A producer that has taken a permit may not spawn, and then the next one gets the capacity.
    if (options_.max_concurrency != SIZE_MAX || failure_) loop_.schedule_handoff(*this);
    if (rethrown_count_at_start != rethrown_count_) rethrown_failure_->rethrow();
    rethrow_failure_if_empty();
  }

  void cancel() noexcept {
    loop_.check_thread();
    const auto keep_alive = shared_from_this();  // A frame's destructor may destroy the group.
    cancel_tasks();
  }

  void shut_down() noexcept {
    loop_.check_thread();
    Link<TaskSet>::unlink();
    Job::unlink();
    destroy_tasks();
    is_empty.detach_all();
    has_capacity.detach_all();
    if (!failure_) return;
    failure_->group = nullptr;
    failure_->report_if_unobserved();
  }

  Condition is_empty{*this};      ///< It is closed while there is no task.
  Condition has_capacity{*this};  ///< Its permits are the tasks that could start.

 private:
  void start(RootStack& task) noexcept {
    ++started_count_;
    task.is_started = true;
    loop_.schedule_handoff(task);
  }

  void run(Phase /*phase*/) override { update_conditions(); }

  void on_task_ended(RootStack& task, std::exception_ptr error) noexcept override {
    if (task.is_started) {
      --started_count_;
      if (Job* next = queued_tasks_.pop_front()) start(static_cast<RootStack&>(*next));
    }
    if (error) return on_task_failed(task, std::move(error));
    deliver_result(task, task.has_returned(), failure_);
    update_conditions();
  }

  [[gnu::cold]] void on_task_failed(RootStack& task, std::exception_ptr error) noexcept {
    const auto keep_alive = shared_from_this();
    std::shared_ptr<TaskFailure> failure;
    loop_.invoke_and_report([&] { failure = std::make_shared<TaskFailure>(shared_loop_, error); });
    const bool fails_group = options_.cancel_on_error && !failure_ && failure;
    const bool is_awaited = task.result != nullptr && task.result->waker_;
    if (fails_group) (failure_ = failure)->group = this;
    deliver_result(task, false, failure);
    if (fails_group) cancel_tasks();
    update_conditions();
    if (!fails_group && !is_awaited && failure) failure->report_if_unobserved();
  }

  void on_task_abandoned(RootStack& task) noexcept override { deliver_result(task, false, failure_); }

  static void deliver_result(RootStack& task, bool has_succeeded,
                             const std::shared_ptr<TaskFailure>& failure) noexcept {
    SpawnedTaskBase* handle = std::exchange(task.result, nullptr);
    if (handle == nullptr) return;
    handle->stack_ = nullptr;
    handle->has_succeeded_ = has_succeeded;
    if (!has_succeeded) handle->failure_ = failure;
    const std::optional<Waker> waker = std::exchange(handle->waker_, std::nullopt);
    if (waker && handle->try_deliver_failure(*waker)) CoroutineStack::hand_off(*waker);
  }

  void update_conditions() noexcept {
    const std::size_t count = get_task_count();
    if (count == 0 && failure_) failure_->group = nullptr;
    count == 0 ? is_empty.close() : is_empty.reopen();
    const std::size_t claimed_count = count + (has_capacity.has_granted_waiter() ? 1 : 0);
    const std::size_t limit = failure_ ? 1 : options_.max_concurrency;
    has_capacity.set_permit_count(limit - std::min(limit, claimed_count));
  }

  const std::shared_ptr<LoopContext> shared_loop_;
  const TaskGroupOptions options_;
  IntrusiveList<Job> queued_tasks_;
  std::size_t started_count_ = 0;
  std::shared_ptr<TaskFailure> failure_;
  std::shared_ptr<TaskFailure> rethrown_failure_;
  std::uint64_t rethrown_count_ = 0;
};

SpawnedTaskBase& SpawnedTaskBase::operator=(SpawnedTaskBase&& other) noexcept {
  if (stack_ != nullptr) stack_->result = nullptr;
  stack_ = std::exchange(other.stack_, nullptr);
  if (stack_ != nullptr) stack_->result = this;
  failure_ = std::exchange(other.failure_, nullptr);
  has_succeeded_ = std::exchange(other.has_succeeded_, false);
  return *this;
}

SpawnedTaskBase::~SpawnedTaskBase() {
  if (stack_ != nullptr) stack_->result = nullptr;
}

void SpawnedTaskBase::cancel() noexcept {
  if (stack_ != nullptr) stack_->cancel();
}

bool SpawnedTaskBase::start(Waker waker) noexcept {
  if (stack_ == nullptr) return try_deliver_failure(waker);
  stack_->get_loop().check_thread();
  waker_ = waker;
  return false;
}

bool SpawnedTaskBase::try_deliver_failure(Waker waker) noexcept {
  // The exception would probably end the group's scope, and so destroy those tasks.
  GroupState* group = failure_ ? failure_->group : nullptr;
  return group == nullptr || group->contains(waker) || failure_waiter_.emplace(&group->is_empty).start(waker);
}

SpawnedTaskBase* SpawnedTaskBase::find_current() noexcept { return find_current_task()->result; }

void SpawnedTaskBase::rethrow_failure() const {
  if (has_succeeded_) return;
  if (!failure_) throw TaskCancelled{};
  failure_->rethrow();
}

}  // namespace detail

using detail::GroupState;

bool TaskGroup::Wait::start(Waker waker) {
  const auto* condition = static_cast<GroupState::Condition*>(get_queue());
  if (condition != nullptr && condition == &condition->group.is_empty && condition->group.contains(waker)) {
    throw std::logic_error{"a task cannot await join_tasks of its own TaskGroup"};
  }
  if (condition != nullptr) rethrown_count_ = condition->group.get_rethrown_count();
  return Waiter::start(waker);
}

void TaskGroup::Wait::finish() {
  if (get_queue() == nullptr) return require_closed("TaskGroup");
  static_cast<void>(take_permit());
  static_cast<GroupState::Condition*>(get_queue())->group.finish_wait(rethrown_count_);
}

TaskGroup::TaskGroup(Reactor& reactor, const TaskGroupOptions& options)
    : state_{std::make_shared<GroupState>(detail::get_loop(reactor), options, *this)} {}

TaskGroup::~TaskGroup() { state_->shut_down(); }

void TaskGroup::add_task(Task<> task, detail::SpawnedTaskBase& handle) { state_->spawn(std::move(task), handle); }

TaskGroup::Wait TaskGroup::join_tasks() noexcept { return Wait{&state_->is_empty}; }

TaskGroup::Wait TaskGroup::wait_for_capacity() noexcept { return Wait{&state_->has_capacity}; }

void TaskGroup::cancel_tasks() noexcept { state_->cancel(); }

void TaskGroup::request_stop() noexcept { state_->request_stop(); }

std::size_t TaskGroup::get_task_count() const noexcept { return state_->get_task_count(); }

}  // namespace tactus
