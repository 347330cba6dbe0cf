#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <tactus/reactor/detail/join_awaiter.hpp>
#include <tactus/reactor/task.hpp>

// Waiting for several tasks, or other awaitables, at once. They start in the order given, and interleave on one
// thread. The first exception cancels the rest and propagates to the awaiter, except in `when_any_succeeds`. Each
// branch costs two allocations.

namespace tactus {

/// The result type of `A`, with `std::monostate` for `void`.
template <Awaitable A>
using BranchResult = std::conditional_t<std::is_void_v<AwaitResult<A>>, std::monostate, AwaitResult<A>>;

/// The first of a vector's awaitables to end.
template <class T>
struct Winner {
  std::size_t index;
  T value;
};

namespace detail {

/// Awaits `awaitable`, and emplaces its result in `result`, after any `tag`.
template <class A, class Result, class... Tag>
Task<> run_branch(A awaitable, std::optional<Result>& result, Tag... tag) {
  if constexpr (std::is_void_v<AwaitResult<A>>) {
    co_await std::move(awaitable);
    result.emplace(tag..., std::monostate{});
  } else {
    auto value = co_await std::move(awaitable);
    result.emplace(tag..., std::move(value));
  }
}

template <std::size_t... Index, class... A>
Task<std::tuple<BranchResult<A>...>> await_all(std::index_sequence<Index...> /*indices*/, A... awaitables) {
  std::tuple<std::optional<BranchResult<A>>...> results;
  JoinAwaiter join{JoinAwaiter::Until::all};
  (join.add(run_branch(std::move(awaitables), std::get<Index>(results))), ...);
  co_await join;
  co_return std::tuple<BranchResult<A>...>{std::move(*std::get<Index>(results))...};
}

template <std::size_t... Index, class... A>
Task<std::variant<BranchResult<A>...>> await_first(JoinAwaiter::Until until, std::index_sequence<Index...> /*indices*/,
                                                   A... awaitables) {
  std::optional<std::variant<BranchResult<A>...>> result;
  JoinAwaiter join{until};
  (join.add(run_branch(std::move(awaitables), result, std::in_place_index<Index>)), ...);
  co_await join;
  co_return std::move(*result);
}

template <class A>
Task<Winner<BranchResult<A>>> await_first(JoinAwaiter::Until until, std::vector<A> awaitables) {
  std::optional<std::pair<std::size_t, BranchResult<A>>> result;
  JoinAwaiter join{until};
  for (std::size_t i = 0; i < awaitables.size(); ++i) join.add(run_branch(std::move(awaitables[i]), result, i));
  co_await join;
  co_return Winner<BranchResult<A>>{result->first, std::move(result->second)};
}

}  // namespace detail

/// Returns every result, in the order given.
template <Awaitable... A>
Task<std::tuple<BranchResult<A>...>> when_all(A... awaitables) {
  return detail::await_all(std::index_sequence_for<A...>{}, std::move(awaitables)...);
}

template <Awaitable A>
Task<std::vector<BranchResult<A>>> when_all(std::vector<A> awaitables) {
  std::vector<std::optional<BranchResult<A>>> results(awaitables.size());
  detail::JoinAwaiter join{detail::JoinAwaiter::Until::all};
  for (std::size_t i = 0; i < awaitables.size(); ++i)
    join.add(detail::run_branch(std::move(awaitables[i]), results[i]));
  co_await join;
  std::vector<BranchResult<A>> values;
  values.reserve(results.size());
  for (auto& result : results) values.push_back(std::move(*result));
  co_return values;
}

/// Returns the result of the first to end, whose position is the variant's `index()`. The rest are cancelled by then.
template <Awaitable First, Awaitable... Rest>
Task<std::variant<BranchResult<First>, BranchResult<Rest>...>> when_any(First first, Rest... rest) {
  return detail::await_first(detail::JoinAwaiter::Until::any, std::index_sequence_for<First, Rest...>{},
                             std::move(first), std::move(rest)...);
}

/// Throws `std::invalid_argument` if `awaitables` is empty.
template <Awaitable A>
Task<Winner<BranchResult<A>>> when_any(std::vector<A> awaitables) {
  return detail::await_first(detail::JoinAwaiter::Until::any, std::move(awaitables));
}

/// Like `when_any`, but one that throws only leaves the race. If all throw, the last exception propagates.
template <Awaitable First, Awaitable... Rest>
Task<std::variant<BranchResult<First>, BranchResult<Rest>...>> when_any_succeeds(First first, Rest... rest) {
  return detail::await_first(detail::JoinAwaiter::Until::success, std::index_sequence_for<First, Rest...>{},
                             std::move(first), std::move(rest)...);
}

template <Awaitable A>
Task<Winner<BranchResult<A>>> when_any_succeeds(std::vector<A> awaitables) {
  return detail::await_first(detail::JoinAwaiter::Until::success, std::move(awaitables));
}

}  // namespace tactus
