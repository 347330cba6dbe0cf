#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include <tactus/reactor/reactor.hpp>
#include <tactus/timers/manual_clock.hpp>

#include "polled_kernel.hpp"
#include "wait_timeout.hpp"

namespace tactus {

inline void PrintTo(Backend backend, std::ostream* out) { *out << to_string(backend); }  // NOLINT(*-naming)

namespace test {

/// Skips the current test if `backend` is unavailable on this machine. Call it from `SetUp`.
void skip_if_unavailable(Backend backend);

/// Runs once on each back end.
class BackendTest : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override { skip_if_unavailable(GetParam()); }
};

/// A reactor that the test polls. An exception from a callback fails the test unless it calls `take_errors`.
class PolledReactor {
 protected:
  PolledReactor(Backend backend, ReactorOptions options);
  ~PolledReactor();

  /// Polls until `predicate` is true. Returns false after `wait_timeout`.
  [[nodiscard]] bool poll_until(const std::function<bool()>& predicate);

  /// Runs enough iterations to process the data and completions that are in flight on loopback.
  void poll_until_idle();

  /// Returns the messages that the error handler has received since the last call.
  std::vector<std::string> take_errors() { return std::exchange(errors_, {}); }

 private:
  std::vector<std::string> errors_;
  std::unique_ptr<PolledKernel> kernel_;  // For `Backend::simulated`.

 protected:
  Reactor reactor;
};

/// A reactor on the real clock.
class ReactorTest : public BackendTest, protected PolledReactor {
 protected:
  explicit ReactorTest(ReactorOptions options = {}) : PolledReactor{GetParam(), options} {}
};

/// Precedes `ReactorTest` in a list of base classes, because a clock must outlive its reactor.
struct ManualClockOwner {
  ManualClock clock;
};

/// A reactor on a manual clock.
class ManualClockTest : protected ManualClockOwner, public ReactorTest {
 protected:
  ManualClockTest() : ReactorTest{{.clock = &clock}} {}
};

}  // namespace test
}  // namespace tactus

#define TEST_ON_BOTH_BACKENDS(Suite)                                                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(tactus::Backend::io_uring, tactus::Backend::epoll), \
                           testing::PrintToStringParamName())
