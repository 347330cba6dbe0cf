#include <fcntl.h>

#include <stdexcept>

#include <tactus/reactor/watcher.hpp>

#include "callback_slot.hpp"
#include "errors.hpp"
#include "io_handle.hpp"

namespace tactus {

using detail::Operation;

/// As a `WaitQueue` it has no permits: each event completes all current waits.
class Watcher::State final : public detail::EventHandler, public detail::WaitQueue {
 public:
  State(Reactor& reactor, int fd, Readiness readiness, Callback<void()> callback)
      : loop_{detail::get_loop(reactor)},
        handle_{*loop_, duplicate_descriptor(fd), *this},
        operation_{readiness == Readiness::readable ? Operation::readable : Operation::writable},
        callback_{std::move(callback)} {}
  ~State() override { loop_->check_thread(); }

  void set_active(bool is_active) {
    loop_->check_thread();
    is_active_ = is_active;
    if (is_active) handle_.start(operation_);
  }

  [[nodiscard]] bool has_callback() const noexcept { return static_cast<bool>(callback_); }

  void throw_if_failed() const {
    if (error_ != 0) throw detail::make_system_error(error_, "watching a descriptor");
  }

 private:
  // The duplicate stays valid if the user closes `fd` and its number is reused.
  [[nodiscard]] detail::IoDescriptor duplicate_descriptor(int fd) const {
    loop_->check_thread();
    detail::refuse_simulation(loop_->get_environment(), "a Watcher on a real descriptor");
    const int duplicate = detail::check_syscall(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "dup of a watched descriptor");
    return {loop_->get_socket_api(), duplicate};
  }

  void on_event(const detail::Event& event) override {
    if (!is_active_) return;
    error_ = event.result < 0 ? -event.result : 0;
    if (has_callback()) {
      throw_if_failed();
      handle_.start(operation_);
      callback_();
    } else {
      close();
      reopen();
    }
  }

  std::shared_ptr<detail::LoopContext> loop_;
  detail::IoHandle handle_;
  Operation operation_;
  detail::CallbackSlot<void()> callback_;
  int error_ = 0;
  bool is_active_ = false;
};

Watcher::Watcher() noexcept = default;

Watcher::Watcher(Reactor& reactor, int fd, Readiness readiness, Callback<void()> callback) {
  detail::require_callable(callback, "Watcher's callback");
  state_ = std::make_unique<State>(reactor, fd, readiness, std::move(callback));
  resume();
}

Watcher::Watcher(Reactor& reactor, int fd, Readiness readiness)
    : state_{std::make_unique<State>(reactor, fd, readiness, nullptr)} {}

Watcher::Watcher(Watcher&& other) noexcept = default;
Watcher& Watcher::operator=(Watcher&& other) noexcept = default;
Watcher::~Watcher() = default;

void Watcher::pause() {
  if (state_) state_->set_active(false);
}

void Watcher::resume() {
  if (state_) state_->set_active(true);
}

Watcher::Wait Watcher::wait_until_ready() {
  if (!state_ || state_->has_callback()) {
    throw std::logic_error{"wait_until_ready needs a Watcher that was constructed without a callback"};
  }
  return Wait{state_.get()};
}

bool Watcher::Wait::start(Waker waker) {
  static_cast<State&>(require_queue("Watcher")).set_active(true);
  return Waiter::start(waker);
}

void Watcher::Wait::finish() {
  require_closed("Watcher");
  if (const auto* state = static_cast<const State*>(get_queue())) state->throw_if_failed();
}

}  // namespace tactus
