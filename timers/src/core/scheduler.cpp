#include <tactus/timers/scheduler.hpp>

namespace tactus {

Scheduler& Scheduler::operator=(Scheduler&& other) noexcept {
  const Scheduler previous{std::exchange(core_, std::exchange(other.core_, nullptr))};
  return *this;
}

Scheduler::~Scheduler() {
  if (core_ == nullptr) return;
  core_->close();
  core_->release();
}

}  // namespace tactus
