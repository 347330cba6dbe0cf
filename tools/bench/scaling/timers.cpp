#include <array>

#include <tactus/timers/manual_clock.hpp>
#include <tactus/timers/timer_group.hpp>
#include <tactus/timers/timer_queue.hpp>

#include "scaling/benchmark_fixture.hpp"

namespace bench {
namespace {

using tactus::Timer;
using tactus::TimerGroup;

enum class Order { random, equal, ascending, descending };

/// Deadlines are spread over this long, and begin this long after the first start.
Duration get_window(std::size_t count) { return 1ms + count * 20ns; }

std::vector<Duration> make_offsets(BenchmarkFixture& fixture, Order order, std::size_t count, Duration window) {
  std::vector<Duration> offsets(count);
  if (order == Order::random) fixture.random.fill(offsets, 0ns, window);
  if (order == Order::random || order == Order::equal) return offsets;
  for (std::size_t i = 0; i < count; ++i) offsets[i] = window / count * (order == Order::ascending ? i : count - i);
  return offsets;
}

template <std::size_t CaptureSize = 16>
auto make_counting_callback(BenchmarkFixture& fixture, std::size_t id) {
  return [expiries = &fixture.expiries, ids = std::array<std::size_t, CaptureSize / 8 - 1>{id}] {
    expiries->record_expiry(ids[0]);
  };
}

/// An operation is one timer started and fired. They alternate between the groups, and all become due in one stall.
template <std::size_t CaptureSize>
std::size_t start_and_fire(BenchmarkFixture& fixture, std::vector<TimerGroup>& groups, std::size_t count, Order order,
                           Duration slack) {
  const Duration window = get_window(count);
  const std::vector<Duration> offsets = make_offsets(fixture, order, count, window);
  std::vector<Timer> timers(count);
  const TimePoint first = now() + window;
  auto group = groups.begin();
  fixture.run_operations(count, [&](std::size_t id) {
    timers[id] = group->at(first + offsets[id], make_counting_callback<CaptureSize>(fixture, id));
    if (++group == groups.end()) group = groups.begin();
  });
  spin_until(first + window + slack);
  fixture.run_until([&] { return fixture.expiries.count >= count; });
  fixture.expiries.verify_and_reset(count);
  return count;
}

template <std::size_t CaptureSize = 16>
Scenario make_single_group_scenario(Order order, Duration slack = {}) {
  return [=](BenchmarkFixture& fixture, const Measure& measure) {
    std::vector<TimerGroup> groups;
    groups.emplace_back(fixture.reactor, tactus::TimerOptions{.slack = slack});
    measure([&] { return start_and_fire<CaptureSize>(fixture, groups, fixture.size, order, slack); });
  };
}

/// The size is the number of groups, which share 100,000 timers.
void run_many_groups(BenchmarkFixture& fixture, const Measure& measure) {
  std::vector<TimerGroup> groups;
  while (groups.size() < fixture.size) groups.emplace_back(fixture.reactor);
  measure([&] { return start_and_fire<16>(fixture, groups, 100'000, Order::random, 0ns); });
}

/// Timers that are due in a minute or two, started outside the measurement.
std::vector<Timer> start_long_timers(BenchmarkFixture& fixture, TimerGroup& group) {
  std::vector<Timer> timers;
  for (const Duration offset : make_offsets(fixture, Order::random, fixture.size, 1min)) {
    timers.push_back(group.after(1min + offset, make_counting_callback(fixture, timers.size())));
  }
  fixture.reactor.poll();
  return timers;
}

/// Each restart makes a random timer the earliest of all.
void run_restart_earlier(BenchmarkFixture& fixture, const Measure& measure) {
  TimerGroup group{fixture.reactor};
  measure([&] {
    std::vector<Timer> timers = start_long_timers(fixture, group);
    std::vector<std::uint32_t> ids(std::max<std::size_t>(fixture.size, 65536));
    fixture.random.fill(ids, fixture.size);
    TimePoint deadline = now() + 50s;
    fixture.run_operations(ids.size(), [&](std::size_t i) { timers[ids[i]].restart_at(deadline -= 1us); });
    require(group.size() == fixture.size && timers[ids.back()].deadline() == deadline, "a restart was lost");
    return ids.size();
  });
}

/// An operation is a pause and a resume, with an iteration after each.
void run_pause_and_resume(BenchmarkFixture& fixture, const Measure& measure) {
  constexpr std::size_t count = 1000;
  TimerGroup group{fixture.reactor};
  measure([&] {
    const std::vector<Timer> timers = start_long_timers(fixture, group);
    for (std::size_t i = 0; i < count; ++i) {
      fixture.run_iteration([&] { group.pause(); });
      fixture.run_iteration([&] { group.resume(); });
    }
    require(group.size() == fixture.size, "a pause lost timers");
    return count;
  });
}

/// An operation is a tick, with a share of the start.
void run_periodic(BenchmarkFixture& fixture, const Measure& measure) {
  constexpr std::size_t ticks = 3;
  TimerGroup group{fixture.reactor};
  measure([&] {
    const Duration period = 5 * get_window(fixture.size);
    const std::vector<Duration> phases = make_offsets(fixture, Order::random, fixture.size, period);
    std::vector<Timer> timers(fixture.size);
    std::vector<std::uint8_t> runs(fixture.size);
    std::size_t total = 0;
    fixture.run_operations(fixture.size, [&](std::size_t id) {
      timers[id] = group.every(period, {.first_delay = phases[id]}, [&total, &runs = runs[id]] {
        ++total;
        return ++runs < ticks;
      });
    });
    for (std::size_t tick = 1; tick <= ticks; ++tick) {
      spin_until(now() + period);
      fixture.run_until([&] { return total >= tick * fixture.size; });
    }
    require(total == ticks * fixture.size && group.size() == 0, "a periodic timer ran too often");
    return total;
  });
}

/// Timers over an hour, each started and fired. The hour passes in steps of `operations_per_iteration` timers.
void run_manual_clock(BenchmarkFixture& fixture, const Measure& measure) {
  tactus::ManualClock clock;
  tactus::Reactor reactor{{.clock = &clock}};
  TimerGroup group{reactor};
  measure([&] {
    const std::vector<Duration> delays = make_offsets(fixture, Order::random, fixture.size, 1h);
    fixture.run_operations(
        fixture.size, [&](std::size_t id) { group.after(delays[id], make_counting_callback(fixture, id)).detach(); });
    const Duration step = Duration{1h} / fixture.size * operations_per_iteration;
    for (Duration elapsed{}; elapsed <= 1h; elapsed += step) fixture.run_iteration([&] { clock.advance(step); });
    fixture.expiries.verify_and_reset(fixture.size);
    return fixture.size;
  });
}

/// Timers started and fired with no reactor. The fixture's idle poll represents the caller's own loop.
void run_timer_queue(BenchmarkFixture& fixture, const Measure& measure) {
  tactus::TimerQueue queue;
  measure([&] {
    const std::vector<Duration> delays = make_offsets(fixture, Order::random, fixture.size, get_window(fixture.size));
    std::vector<Timer> timers(fixture.size);
    fixture.run_operations(fixture.size, [&](std::size_t id) {
      timers[id] = queue.after(delays[id], make_counting_callback(fixture, id));
    });
    spin_until(now() + get_window(fixture.size));
    while (queue.wait_time()) fixture.run_iteration([&] { queue.expire(); });
    fixture.expiries.verify_and_reset(fixture.size);
    return fixture.size;
  });
}

}  // namespace

Scenarios get_timer_scenarios() {
  return {{"random", make_single_group_scenario(Order::random)},
          {"equal", make_single_group_scenario(Order::equal)},
          {"ascending", make_single_group_scenario(Order::ascending)},
          {"descending", make_single_group_scenario(Order::descending)},
          {"capture-128", make_single_group_scenario<128>(Order::random)},
          {"capture-512", make_single_group_scenario<512>(Order::random)},
          {"slack", make_single_group_scenario(Order::random, 2ms)},
          {"groups", run_many_groups},
          {"restart-earlier", run_restart_earlier},
          {"pause-resume", run_pause_and_resume},
          {"periodic", run_periodic},
          {"manual-clock", run_manual_clock},
          {"timer-queue", run_timer_queue}};
}

}  // namespace bench
