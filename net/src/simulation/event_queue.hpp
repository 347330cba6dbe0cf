#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

#include <tactus/reactor/callback.hpp>
#include <tactus/timers/duration.hpp>

namespace tactus::detail::simulation {

/// Virtual time, and what is due in it. Events run by time, and equal times in the order in which they were scheduled.
class EventQueue {
 public:
  using Action = Callback<void(), 24>;

  /// The time since the simulation began.
  [[nodiscard]] Duration now() const noexcept { return now_; }
  [[nodiscard]] Duration get_next_time() const noexcept { return heap_.empty() ? never : heap_.front().time; }

  void schedule_at(Duration time, Action action) {
    if (free_indexes_.empty()) {
      free_indexes_.push_back(actions_.size());
      actions_.emplace_back();
    }
    heap_.push_back({std::max(time, now_), next_sequence_++, free_indexes_.back()});
    actions_[free_indexes_.back()] = std::move(action);
    free_indexes_.pop_back();
    std::ranges::push_heap(heap_, is_later);
  }

  /// There must be an event.
  void run_next() {
    std::ranges::pop_heap(heap_, is_later);
    const Entry entry = heap_.back();
    heap_.pop_back();
    now_ = entry.time;
    const Action action = std::move(actions_[entry.action_index]);
    free_indexes_.push_back(entry.action_index);
    action();
  }

  /// No event may be due before `time`.
  void advance_to(Duration time) noexcept { now_ = std::max(now_, time); }

  void run_until(Duration time) {
    while (get_next_time() <= time) run_next();
    advance_to(time);
  }

  void clear() noexcept { *this = {}; }

 private:
  struct Entry {
    Duration time;
    std::uint64_t sequence;
    std::size_t action_index;
  };

  static constexpr auto is_later = [](const Entry& a, const Entry& b) {
    return std::tie(a.time, a.sequence) > std::tie(b.time, b.sequence);
  };

  Duration now_{};
  std::uint64_t next_sequence_ = 0;
  std::vector<Entry> heap_;
  std::vector<Action> actions_;
  std::vector<std::size_t> free_indexes_;
};

/// Draws values that are the same on every standard library, which those of its distributions are not.
class SeededRandom {
 public:
  explicit SeededRandom(std::uint64_t seed) : engine_{seed} {}

  std::uint64_t draw_bits() noexcept { return engine_(); }
  std::uint64_t draw_below(std::uint64_t limit) noexcept { return engine_() % limit; }
  Duration draw_up_to(Duration limit) noexcept {
    return limit == 0ns ? 0ns : Duration{draw_below(limit.count() + 1ULL)};
  }
  double draw_fraction() noexcept { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }
  bool draw_chance(double probability) noexcept { return probability > 0 && draw_fraction() < probability; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tactus::detail::simulation
