#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace tactus::detail {

/// Resolves the race between the thread that runs a task and the threads that cancel it, without a lock.
///
/// The task is pending, running, both (if it repeats) or neither. Each `start_generation` starts a generation, which
/// invalidates the requests of earlier generations. The initial state is pending, in generation zero.
class RunState {
 public:
  using Generation = std::uint32_t;

  /// The duration of one run. False if the task must not run.
  class [[nodiscard]] Run {
   public:
    explicit Run(RunState* state) noexcept;
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();
    explicit operator bool() const noexcept { return state_ != nullptr; }

   private:
    friend class RunState;

    RunState* state_;
    const Run* outer_;  // The enclosing run on this thread.
  };

  /// Claims a run if the task is pending in `generation`. A task that repeats stays pending.
  Run try_start(Generation generation = 0, bool repeats = false) noexcept;

  /// Prevents further runs. Returns true if the task was pending and not running.
  bool cancel() noexcept { return (word_.fetch_and(~pending_bit) & flags) == pending_bit; }

  /// Cancels, unless a later generation has started.
  void cancel_generation(Generation generation) noexcept;

  /// Makes the task pending in a new generation.
  Generation start_generation() noexcept;

  [[nodiscard]] bool pending() const noexcept { return (word_ & pending_bit) != 0; }
  [[nodiscard]] bool is_pending_in(Generation generation) const noexcept {
    return has_pending_generation(word_, generation);
  }
  [[nodiscard]] bool running() const noexcept { return (word_ & running_bit) != 0; }

  /// Blocks while the task is running. Aborts if it is running on this thread.
  void wait() const noexcept;

 private:
  static constexpr std::uint32_t pending_bit = 1;
  static constexpr std::uint32_t running_bit = 2;
  static constexpr std::uint32_t flags = pending_bit | running_bit;

  static bool has_pending_generation(std::uint32_t word, Generation generation) noexcept {
    return (word & ~running_bit) == (generation | pending_bit);
  }

  void end() noexcept;

  std::atomic<std::uint32_t> word_{pending_bit};  // The generation is in the bits above the flags.
};

/// A request to run a task in one generation. If it is destroyed, as by the reactor's destructor, the task is no longer
/// pending. `State` is or derives from `RunState`.
template <class State>
class RunRequest {
 public:
  explicit RunRequest(std::shared_ptr<State> state, RunState::Generation generation = 0) noexcept
      : state_{std::move(state)}, generation_{generation} {}
  RunRequest(RunRequest&&) noexcept = default;
  ~RunRequest() {
    if (state_) state_->cancel_generation(generation_);
  }

  /// Null after a move.
  [[nodiscard]] State* get_state() const noexcept { return state_.get(); }
  [[nodiscard]] RunState::Generation get_generation() const noexcept { return generation_; }

 private:
  std::shared_ptr<State> state_;
  RunState::Generation generation_;
};

}  // namespace tactus::detail
