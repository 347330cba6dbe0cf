#include "environment.hpp"

#include <format>
#include <future>
#include <stdexcept>

#include <tactus/reactor/future_post.hpp>
#include <tactus/reactor/random.hpp>

#include "system_api.hpp"

namespace tactus {

RandomSource::result_type RandomSource::operator()() const {
  return detail::get_current_system_api().generate_random();
}

void detail::refuse_simulation(const Environment* environment, const char* feature) {
  if (environment != nullptr) throw std::logic_error{std::format("{} cannot be simulated", feature)};
}

void detail::run_and_wait(Environment* environment, const Remote& remote, Callback<void(Reactor&)> task) {
  // Before the post, which would otherwise outlive this call if the thread is refused.
  if (environment != nullptr) environment->run_thread_until(remote, [] { return true; });
  std::future<void> result = post_with_future(remote, std::move(task));
  if (environment != nullptr) {
    environment->run_thread_until(remote, [&] { return result.wait_for(0s) == std::future_status::ready; });
  }
  try {
    result.get();
  } catch (const std::future_error&) {  // NOLINT(bugprone-empty-catch): the promise was broken.
  }
}

}  // namespace tactus
