#pragma once

#include <sys/types.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

#include "system_api.hpp"

namespace tactus::detail {

constexpr int max_signal = 64;

/// Bit `n - 1` stands for signal `n`.
using SignalMask = std::uint64_t;

/// Calls `visit` with each signal in `mask`, in ascending order.
template <class Visit>
void for_each_signal(SignalMask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask) + 1);
}

/// One watcher's registration with the process's signal handler, which records a signal here and then signals an
/// eventfd. Any thread may construct or destroy one.
class SignalSubscription {
 public:
  /// Throws as `SignalWatcher` does. `eventfd` must be non-blocking and outlive this object.
  SignalSubscription(const std::vector<int>& signals, SystemApi& system_api, int eventfd);
  SignalSubscription(const SignalSubscription&) = delete;
  SignalSubscription& operator=(const SignalSubscription&) = delete;
  /// Once this returns, no handler on any thread accesses the eventfd.
  ~SignalSubscription();

  /// The signals that were received since the last call.
  [[nodiscard]] SignalMask take_received() noexcept { return received_.exchange(0); }

 private:
  static void handle_signal(int signal) noexcept;

  void subscribe(int signal);
  void unsubscribe_all() noexcept;

  SystemApi& system_api_;
  int eventfd_;
  pid_t process_id_;
  std::atomic<SignalMask> subscribed_{0};
  std::atomic<SignalMask> received_{0};
  std::atomic<SignalSubscription*> next_{nullptr};
};

}  // namespace tactus::detail
