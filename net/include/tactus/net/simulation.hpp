#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tactus/net/address.hpp>
#include <tactus/net/connection_options.hpp>
#include <tactus/reactor/random.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/reactor/task.hpp>

namespace tactus {

namespace detail::simulation {
class World;
}

/// One direction of the path between two hosts. A probability is from 0 to 1, and applies to each packet.
struct LinkOptions {
  DurationOption latency = 200us;
  /// Each packet takes up to this much longer, but does not overtake another.
  DurationOption jitter = 800us;
  /// In bytes a second. Zero is unlimited. UDP is dropped while a second's worth is queued.
  std::size_t bandwidth = 0;
  /// TCP retransmits, so for it a loss is a delay.
  double loss = 0;
  /// These two apply to UDP only.
  double duplication = 0;
  double reordering = 0;
  /// Whether TCP divides its output at random offsets.
  bool splits_writes = true;
};

struct HostOptions {
  /// How far its time of day is ahead.
  DurationOption clock_offset{};
  /// How much faster its clocks run, from -0.5 to 1: with 0.01, a 100 s timer takes 99 s.
  double clock_drift = 0;
  /// The size of each TCP socket's send buffer and receive buffer, unless SO_SNDBUF or SO_RCVBUF sets it.
  std::size_t socket_buffer_size = 256 * kibibyte;
  /// How many connections a listener holds until they are accepted.
  std::size_t backlog = 4096;
  /// For its reactor. The back end and the clock are the simulation's.
  ReactorOptions reactor{};
};

struct SimulationOptions {
  std::uint64_t seed = 1;
  /// Of every link for which `set_link` has not been called.
  LinkOptions link{};
  /// A run fails as a livelock after this many steps in which no time passes.
  std::size_t max_steps = 1'000'000;
  /// Gets a line for each packet, timer and fault. If it is null and TACTUS_TRACE is 1, they go to stderr.
  std::ostream* trace = nullptr;
};

/// A run has failed. The message names the seed, the time and the cause. A host's exception is nested in it.
class SimulationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs programs on simulated hosts and links, in virtual time, on the calling thread. One seed gives one history.
/// It opens no socket and starts no thread. docs/testing.md says what is simulated, and what is refused.
///
/// A host's code may call any function here but the `run_` ones. An unknown host name or an option out of range throws
/// `std::invalid_argument`. Destroying the simulation crashes its hosts.
class Simulation {
 public:
  using Program = Callback<Task<>(Reactor&)>;

  explicit Simulation(const SimulationOptions& options = {});
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  /// Adds a host, whose name resolves on every host in any letter case. `program` starts with the next run, and again
  /// after each restart. The reactor runs on after it returns; `Reactor::stop` ends it as an exit of the process does.
  void add_host(std::string_view name, Program program, const HostOptions& options = {});

  /// Constructs a `T` that is destroyed after the hosts, the newest first. Use it for what their destructors access, if
  /// a local variable would not live that long, as in `run_seeds`.
  template <class T, class... Args>
  T& emplace_state(Args&&... args) {
    return *static_cast<T*>(states_.emplace_back(std::make_shared<T>(std::forward<Args>(args)...)).get());
  }

  // Running. These throw `SimulationError` at a livelock, and if an exception escapes a host's program. So does one
  // that reaches a reactor's default error handler, except for a `std::system_error`, which faults are expected to
  // cause.

  void run_for(Delay span);

  /// Runs until `condition`, which is tested after each step. It throws `SimulationError`, with what each host is
  /// waiting for, if no host can make progress or `limit` passes.
  void run_until(const std::function<bool()>& condition, Delay limit = 24h);

  /// The same, until the program of `host` has returned, or the host has exited.
  void run_until_finished(std::string_view host, Delay limit = 24h);

  // Faults.

  /// Sets both directions between two hosts.
  void set_link(std::string_view a, std::string_view b, const LinkOptions& options);

  /// Drops packets silently, in both directions or in one, until `heal_partition`, which heals both.
  void partition_hosts(std::string_view a, std::string_view b);
  void partition_one_way(std::string_view from, std::string_view to);
  void heal_partition(std::string_view a, std::string_view b);

  /// A power failure: the host sends nothing more, not even a reset. Its tasks and its reactors are destroyed.
  /// If it crashes itself, the current iteration of its reactor ends first.
  void crash_host(std::string_view host);

  /// Crashes the host if it is running, and runs its program again on a new reactor.
  void restart_host(std::string_view host);

  /// Pauses the host's code for `span`. Its clocks run on, and its kernel still accepts and acknowledges.
  void stall_host(std::string_view host, Delay span);

  /// Moves the host's time of day, in either direction.
  void step_wall_clock(std::string_view host, Delay step);

  // Observing.

  [[nodiscard]] Duration get_elapsed_time() const noexcept;
  [[nodiscard]] std::uint64_t get_seed() const noexcept;
  [[nodiscard]] Address get_address(std::string_view host, std::uint16_t port) const;

  /// A value below `limit`, which must be positive, for the test's own choices. Hosts can also use a `RandomSource`.
  [[nodiscard]] std::uint64_t draw_random(std::uint64_t limit);

  /// Adds a line to the trace, and to its hash.
  void record_event(std::string_view text);

  /// A hash of every packet, timer and fault so far, with its time. Once TLS is used it covers sizes and not content.
  [[nodiscard]] std::uint64_t get_trace_hash() const noexcept;

 private:
  std::shared_ptr<detail::simulation::World> world_;
  std::vector<std::shared_ptr<void>> states_;
};

struct SeedOptions {
  std::size_t count = 100;
  /// Its seed is the first.
  SimulationOptions simulation{};
  /// Lets each seed pick the latency, jitter, bandwidth, loss (up to 10%), duplication and reordering of the links.
  bool random_faults = false;
  /// One seed in this many runs twice, and fails if the traces differ. Zero repeats none.
  std::size_t repeat_interval = 10;
  /// Tested after each seed, for assertions that do not throw: with GoogleTest, pass `testing::Test::HasFailure`.
  std::function<bool()> has_failed{};
};

/// Calls `test` with a new simulation for each seed. At the first that throws, fails or is not deterministic, it prints
/// the seed on stderr and throws `SimulationError`. If TACTUS_SEED is set, it runs only that seed.
void run_seeds(const SeedOptions& options, const std::function<void(Simulation&)>& test);

}  // namespace tactus
