#pragma once

#include <exception>
#include <future>
#include <type_traits>
#include <utility>

#include <tactus/reactor/remote.hpp>

namespace tactus {

/// Posts as `Remote::post` does, and returns a future of what `task` returns or throws. If the reactor is destroyed
/// before `task` runs, the future throws `std::future_error` with `broken_promise`.
/// Any thread, but the reactor's own thread must not block on the future, since only that thread can complete it.
template <Postable F>
[[nodiscard]] auto post_with_future(const Remote& remote, F&& task, Priority priority = Priority::normal) {
  detail::require_callable(task, "post_with_future's task");
  using Result = decltype(detail::invoke_post(std::declval<std::decay_t<F>&>(), std::declval<Reactor&>()));
  // Not a packaged_task, which would keep the captures until the future is destroyed, on any thread.
  std::promise<Result> promise;
  std::future<Result> future = promise.get_future();
  remote.post(
      [promise = std::move(promise), task = std::forward<F>(task)](Reactor& reactor) mutable {
        try {
          if constexpr (std::is_void_v<Result>) {
            detail::invoke_post(task, reactor);
            promise.set_value();
          } else {
            promise.set_value(detail::invoke_post(task, reactor));
          }
        } catch (...) {
          promise.set_exception(std::current_exception());
        }
      },
      priority);
  return future;
}

}  // namespace tactus
