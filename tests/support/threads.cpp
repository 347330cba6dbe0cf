#include "threads.hpp"

#include <chrono>
#include <filesystem>
#include <iterator>
#include <stdexcept>

#include "wait_timeout.hpp"

namespace tactus::test {

bool wait_until(const std::function<bool()>& predicate) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + wait_timeout;
  while (!predicate()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(20us);
  }
  return true;
}

std::size_t count_threads() {
  // TSan starts a background thread with the program's first thread, which would be counted as a leak.
  [[maybe_unused]] static const bool first_thread_started = (std::thread{[] {}}.join(), true);
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {}));
}

void ThreadLatch::arrive_and_wait() {
  ++arrival_count_;
  if (!wait_until([this] { return released_.load(); })) throw std::runtime_error{"ThreadLatch was not released"};
}

bool ThreadLatch::wait_for_arrivals(int count) const {
  return wait_until([&] { return arrival_count_ >= count; });
}

}  // namespace tactus::test
