#include <ranges>
#include <stdexcept>

#include <tactus/reactor/detail/join_awaiter.hpp>

#include "coroutine/coroutine_stack.hpp"

namespace tactus::detail {

class JoinAwaiter::Branch final : public BranchStack {
 public:
  Branch(JoinAwaiter& join, Task<> task) : BranchStack{join.waker_, std::move(task)}, join_{join} {}

 private:
  void on_finished() noexcept override {
    set_shielded(false);
    join_.on_branch_finished(take_error());
  }

  JoinAwaiter& join_;
};

JoinAwaiter::JoinAwaiter(Until until) noexcept : until_{until} {}
JoinAwaiter::JoinAwaiter(JoinAwaiter&& other) noexcept = default;

JoinAwaiter::~JoinAwaiter() {
  // The awaiter was cancelled, so it cannot receive the exception.
  if (error_ && !branches_.empty()) branches_.front()->get_root().get_loop().report(std::move(error_));
}

bool JoinAwaiter::start(Waker waker) {
  if (tasks_.empty()) {
    if (until_ == Until::all) return true;
    throw std::invalid_argument{"when_any's awaitables must not be empty"};
  }
  waker_ = waker;
  branches_.reserve(tasks_.size());
  for (Task<>& task : tasks_) branches_.push_back(std::make_unique<Branch>(*this, std::move(task)));
  for (const auto& branch : branches_ | std::views::reverse) branch->start_next();
  return false;
}

void JoinAwaiter::finish() {
  branches_.clear();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void JoinAwaiter::start_shield() { branches_.front()->set_shielded(true); }

void JoinAwaiter::expire_shield() noexcept { branches_.front()->expire_shield(); }

void JoinAwaiter::on_branch_finished(std::exception_ptr error) noexcept {
  const bool is_last = ++finished_count_ == branches_.size();
  if (!is_last && until_ == (error ? Until::success : Until::all)) return;
  error_ = std::move(error);
  CoroutineStack::continue_next(waker_);
}

}  // namespace tactus::detail
