#pragma once

#include <algorithm>

#include <tactus/reactor/time.hpp>

namespace tactus::detail {

/// How long before a deadline a precise group wakes. It grows quickly and shrinks slowly, and so converges on about
/// the 99th percentile of the wake-up latency.
class WakeLead {
 public:
  [[nodiscard]] Duration get() const noexcept { return lead_; }

  void observe(Duration wake_up_latency) noexcept {
    lead_ = std::clamp(wake_up_latency > lead_ ? lead_ + lead_ / 8 : lead_ - lead_ / 1024, min_lead, max_lead);
  }

 private:
  static constexpr Duration min_lead = 5us;
  // The part of the lead that a wake-up does not use is spent polling, so this bounds the CPU cost on a noisy machine.
  static constexpr Duration max_lead = 100us;

  Duration lead_ = 80us;
};

}  // namespace tactus::detail
