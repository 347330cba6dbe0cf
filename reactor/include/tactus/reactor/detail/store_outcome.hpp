#pragma once

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <tactus/reactor/outcome.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus::detail {

/// Awaits `make_awaitable()`, and stores its result or exception.
template <class F, class T>
Task<> store_outcome(F make_awaitable, std::optional<Outcome<T>>& outcome) {
  try {
    if constexpr (std::is_void_v<T>) {
      co_await make_awaitable();
      outcome.emplace();
    } else {
      outcome.emplace(std::in_place, co_await make_awaitable());
    }
  } catch (...) {
    outcome.emplace(std::current_exception());
  }
}

}  // namespace tactus::detail
