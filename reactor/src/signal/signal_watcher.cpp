#include <array>
#include <stdexcept>
#include <utility>

#include <tactus/reactor/detail/intrusive_list.hpp>
#include <tactus/reactor/signal_watcher.hpp>

#include "callback_slot.hpp"
#include "errors.hpp"
#include "io_handle.hpp"
#include "signal/signal_subscription.hpp"

namespace tactus {

/// Its permits as a `WaitQueue` are the signals that are kept for tasks.
class SignalWatcher::State final : public detail::EventHandler, public detail::WaitQueue {
 public:
  State(std::shared_ptr<detail::LoopContext> loop, const std::vector<int>& signals)
      : loop_{std::move(loop)},
        eventfd_{*loop_, detail::check_syscall(loop_->get_system_api().open_event(), "eventfd"), *this,
                 detail::HandleKind::timer},
        subscription_{signals, loop_->get_system_api(), eventfd_.fd()} {
    eventfd_.start(detail::Operation::readable);
  }
  ~State() override { loop_->check_thread(); }

  void set_callback(Callback<void(int)> callback) noexcept { callback_ = std::move(callback); }
  [[nodiscard]] bool has_callback() const noexcept { return static_cast<bool>(callback_); }
  int pop_signal() noexcept { return kept_signals_.pop_front()->signal; }

 private:
  struct Delivery : detail::Link<Delivery> {
    int signal = 0;
  };

  void on_event(const detail::Event& event) override {
    if (event.result < 0) throw detail::make_system_error(-event.result, "watching for signals");
    // Cleared first, so that a signal which `take_received` misses leaves the eventfd readable.
    loop_->get_system_api().clear_event(eventfd_.fd());
    eventfd_.start(detail::Operation::readable);

    // A callback that destroys this object thereby unlinks the remaining deliveries.
    detail::IntrusiveList<Delivery> batch;
    detail::for_each_signal(subscription_.take_received(), [&](int signal) {
      deliveries_[signal].signal = signal;
      if (has_callback()) {
        batch.push_back(deliveries_[signal]);
      } else if (!deliveries_[signal].is_linked()) {
        kept_signals_.push_back(deliveries_[signal]);
        release();
      }
    });
    batch.drain([this](const Delivery& delivery) { loop_->invoke_and_report([&] { callback_(delivery.signal); }); });
  }

  std::shared_ptr<detail::LoopContext> loop_;
  detail::IoHandle eventfd_;
  detail::SignalSubscription subscription_;
  detail::CallbackSlot<void(int)> callback_;
  std::array<Delivery, detail::max_signal + 1> deliveries_;
  detail::IntrusiveList<Delivery> kept_signals_;
};

SignalWatcher::SignalWatcher() noexcept = default;

SignalWatcher::SignalWatcher(Reactor& reactor, const std::vector<int>& signals, Callback<void(int)> callback) {
  detail::require_callable(callback, "SignalWatcher's callback");
  *this = SignalWatcher{reactor, signals};
  state_->set_callback(std::move(callback));
}

SignalWatcher::SignalWatcher(Reactor& reactor, const std::vector<int>& signals) {
  auto loop = detail::get_loop(reactor);
  loop->check_thread();
  detail::refuse_simulation(loop->get_environment(), "a SignalWatcher");
  state_ = std::make_unique<State>(std::move(loop), signals);
}

SignalWatcher::SignalWatcher(SignalWatcher&& other) noexcept = default;
SignalWatcher& SignalWatcher::operator=(SignalWatcher&& other) noexcept = default;
SignalWatcher::~SignalWatcher() = default;

SignalWatcher::Wait SignalWatcher::wait_for_signal() {
  if (!state_ || state_->has_callback()) {
    throw std::logic_error{"wait_for_signal needs a SignalWatcher that was constructed without a callback"};
  }
  return Wait{state_.get()};
}

int SignalWatcher::Wait::finish() { return static_cast<State&>(require_permit("SignalWatcher")).pop_signal(); }

}  // namespace tactus
