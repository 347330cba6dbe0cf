#include "thread_checker.hpp"

#include "errors.hpp"

namespace tactus::detail {

void ThreadChecker::check_new_caller() const noexcept {
  const char* holder = holder_.load(std::memory_order_relaxed);
  if (holder != nullptr && holder != &thread_marker_) {
    abort_with_message("an object was used from outside its reactor's thread; post to a Remote instead");
  }
  last_caller_.store(&thread_marker_, std::memory_order_relaxed);
}

}  // namespace tactus::detail
