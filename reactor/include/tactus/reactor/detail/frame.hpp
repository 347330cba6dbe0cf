#pragma once

#include <coroutine>
#include <cstddef>
#include <exception>
#include <span>
#include <type_traits>
#include <utility>

#include <tactus/reactor/awaitable.hpp>

namespace tactus {

template <class T>
class Task;

namespace detail {

class CoroutineStack;
class RootStack;
class Waiter;

/// The part of a `Task` that does not depend on its result. It owns the frame until that is started.
class TaskBase {
 public:
  static constexpr bool is_single_use = true;

  TaskBase(TaskBase&& other) noexcept { adopt(other.release()); }
  TaskBase& operator=(TaskBase&& other) noexcept;
  ~TaskBase();

  bool start(Waker waker);

  /// For the library.
  [[nodiscard]] std::exception_ptr take_error() noexcept { return std::exchange(error_, nullptr); }

 protected:
  TaskBase() noexcept = default;
  explicit TaskBase(Frame& frame) noexcept { adopt(&frame); }

  void rethrow_error() {
    if (error_) std::rethrow_exception(take_error());
  }

 private:
  friend class Frame;
  friend class CoroutineStack;

  void adopt(Frame* frame) noexcept;
  Frame* release() noexcept;

  Frame* frame_ = nullptr;
  std::exception_ptr error_;  // NOLINT(bugprone-throw-keyword-missing)
};

/// A base for frames and stacks, which reuses their memory.
class TaskMemory {
 public:
  static void* operator new(std::size_t size);
  static void operator delete(void* memory, std::size_t size) noexcept;

 protected:
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local std::span<const std::byte> last_allocation_;
};

/// The base of every task's promise. Results are stored in the `Task`, so a frame frees itself when it ends.
class Frame : public TaskMemory {
 public:
  template <class A>
  struct Awaiter {
    bool await_ready() { return frame.can_start_await() && awaitable.start(Waker{frame}) && frame.try_continue(); }
    void await_suspend(std::coroutine_handle<> /*handle*/) const noexcept {}
    decltype(auto) await_resume() { return awaitable.finish(); }

    Frame& frame;
    A awaitable;
  };

  /// A frame that has thrown stays suspended, so that its parameters are destroyed as in a cancellation.
  struct FinalAwaiter : std::suspend_always {
    [[nodiscard]] bool await_ready() const noexcept { return has_returned; }

    bool has_returned;
  };

  std::suspend_always initial_suspend() const noexcept { return {}; }
  FinalAwaiter final_suspend() noexcept;
  void unhandled_exception() noexcept;

  /// A temporary is referenced. An lvalue is moved in, so that cancelling this await also destroys it.
  template <class A>
  auto await_transform(A&& awaitable) {
    using Plain = std::remove_reference_t<A>;
    if constexpr (!Awaitable<Plain>) {
      static_assert(false, "co_await needs a tactus::Awaitable, such as a Task or the result of sleep, wait or read");
      return std::suspend_never{};
    } else if constexpr (std::is_lvalue_reference_v<A> || requires { Plain::is_always_moved; }) {
      static_assert(
          requires { Plain::is_single_use; },
          "co_await would move from this named awaitable: await a temporary, or write std::move");
      return Awaiter<Plain>{*this, std::move(awaitable)};  // NOLINT(bugprone-move-forwarding-reference)
    } else {
      return Awaiter<A&&>{*this, std::forward<A>(awaitable)};
    }
  }

  /// Whether an await that completes at once lets the executing task continue without suspending.
  [[nodiscard]] static bool has_await_budget() noexcept { return await_budget_ > 0; }

  /// A value that differs between any two live threads.
  [[nodiscard]] static const void* get_thread_marker() noexcept { return &await_budget_; }

  /// Whether the frame will not resume. It can stay alive for long behind a shield.
  [[nodiscard]] bool is_cancelled() const noexcept;

  static Frame& from_waker(Waker waker) noexcept { return *waker.frame_; }

  /// Sets what `Waker::get_deadline` returns, and what the tasks that the frame starts inherit. Returns the old value.
  TimePoint exchange_deadline(TimePoint deadline) noexcept { return std::exchange(deadline_, deadline); }

 protected:
  template <class Promise>
  void set_handle(Promise& promise) noexcept {
    handle_ = std::coroutine_handle<Promise>::from_promise(promise);
    if (handle_.address() == last_allocation_.data()) size_ = last_allocation_.size();
  }

  [[nodiscard]] TaskBase& get_task() const noexcept { return *task_; }

 private:
  friend class CoroutineStack;
  friend class RootStack;
  friend class TaskBase;
  friend class TaskSet;
  friend class Waiter;
  friend class tactus::Waker;

  /// Whether `object` is a local variable or a parameter of this call, or part of one.
  [[nodiscard]] bool contains(const void* object) const noexcept;

  /// False once the task is cancelled: it then stays suspended, to be destroyed.
  [[nodiscard]] bool can_start_await() const noexcept { return has_await_budget() || !is_cancelled(); }

  /// False if the task has exhausted its budget of awaits, in which case it is queued for a later iteration.
  [[nodiscard]] bool try_continue() noexcept {
    if (!has_await_budget()) return Waker{*this}.wake(), false;
    --await_budget_;
    return true;
  }

  // That of the executing task. Cancelling the task clears it.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local unsigned await_budget_ = 0;

  std::coroutine_handle<> handle_;
  TaskBase* task_ = nullptr;
  CoroutineStack* stack_ = nullptr;
  Frame* caller_ = nullptr;
  Waiter* waiter_ = nullptr;  // Set while the frame waits in a `WaitQueue`.
  TimePoint deadline_ = TimePoint::max();
  std::size_t size_ = 0;
  std::size_t depth_ = 0;  // One for the bottom frame of a stack.
};

/// Starts `awaitable` as if `deadline` were the tightest around it.
template <Awaitable A>
bool start_under_deadline(A& awaitable, Waker waker, TimePoint deadline) {
  struct Scope {
    ~Scope() { frame.exchange_deadline(outer_deadline); }
    Frame& frame;
    TimePoint outer_deadline;
  };
  Frame& frame = Frame::from_waker(waker);
  const Scope scope{frame, frame.exchange_deadline(deadline)};
  return awaitable.start(waker);
}

template <class T>
class Promise : public Frame {
 public:
  Task<T> get_return_object() noexcept {
    set_handle(*this);
    return Task<T>{*this};
  }

  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    static_cast<Task<T>&>(get_task()).value_.emplace(std::forward<Value>(value));
  }
};

template <>
class Promise<void> : public Frame {
 public:
  Task<void> get_return_object() noexcept;
  void return_void() const noexcept {}
};

}  // namespace detail

inline TimePoint Waker::get_deadline() const noexcept { return frame_->deadline_; }

}  // namespace tactus
