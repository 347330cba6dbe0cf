#pragma once

#include <cstddef>
#include <memory>

#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/remote.hpp>

namespace tactus {

/// A fixed number of `ReactorThread`s, and two ways to choose among them. Every call is safe on any thread.
class ReactorPool {
 public:
  /// Throws what `ReactorThread` throws, with no thread left running, and `std::invalid_argument` if `threads` is 0.
  explicit ReactorPool(std::size_t threads, const ReactorOptions& options = {});
  ReactorPool(const ReactorPool&) = delete;
  ReactorPool& operator=(const ReactorPool&) = delete;

  /// Runs the posts that are already queued, then stops and joins each thread.
  ~ReactorPool();

  [[nodiscard]] std::size_t size() const noexcept;

  /// Throws `std::out_of_range` unless `index` is below `size()`.
  [[nodiscard]] const Remote& operator[](std::size_t index) const;

  /// Round robin over the reactors that have not stopped. O(1), with no lock.
  [[nodiscard]] const Remote& next() const noexcept;

  /// The running reactor with the most idle time and the fewest queued posts. A burst of calls is distributed in
  /// proportion to idle time, so a reactor that has been blocked in a callback for 20 ms gets none of it.
  /// O(`size()`), and it never waits for another thread.
  [[nodiscard]] const Remote& least_loaded() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tactus
