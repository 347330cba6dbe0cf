#pragma once

#include <tactus/timers/detail/timer_core.hpp>

namespace tactus::detail {

/// Keeps a core alive across callbacks that may destroy its group and all its timers.
class CoreReference {
 public:
  explicit CoreReference(TimerCore& core) noexcept : core_{core} { core.retain(); }
  CoreReference(const CoreReference&) = delete;
  CoreReference& operator=(const CoreReference&) = delete;
  ~CoreReference() { core_.release(); }

 private:
  TimerCore& core_;
};

}  // namespace tactus::detail
