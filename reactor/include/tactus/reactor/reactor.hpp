#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <string_view>

#include <tactus/reactor/callback.hpp>
#include <tactus/reactor/delay.hpp>
#include <tactus/reactor/remote.hpp>

namespace tactus {

class TimeSource;

namespace detail {
class EventLoop;
}

enum class Backend {
  automatic,  ///< The value of TACTUS_BACKEND; if unset, io_uring where it is available, else epoll.
  io_uring,
  epoll,
  simulated,  ///< That of every reactor inside a `Simulation`. It cannot be asked for.
};

/// "auto", "io_uring", "epoll" or "simulated".
[[nodiscard]] std::string_view to_string(Backend backend) noexcept;

/// The inverse of `to_string` for the first three, in any letter case. Throws `std::invalid_argument` for another name.
[[nodiscard]] Backend parse_backend(std::string_view name);

/// The maximum work of each kind in one iteration of the event loop. The remainder waits for the next iteration, which
/// follows without sleeping. Expiries have their budget in each timer group.
struct Budgets {
  std::size_t reads = 256;  ///< Sockets read and watchers called.
  std::size_t accepts = 64;
  std::size_t posts = 1024;
  std::size_t writes = 512;  ///< Sockets written to.
  /// The time for each of these: writes, I/O events with accepts and datagrams, each timer group's expiries, ready
  /// tasks, and posts. It is checked between callbacks, and each always runs at least 8. It does not apply with a
  /// manual clock. `Duration::max()` disables it.
  DurationOption time = std::chrono::milliseconds{1};
};

struct ReactorOptions {
  /// A back end named here is forced: if it cannot be set up, the constructor throws.
  Backend backend = Backend::automatic;
  Budgets budgets{};
  /// How long to keep polling after the last event before sleeping. It trades CPU time for latency.
  DurationOption busy_poll{};
  /// A `ManualClock` to read instead of the kernel's clocks. It must outlive the reactor.
  TimeSource* clock = nullptr;
  /// The maximum size of one read from a socket, up to 16 MiB.
  std::size_t read_size = std::size_t{64} * 1024;
  /// io_uring only: how many buffers of `read_size` all sockets share, up to 32,768.
  std::size_t read_buffers = 64;
  /// io_uring only: the size of the submission queue, up to 8,192. Above 10,000 sockets, 2,048 makes closing faster.
  std::size_t ring_entries = 256;
};

using ErrorHandler = Callback<void(std::exception_ptr)>;

/// An event loop. It belongs to the first thread that runs it, and so does every object created on it; other threads
/// use a `Remote`. While it is not running, any one thread may set up or tear down. While it is running, a call from
/// another thread that changes it or one of its objects aborts with a message, in release builds too. A call that only
/// reads, such as `now`, `Timer::remaining` or `TimerGroup::stats`, may be unchecked, and is then a data race.
class Reactor {
 public:
  /// Throws `std::system_error` if a system call fails, and `std::invalid_argument` for an option out of range.
  explicit Reactor(const ReactorOptions& options = {});
  Reactor(const Reactor&) = delete;
  Reactor& operator=(const Reactor&) = delete;
  /// Aborts if called from one of its own callbacks. Groups, servers and watchers that outlive it are inert.
  ~Reactor();

  /// Runs iterations until `stop`, sleeping when there is nothing to do. It may be called again afterwards.
  /// Throws `std::logic_error` from a callback or on a second thread, as does `poll`.
  void run();

  /// Runs one iteration without blocking.
  void poll();

  /// Makes `run` return at the end of its current iteration, or of its first if it has not started.
  void stop() noexcept;

  /// The time at which this iteration started. It reads no clock.
  [[nodiscard]] TimePoint now() const noexcept { return *now_; }

  [[nodiscard]] Remote remote() const noexcept;

  /// The back end in use, never `automatic`.
  [[nodiscard]] Backend backend() const noexcept;

  /// The reason for that choice: "asked for", "set by TACTUS_BACKEND", "available", or how io_uring failed.
  [[nodiscard]] std::string_view backend_reason() const noexcept;

  /// Sets the handler for exceptions from callbacks. An empty one restores the default, which prints a line on stderr.
  /// An exception from the handler itself leaves `run` or `poll` at the end of the iteration.
  void on_error(ErrorHandler handler);

  /// Passes an exception to the error handler.
  void report(std::exception_ptr error) noexcept;

  /// Calls `handler` with the duration of each iteration that exceeds `threshold`, excluding sleep.
  /// An empty `handler` disables the measurement.
  void on_slow_turn(Duration threshold, Callback<void(Duration)> handler);

 private:
  friend class detail::EventLoop;

  std::shared_ptr<detail::EventLoop> loop_;
  const TimePoint* now_;
};

}  // namespace tactus
