#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include <tactus/reactor/time.hpp>

// Tracks the deferred work that a callback starts, directly or through other deferred work. A connection uses it to
// tell whether a reply can still follow its peer's FIN. The callback runs in a `WorkScope`; each one-shot timer, job,
// task and post that starts there holds a `WorkToken` until it ends, and runs in a scope of that token.

namespace tactus::detail {

enum class WorkKind : std::uint8_t {
  finite,      ///< A post, a job, a task, or a timer of up to `follow_up_window`.
  long_timer,  ///< A longer timer, which can be a timeout as well as a reply.
  handle,      ///< An object through which a reply can arrive for as long as it exists.
};

/// How long after a reply further output is still expected.
inline constexpr Duration follow_up_window = std::chrono::seconds{2};

/// Counts the tokens of one origin. Its creator holds one reference, and each token another. Any thread.
class WorkCounter {
 public:
  WorkCounter(const WorkCounter&) = delete;
  WorkCounter& operator=(const WorkCounter&) = delete;

  [[nodiscard]] bool has_work(WorkKind kind) const noexcept {
    return counts_[static_cast<std::size_t>(kind)].value > 0;
  }

  void add_reference() noexcept { ++reference_count_; }

  void release() noexcept {
    if (--reference_count_ == 0) delete this;
  }

 protected:
  WorkCounter() noexcept = default;
  virtual ~WorkCounter() = default;

  /// Called on the thread that destroyed the last token of a kind.
  virtual void on_work_finished() noexcept = 0;

 private:
  friend class WorkToken;

  struct Count {
    WorkCounter* owner;
    std::atomic<std::uint32_t> value{0};
  };

  std::array<Count, 3> counts_{{{this}, {this}, {this}}};
  std::atomic<std::uint32_t> reference_count_{1};
};

/// One piece of outstanding work, or nothing. It may be moved to, and destroyed on, any thread.
class WorkToken {
 public:
  WorkToken() noexcept = default;
  WorkToken(WorkCounter& counter, WorkKind kind) noexcept : count_{&counter.counts_[static_cast<std::size_t>(kind)]} {
    counter.add_reference();
    ++count_->value;
  }
  WorkToken(WorkToken&& other) noexcept : count_{std::exchange(other.count_, nullptr)} {}
  WorkToken& operator=(WorkToken&& other) noexcept {
    WorkToken old{std::move(other)};
    std::swap(count_, old.count_);
    return *this;
  }
  ~WorkToken() {
    if (count_ != nullptr) release(*count_);
  }

  explicit operator bool() const noexcept { return count_ != nullptr; }
  [[nodiscard]] WorkCounter* get_counter() const noexcept { return count_ != nullptr ? count_->owner : nullptr; }

 private:
  // Out of line, so that the destructor is small enough to inline: most tokens are empty.
  [[gnu::noinline]] static void release(WorkCounter::Count& count) noexcept {
    if (--count.value == 0) count.owner->on_work_finished();
    count.owner->release();
  }

  WorkCounter::Count* count_ = nullptr;
};

/// Attributes the work that this thread starts to one origin, until the scope is destroyed. Scopes nest.
class WorkScope {
 public:
  /// Returns the counter for work of `kind`, which it may create on first use, or null. It may throw `std::bad_alloc`.
  using CounterSource = WorkCounter* (*)(void* argument, WorkKind kind);

  /// `origin` counts the work that the scope runs on behalf of, if there is any.
  WorkScope(CounterSource source, void* argument, WorkCounter* origin = nullptr) noexcept
      : source_{source},
        argument_{argument},
        origin_{origin},
        outer_{std::exchange(current_, argument != nullptr ? this : nullptr)} {}

  /// Continues the origin of `counter`, which must outlive the scope. Null suspends any outer scope.
  explicit WorkScope(WorkCounter* counter) noexcept
      : WorkScope{[](void* argument, WorkKind) { return static_cast<WorkCounter*>(argument); }, counter, counter} {}

  /// Continues the origin of `token`, which must outlive the scope. An empty token suspends any outer scope.
  explicit WorkScope(const WorkToken& token) noexcept : WorkScope{token.get_counter()} {}

  WorkScope(const WorkScope&) = delete;
  WorkScope& operator=(const WorkScope&) = delete;
  ~WorkScope() { current_ = outer_; }

  /// One thread-local load, for hot paths.
  [[nodiscard]] static bool is_active() noexcept { return current_ != nullptr; }

  /// The counter of the work that is running, or null.
  [[nodiscard]] static WorkCounter* get_origin() noexcept { return is_active() ? current_->origin_ : nullptr; }

  /// Runs `action` in the scope of `token`, which it does not construct if both it and the outer scope are empty.
  template <class Action>
  static void run_in(const WorkToken& token, Action action) {
    if (!token && !is_active()) [[likely]] {
      action();
    } else {
      const WorkScope scope{token};
      action();
    }
  }

  /// A token for work that starts now. Empty outside a scope.
  [[nodiscard]] static WorkToken make_token(WorkKind kind) {
    WorkCounter* counter = is_active() ? current_->source_(current_->argument_, kind) : nullptr;
    return counter != nullptr ? WorkToken{*counter, kind} : WorkToken{};
  }

 private:
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local WorkScope* current_ = nullptr;

  CounterSource source_;
  void* argument_;
  WorkCounter* origin_;
  WorkScope* outer_;
};

}  // namespace tactus::detail
