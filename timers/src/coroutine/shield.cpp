#include <algorithm>

#include <tactus/timers/shield.hpp>

namespace tactus::detail {

ShieldAwaiter::ShieldAwaiter(Delay limit, Task<> section) : limit_{sleep(limit)} { join_.add(std::move(section)); }

bool ShieldAwaiter::start(Waker waker) {
  limit_.start_timer(waker, [this] { join_.expire_shield(); });
  start_under_deadline(join_, waker, std::max(waker.get_deadline(), limit_.timer_.deadline()));
  join_.start_shield();
  return false;
}

}  // namespace tactus::detail
