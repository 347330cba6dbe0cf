#pragma once

#include <string>

#include <tactus/reactor/detail/work_token.hpp>

namespace tactus::test {

/// An origin of deferred work, as a connection's data handler is.
class WorkTracker {
 public:
  WorkTracker() = default;
  WorkTracker(const WorkTracker&) = delete;
  WorkTracker& operator=(const WorkTracker&) = delete;
  ~WorkTracker() { counter_->release(); }

  /// Calls `action` in a scope of this origin, and returns its result.
  template <class Action>
  auto run_in_scope(Action action) {
    const detail::WorkScope scope{counter_};
    return action();
  }

  /// The kinds of token that exist: "finite", "long", "finite long" or "none".
  [[nodiscard]] std::string get_kinds() const {
    const bool has_long = counter_->has_work(detail::WorkKind::long_timer);
    if (counter_->has_work(detail::WorkKind::finite)) return has_long ? "finite long" : "finite";
    return has_long ? "long" : "none";
  }

 private:
  class Counter final : public detail::WorkCounter {
    void on_work_finished() noexcept override {}
  };

  detail::WorkCounter* counter_ = new Counter;
};

}  // namespace tactus::test
