#pragma once

#include <atomic>
#include <utility>

#include "system_api.hpp"

namespace tactus::detail {

/// Lets any thread signal a reactor's eventfd while the reactor may be closing it. The descriptor is reference-counted
/// instead of locked: a sender that is preempted in `signal` closes it afterwards, and delays nobody.
class SharedEventfd {
 public:
  SharedEventfd(SystemApi& system_api, int fd) noexcept : system_api_{system_api}, fd_{fd} {}

  /// Does nothing after `close`.
  void signal() noexcept {
    for (unsigned count = reference_count_; count != 0;) {
      if (!reference_count_.compare_exchange_weak(count, count + 1)) continue;
      system_api_.signal_event(fd_);
      return release_reference();
    }
  }

  /// Takes ownership of the eventfd, and closes it once no thread is in `signal`.
  void close(IoDescriptor descriptor) noexcept {
    descriptor_ = std::move(descriptor);
    release_reference();
  }

 private:
  void release_reference() noexcept {
    if (--reference_count_ == 0) descriptor_ = {};
  }

  SystemApi& system_api_;
  int fd_;
  std::atomic<unsigned> reference_count_{1};
  IoDescriptor descriptor_;
};

}  // namespace tactus::detail
