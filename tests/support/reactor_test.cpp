#include "reactor_test.hpp"

#include <exception>
#include <optional>
#include <system_error>
#include <thread>

namespace tactus::test {
namespace {

/// Returns an empty string if io_uring is available.
const std::string& get_io_uring_error() {
  static const std::string message = []() -> std::string {
    try {
      const Reactor probe{{.backend = Backend::io_uring}};
      return {};
    } catch (const std::system_error& error) {
      return error.what();
    }
  }();
  return message;
}

Reactor make_reactor(Backend backend, ReactorOptions options, PolledKernel* kernel) {
  options.backend = get_io_uring_error().empty() ? backend : Backend::epoll;
  std::optional<detail::Environment::Scope> scope;
  if (kernel != nullptr) scope.emplace(*kernel);
  return Reactor{options};
}

}  // namespace

void skip_if_unavailable(Backend backend) {
  if (backend == Backend::io_uring && !get_io_uring_error().empty()) GTEST_SKIP() << get_io_uring_error();
}

PolledReactor::PolledReactor(Backend backend, ReactorOptions options)
    : kernel_{backend == Backend::simulated ? std::make_unique<PolledKernel>() : nullptr},
      reactor{make_reactor(backend, options, kernel_.get())} {
  reactor.on_error([this](const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const std::exception& exception) {
      errors_.emplace_back(exception.what());
    }
  });
}

PolledReactor::~PolledReactor() {
  for (const std::string& error : errors_) ADD_FAILURE() << "a callback threw: " << error;
}

bool PolledReactor::poll_until(const std::function<bool()>& predicate) {
  const TimePoint deadline = std::chrono::steady_clock::now() + wait_timeout;
  while (!predicate()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    reactor.poll();
    std::this_thread::yield();
  }
  return true;
}

void PolledReactor::poll_until_idle() {
  for (int iteration = 0; iteration < 20; ++iteration) {
    reactor.poll();
    if (!kernel_) std::this_thread::sleep_for(100us);
  }
}

}  // namespace tactus::test
