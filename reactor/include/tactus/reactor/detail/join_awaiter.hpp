#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include <tactus/reactor/task.hpp>

namespace tactus::detail {

/// Awaits tasks concurrently, each on its own `CoroutineStack`.
class JoinAwaiter {
 public:
  static constexpr bool is_single_use = true;

  enum class Until : std::uint8_t { all, any, success };

  explicit JoinAwaiter(Until until) noexcept;
  JoinAwaiter(JoinAwaiter&& other) noexcept;
  ~JoinAwaiter();

  void add(Task<> task) { tasks_.push_back(std::move(task)); }

  bool start(Waker waker);
  void finish();

  /// After `start`: while a task is shielded, cancelling its awaiter waits for it. Shielding throws `std::length_error`
  /// if the awaiter is nested too deeply.
  void start_shield();
  void expire_shield() noexcept;

 private:
  class Branch;

  void on_branch_finished(std::exception_ptr error) noexcept;

  std::vector<Task<>> tasks_;
  std::vector<std::unique_ptr<Branch>> branches_;
  std::size_t finished_count_ = 0;
  std::exception_ptr error_;  // NOLINT(bugprone-throw-keyword-missing)
  Waker waker_;
  Until until_;
};

}  // namespace tactus::detail
