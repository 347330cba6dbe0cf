#include "signal/signal_subscription.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <format>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "errors.hpp"

namespace tactus::detail {
namespace {

static_assert(std::atomic<SignalMask>::is_always_lock_free, "a signal handler may use only lock-free atomics");

struct Disposition {
  int subscriber_count = 0;
  struct sigaction previous_action{};
};

// Dispositions are process-wide, and so is this state. The handler takes no lock: it only traverses the list.
std::mutex subscription_mutex;  // Guards `dispositions` and changes to the list.
std::array<Disposition, max_signal + 1> dispositions;
std::atomic<SignalSubscription*> first_subscription{nullptr};
std::atomic<int> running_handler_count{0};

SignalMask to_signal_mask(int signal) noexcept { return SignalMask{1} << (signal - 1); }

void require_watchable(int signal) {
  const auto reject = [&](const char* reason) {
    throw std::invalid_argument{std::format("signal {} cannot be watched: {}", signal, reason)};
  };
  if (signal < 1 || signal > max_signal) reject("it is not a valid signal number");
  if (signal == SIGKILL || signal == SIGSTOP) reject("it cannot be caught");
  if (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL) {
    reject("the faulting instruction would be retried indefinitely");
  }
}

}  // namespace

SignalSubscription::SignalSubscription(const std::vector<int>& signals, SystemApi& system_api, int eventfd)
    : system_api_{system_api}, eventfd_{eventfd}, process_id_{::getpid()} {
  for (const int signal : signals) require_watchable(signal);
  const std::lock_guard lock{subscription_mutex};
  next_ = first_subscription.load();
  first_subscription = this;
  try {
    for (const int signal : signals) subscribe(signal);
  } catch (...) {
    unsubscribe_all();
    throw;
  }
}

SignalSubscription::~SignalSubscription() {
  const std::lock_guard lock{subscription_mutex};
  unsubscribe_all();
}

void SignalSubscription::handle_signal(int signal) noexcept {
  const int saved_errno = errno;
  const pid_t process_id = ::getpid();
  bool is_inherited = false;
  bool is_delivered = false;
  ++running_handler_count;
  for (SignalSubscription* entry = first_subscription; entry != nullptr; entry = entry->next_) {
    if ((entry->subscribed_ & to_signal_mask(signal)) == 0) continue;
    if (entry->process_id_ != process_id) {
      is_inherited = true;
      continue;
    }
    is_delivered = true;
    entry->received_ |= to_signal_mask(signal);
    entry->system_api_.signal_event(entry->eventfd_);
  }
  --running_handler_count;
  // A forked child inherits this handler, but not the reactors. The signal stays blocked until the handler returns, and
  // then has its previous disposition.
  if (is_inherited && !is_delivered) {
    ::sigaction(signal, &dispositions[signal].previous_action, nullptr);
    std::raise(signal);
  }
  errno = saved_errno;
}

void SignalSubscription::subscribe(int signal) {
  // The bit is set before the handler is installed, so that no signal is lost between the two.
  if ((subscribed_.fetch_or(to_signal_mask(signal)) & to_signal_mask(signal)) != 0) return;
  Disposition& disposition = dispositions[signal];
  struct sigaction action{};
  action.sa_handler = &handle_signal;
  action.sa_flags = SA_RESTART;
  // Installed even if there are subscribers, which in a forked child can be inherited ones whose handler was removed.
  if (::sigaction(signal, &action, disposition.subscriber_count == 0 ? &disposition.previous_action : nullptr) < 0) {
    const int error = errno;
    subscribed_ &= ~to_signal_mask(signal);
    throw make_system_error(error, std::format("sigaction of signal {}", signal));
  }
  ++disposition.subscriber_count;
}

void SignalSubscription::unsubscribe_all() noexcept {
  for_each_signal(subscribed_, [](int signal) {
    Disposition& disposition = dispositions[signal];
    if (--disposition.subscriber_count == 0) ::sigaction(signal, &disposition.previous_action, nullptr);
  });
  std::atomic<SignalSubscription*>* link = &first_subscription;
  while (*link != this) link = &link->load()->next_;
  *link = next_.load();
  // A handler that starts now cannot find this object. One that has started may have, and returns in microseconds.
  while (running_handler_count != 0) std::this_thread::yield();
}

}  // namespace tactus::detail
