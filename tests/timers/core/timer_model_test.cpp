// Random use of the public API, from callbacks and between iterations, compared with a model of the expected state.

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

#include "timers/group_fixture.hpp"

namespace tactus::test {
namespace {

constexpr std::array<std::size_t, 3> group_budgets{1024, 1024, 5};
constexpr std::size_t no_group = group_budgets.size();

struct ExpectedTimer {
  std::size_t group = no_group;
  std::weak_ptr<const int> capture{};
  TimePoint deadline{};
  std::uint64_t sequence = 0;
  int start_iteration = 0;
  bool pending = false;
  bool has_handle = true;
};

struct TimerHandle {
  std::unique_ptr<Timer> timer = std::make_unique<Timer>();
  ExpectedTimer* record = nullptr;
};

class TimerOracle {
 public:
  TimerOracle(Reactor& reactor, ManualClock& clock, unsigned seed, std::size_t handles)
      : reactor_{reactor}, clock_{clock}, random_{seed}, handles_(handles) {
    for (std::size_t group = 0; group < no_group; ++group) replace_group(group);
  }

  void run_step() {
    for (std::size_t count = get_random(get_random(10) == 0 ? handles_.size() : 8); count > 0; --count)
      apply_random_operation();
    clock_.stall(get_random(4) * 1ms);
    ++iteration_;
    fired_in_iteration_ = {};
    reactor_.poll();
    check_groups();
    check_handles();
    check_captures();
  }

  [[nodiscard]] std::size_t get_fired_count() const { return fired_count_; }

 private:
  std::size_t get_random(std::size_t count) { return random_() % count; }
  Duration get_random_delay() { return static_cast<int>(get_random(get_random(4) == 0 ? 200 : 12)) * 1ms - 2ms; }

  void apply_random_operation() {
    TimerHandle& handle = handles_[get_random(handles_.size())];
    const std::size_t choice = get_random(100);
    if (choice < 40) return start(handle);
    if (choice < 99) return apply_handle_operation(handle);
    if (get_random(handles_.size()) > 10) return;  // Otherwise the groups of a large run would stay nearly empty.
    const std::size_t group = get_random(no_group);
    if (get_random(3) == 0) return replace_group(group);
    if (get_random(2) == 0) {
      groups_[group] = std::make_unique<TimerGroup>(std::move(*groups_[group]));
    } else {
      EXPECT_EQ(groups_[group]->cancel_all(), cancel_group_records(group, group));
    }
  }

  void apply_handle_operation(TimerHandle& handle) {
    ExpectedTimer* record = handle.record;
    switch (get_random(7)) {
      case 0:
        EXPECT_EQ(handle.timer->cancel(), record != nullptr && std::exchange(record->pending, false));
        break;
      case 1:
        handle.timer = std::make_unique<Timer>();
        return release_handle(handle, false);
      case 2:
        handle.timer->detach();
        return release_handle(handle, true);
      case 3:
        handle.timer = std::make_unique<Timer>(std::move(*handle.timer));
        break;
      case 4:
        return move(handle, handles_[get_random(handles_.size())]);
      default:
        const Duration delay = get_random_delay();
        get_random(2) == 0 ? handle.timer->restart(delay) : handle.timer->restart_at(clock_.now() + delay);
        if (record != nullptr) schedule(*record, clock_.now() + delay);
    }
  }

  void start(TimerHandle& handle) {
    const auto id = std::make_shared<const int>(++last_id_);
    ExpectedTimer& record = records_[*id] = {.group = get_random(no_group), .capture = id};
    const Duration delay = get_random_delay();
    *handle.timer = start_random_kind(*groups_[record.group], delay, id);
    release_handle(handle, false);
    handle.record = &record;
    schedule(record, clock_.now() + delay);
  }

  // Each callback reads its captures again after its random operations, so that the sanitizers detect a use after free.
  Timer start_random_kind(TimerGroup& group, Duration delay, const std::shared_ptr<const int>& id) {
    const std::size_t kind = get_random(6);
    if (kind == 0) {
      const Duration period = (1 + get_random(20)) * 1ms;
      return group.every(period, {.first_delay = delay}, [this, id, period] {
        ExpectedTimer& record = begin_run(*id);
        schedule(record, record.deadline + ((clock_.now() - record.deadline) / period + 1) * period);
        apply_operations_in_callback(record);
        return choose_to_continue(records_.at(*id));
      });
    }
    if (kind == 1) {
      return group.repeat(delay, [this, id]() -> std::optional<Duration> {
        ExpectedTimer& record = begin_run(*id);
        schedule(record, TimePoint::max());
        apply_operations_in_callback(record);
        if (!choose_to_continue(records_.at(*id))) return std::nullopt;
        const Duration next = get_random_delay();
        if (record.pending && record.deadline == TimePoint::max()) schedule(record, clock_.now() + next);
        return next;
      });
    }
    return group.after(delay, [this, id] {
      apply_operations_in_callback(begin_run(*id));
      EXPECT_FALSE(records_.at(*id).capture.expired());
    });
  }

  ExpectedTimer& begin_run(int id) {
    ExpectedTimer& record = records_.at(id);
    EXPECT_EQ(&record, find_first_due(record.group)) << "timer " << id << " in iteration " << iteration_;
    record.pending = false;
    ++fired_in_iteration_.at(record.group);
    ++fired_count_;
    return record;
  }

  void apply_operations_in_callback(const ExpectedTimer& running) {
    for (std::size_t count = get_random(3); count > 0; --count) {
      const auto own = std::ranges::find(handles_, &running, &TimerHandle::record);
      if (own == handles_.end() || get_random(2) == 0) {
        apply_random_operation();
      } else {
        get_random(8) == 0 ? start(*own) : apply_handle_operation(*own);
      }
    }
  }

  bool choose_to_continue(ExpectedTimer& record) {
    if (get_random(4) != 0) return true;
    record.pending = false;
    return false;
  }

  void move(TimerHandle& from, TimerHandle& to) {
    *to.timer = std::move(*from.timer);
    if (&from == &to) return;
    release_handle(to, false);
    to.record = std::exchange(from.record, nullptr);
  }

  void replace_group(std::size_t group) {
    groups_[group] = std::make_unique<TimerGroup>(reactor_, TimerOptions{.budget = group_budgets[group]});
    cancel_group_records(group, no_group);
  }

  // The model.

  void schedule(ExpectedTimer& record, TimePoint deadline) {
    if (record.group == no_group) return;
    record.deadline = deadline;
    record.sequence = ++last_sequence_;
    record.start_iteration = iteration_;
    record.pending = true;
  }

  static void release_handle(TimerHandle& handle, bool detached) {
    ExpectedTimer* record = std::exchange(handle.record, nullptr);
    if (record == nullptr) return;
    record->has_handle = false;
    record->pending &= detached;
  }

  std::size_t cancel_group_records(std::size_t group, std::size_t new_group) {
    std::size_t count = 0;
    for (auto& [id, record] : records_) {
      if (record.group != group) continue;
      count += std::exchange(record.pending, false) ? 1 : 0;
      record.group = new_group;
    }
    return count;
  }

  [[nodiscard]] const ExpectedTimer* find_first_due(std::size_t group) const {
    const ExpectedTimer* first = nullptr;
    for (const auto& [id, record] : records_) {
      if (!record.pending || record.group != group) continue;
      if (record.start_iteration == iteration_ || record.deadline > clock_.now()) continue;
      if (first == nullptr || std::tie(record.deadline, record.sequence) < std::tie(first->deadline, first->sequence)) {
        first = &record;
      }
    }
    return first;
  }

  void check_groups() const {
    std::array<std::size_t, no_group> pending{};
    for (const auto& [id, record] : records_) {
      if (record.pending) ++pending.at(record.group);
    }
    for (std::size_t group = 0; group < no_group; ++group) {
      EXPECT_EQ(groups_[group]->size(), pending[group]);
      EXPECT_LE(fired_in_iteration_[group], group_budgets[group]);
      EXPECT_TRUE(find_first_due(group) == nullptr || fired_in_iteration_[group] == group_budgets[group])
          << "iteration " << iteration_;
    }
  }

  void check_handles() const {
    for (const TimerHandle& handle : handles_) {
      const bool pending = handle.record != nullptr && handle.record->pending;
      ASSERT_EQ(handle.timer->pending(), pending);
      ASSERT_TRUE(!pending || handle.timer->deadline() == handle.record->deadline);
    }
  }

  void check_captures() {
    std::erase_if(records_, [](const auto& entry) {
      const bool has_ended = !entry.second.has_handle && !entry.second.pending;
      EXPECT_EQ(entry.second.capture.expired(), has_ended) << "timer " << entry.first;
      return has_ended;
    });
  }

  Reactor& reactor_;
  ManualClock& clock_;
  std::mt19937_64 random_;
  std::map<int, ExpectedTimer> records_;
  std::array<std::unique_ptr<TimerGroup>, no_group> groups_;
  std::vector<TimerHandle> handles_;
  std::array<std::size_t, no_group> fired_in_iteration_{};
  std::size_t fired_count_ = 0;
  std::uint64_t last_sequence_ = 0;
  int last_id_ = 0;
  int iteration_ = 0;
};

class TimerModelTest : public ManualClockTest {};
TEST_ON_BOTH_BACKENDS(TimerModelTest);

TEST_P(TimerModelTest, MatchesAModelWhateverCallbacksDo) {
  for (unsigned seed = 0; seed < 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const bool large = seed == 0;
    TimerOracle oracle{reactor, clock, seed, large ? 600 : std::size_t{3} << (seed % 4)};
    for (int iteration = 0; iteration < (large ? 150 : 1000) && !HasFailure(); ++iteration) oracle.run_step();
    EXPECT_GT(oracle.get_fired_count(), 100U);
  }
}

}  // namespace
}  // namespace tactus::test
