#include "timer_load/load_plan.hpp"

#include <algorithm>

#include "random_generator.hpp"

namespace tactus::stress {
namespace {

using Action = LoadStep::Action;

constexpr std::uint64_t updates_per_expiry = 5;

/// The time to update every timer once at `rate_factor` times `--rate`. With few timers a round is longer than that,
/// but still short enough for each timer to expire many times in a short run.
Duration compute_round_time(const Settings& settings, double rate_factor) {
  const std::chrono::duration<double> time_at_rate{static_cast<double>(settings.timers) /
                                                   static_cast<double>(settings.rate) / rate_factor};
  // In a shorter round, slack would delay most expiries until the next update cancels them.
  const Duration min_time_for_slack = std::min(10 * settings.slack, settings.duration / 4);
  return std::max({std::chrono::duration_cast<Duration>(std::min<decltype(time_at_rate)>(time_at_rate, 365 * 24h)),
                   std::clamp<Duration>(settings.duration / 20, 500us, 100ms), min_time_for_slack});
}

}  // namespace

LoadPlan::LoadPlan(const Settings& settings, std::uint64_t thread_index)
    : scenario_{settings.scenario},
      random_key_{RandomGenerator{settings.seed, thread_index}.generate_word()},
      timer_count_{static_cast<std::uint32_t>(settings.get_thread_share(settings.timers, thread_index))},
      duration_{settings.duration},
      round_time_{compute_round_time(settings, 1)},
      mean_period_{compute_round_time(settings, 1.0 / updates_per_expiry)} {
  if (scenario_ == Scenario::mass_expiry) {
    // A partial round would make a partial batch.
    round_time_ = std::min(round_time_, duration_);
    update_count_ = timer_count_ * static_cast<std::uint64_t>(duration_ / round_time_);
  } else if (scenario_ != Scenario::periodic_ticks && !is_overload(scenario_)) {
    update_count_ = static_cast<std::uint64_t>(timer_count_ * (std::chrono::duration<double>{duration_} / round_time_));
  }
}

LoadStep LoadPlan::get_step(std::uint64_t index) const noexcept {
  const auto slot = static_cast<std::uint32_t>(index % timer_count_);
  const auto round = static_cast<std::uint32_t>(index / timer_count_);
  switch (get_role(slot)) {
    case Role::heartbeat:
      return round == 0 ? LoadStep{Action::every, slot, round, get_tick_schedule(slot).first_delay}
                        : LoadStep{Action::none, slot, round, {}};
    case Role::batch_member:
      // The updates take the first half of a round, so that every timer has joined the batch before it expires.
      return round == 0 ? LoadStep{Action::after, slot, round, round_time_ + 1h}
                        : LoadStep{Action::join_batch, slot, round, round_time_ * 6 / 10};
    default:
      return get_timeout_step(slot, round);
  }
}

LoadStep LoadPlan::get_timeout_step(std::uint32_t slot, std::uint32_t round) const noexcept {
  RandomGenerator random{random_key_, slot, round};
  const bool idle = get_role(slot) == Role::idle_timeout;
  const Duration timeout = idle ? round_time_ * 3 / 2 : random.generate_duration(round_time_, 1.2, 1.8);
  // Slot 0 expires immediately and in every second round, so that even the smallest run has expiries.
  const bool skipped = slot == 0 ? round % 2 == 1 : random.generate_below(updates_per_expiry) == 0;

  if (round == 0) {
    if (slot == 0) return {Action::after, slot, round, 0s};
    // Start in the steady state, so that timers expire at the full rate from the beginning.
    const Duration remaining = get_offset_in_round(slot) + timeout - round_time_;
    return {Action::after, slot, round, skipped && remaining > round_time_ ? remaining - round_time_ : remaining};
  }
  if (skipped) return {Action::none, slot, round, {}};
  if (idle) return {Action::restart, slot, round, timeout};
  return {random.generate_below(4) == 0 ? Action::at : Action::after, slot, round, timeout};
}

Duration LoadPlan::get_step_time(std::uint64_t index) const noexcept {
  return round_time_ * static_cast<std::int64_t>(index / timer_count_ - 1) + get_offset_in_round(index % timer_count_);
}

TickSchedule LoadPlan::get_tick_schedule(std::uint32_t slot) const noexcept {
  RandomGenerator random{random_key_, slot};
  const Duration period = random.generate_duration(mean_period_, 0.5, 1.5);
  const Duration first_delay = random.generate_duration(slot == 0 ? std::min(period, duration_) : period, 0, 1);
  // Setting up the connections of an overload delays the measurement, so its ticks continue until the drain.
  if (is_overload(scenario_)) return {first_delay, period, UINT32_MAX};
  return {first_delay, period,
          first_delay > duration_ ? 1 : static_cast<std::uint64_t>((duration_ - first_delay) / period) + 2};
}

LoadPlan::Role LoadPlan::get_role(std::uint32_t slot) const noexcept {
  switch (scenario_) {
    case Scenario::idle_timeouts:
      return Role::idle_timeout;
    case Scenario::request_deadlines:
      return Role::request_deadline;
    case Scenario::periodic_ticks:
    case Scenario::tcp_flood:
    case Scenario::tls_storm:
      return Role::heartbeat;
    case Scenario::mass_expiry:
      return Role::batch_member;
    default:
      // Slots are assigned to groups round-robin, so a periodic pattern could give each group a single role.
      const std::uint64_t decile = RandomGenerator{slot}.generate_below(10);
      if (decile == 0 && scenario_ != Scenario::cross_thread) return Role::heartbeat;
      return decile < 5 ? Role::idle_timeout : Role::request_deadline;
  }
}

Duration LoadPlan::get_offset_in_round(std::uint32_t slot) const noexcept {
  const Duration spread = scenario_ == Scenario::mass_expiry ? round_time_ / 2 : round_time_;
  return std::chrono::duration_cast<Duration>(spread * (static_cast<double>(slot) / timer_count_));
}

}  // namespace tactus::stress
