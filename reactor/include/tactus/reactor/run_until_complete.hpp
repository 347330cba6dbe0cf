#pragma once

#include <optional>
#include <utility>

#include <tactus/reactor/detail/store_outcome.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus {

/// Runs `reactor` until `task` ends, and returns its result or rethrows its exception. It is for `main` and for tests.
/// If `Reactor::stop` comes first, it cancels the task and throws `TaskCancelled`.
template <class T>
T run_until_complete(Reactor& reactor, Task<T> task) {
  std::optional<Outcome<T>> outcome;
  const TaskHandle handle = spawn(reactor, [&]() -> Task<> {
    co_await detail::store_outcome([&] { return std::move(task); }, outcome);
    reactor.stop();
  });
  reactor.run();
  if (!outcome) throw TaskCancelled{};
  return std::move(*outcome).value();
}

/// The same for a lambda. Pass the lambda, and do not call it.
template <detail::AsyncFunction F>
detail::AsyncResult<F> run_until_complete(Reactor& reactor, F coroutine) {
  return run_until_complete(reactor, detail::invoke_owned<detail::AsyncResult<F>>(std::move(coroutine)));
}

}  // namespace tactus
