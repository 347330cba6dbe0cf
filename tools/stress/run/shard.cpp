#include "run/shard.hpp"

#include <tactus/reactor/future_post.hpp>

#include "system_info.hpp"

namespace tactus::stress {
namespace {

using Done = Callback<void()>;

/// Posts `start(done)`, and returns a future that `done` makes ready.
template <class Start>
std::future<void> post_stage(const Remote& remote, Start start) {
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  remote.post([start, promise = std::move(promise)]() mutable {
    start([promise = std::move(promise)]() mutable { promise.set_value(); });
  });
  return future;
}

}  // namespace

Shard::Shard(const Settings& settings, Backend backend, std::uint64_t index)
    : settings_{settings}, index_{index}, plan_{settings, index}, timer_thread_{{.backend = backend}} {
  if (settings.scenario == Scenario::cross_thread) pacer_thread_.emplace(ReactorOptions{.backend = backend});
}

Shard::~Shard() {
  // Go through the pacer's thread, so that the destruction runs after everything that it has posted.
  post_stage(get_pacer_remote(), [this](Done done) {
    pacer_.reset();
    get_timer_remote().post([this, done = std::move(done)] {
      traffic_.reset();
      load_.reset();
      done();
    });
  }).wait();
}

void Shard::create_load() {
  post_with_future(get_timer_remote(), [this](Reactor& reactor) {
    capture_errors(reactor);
    load_ = (pacer_thread_ ? make_remote_load : make_local_load)(reactor, settings_, plan_);
  }).get();
  post_with_future(get_pacer_remote(), [this](Reactor& reactor) {
    capture_errors(reactor);
    pacer_.emplace(reactor, plan_, *load_);
  }).get();
}

void Shard::create_traffic() {
  post_with_future(get_timer_remote(), [this](Reactor& reactor) {
    const auto make_traffic = settings_.scenario == Scenario::tls_storm ? make_handshake_storm : make_echo_traffic;
    traffic_ = make_traffic(reactor, settings_, index_);
  }).get();
}

std::future<void> Shard::start_timers() {
  return post_stage(get_pacer_remote(), [this](Done done) {
    pacer_->start_initial_timers(
        [this, done = std::move(done)]() mutable { get_timer_remote().post(std::move(done)); });
  });
}

std::future<void> Shard::run_load(TimePoint start_time) {
  get_timer_remote().post([this, start_time] { load_->get_oracle().set_measurement_start(start_time); });
  return post_stage(get_pacer_remote(),
                    [this, start_time](Done done) { pacer_->start_updates(start_time, std::move(done)); });
}

void Shard::stop_load() {
  get_pacer_remote().post([this] { pacer_->stop(); });
}

std::future<void> Shard::drain_timers() {
  return post_stage(get_pacer_remote(), [this](Done done) {
    get_timer_remote().post([this, done = std::move(done)]() mutable { load_->start_drain(std::move(done)); });
  });
}

std::future<void> Shard::drain_traffic() {
  return post_stage(get_timer_remote(),
                    [this](Done done) { traffic_ ? traffic_->start_drain(std::move(done)) : done(); });
}

void Shard::abort_drain() {
  get_timer_remote().post([this] {
    load_->abort_drain();
    if (traffic_) traffic_->abort_drain();
  });
}

Counters Shard::collect_counters() {
  const auto collect = [this] {
    return Counters{.timers = load_->get_oracle().get_counters(),
                    .traffic = traffic_ ? traffic_->get_counters() : TrafficCounters{},
                    .lateness = load_->get_oracle().get_lateness(),
                    .wake_ups = load_->sum_group_stats(&TimerStats::wake_ups),
                    .rearms = load_->sum_group_stats(&TimerStats::rearms)};
  };
  return post_with_future(get_timer_remote(), collect).get();
}

Duration Shard::get_run_queue_time() { return post_with_future(get_timer_remote(), &stress::get_run_queue_time).get(); }

void Shard::store_backend(Result& result) {
  post_with_future(get_timer_remote(), [&](Reactor& reactor) {
    result.backend = reactor.backend();
    result.backend_reason = reactor.backend_reason();
  }).get();
}

void Shard::store_final_results(Result& result) {
  post_with_future(get_timer_remote(), [&] {
    if (traffic_ && result.connect_error.empty()) result.connect_error = traffic_->get_connect_error();
    if (traffic_ && result.first_violation.empty()) result.first_violation = traffic_->get_first_violation();
  }).get();
  post_with_future(get_pacer_remote(), [&] {
    result.load_digest = RandomGenerator{result.load_digest, pacer_->get_digest()}.generate_word();
    if (pacer_->count_executed_steps() == plan_.get_step_count()) return;
    const double fraction =
        static_cast<double>(pacer_->count_executed_steps()) / static_cast<double>(plan_.get_step_count());
    result.completed_fraction = std::min(result.completed_fraction, fraction);
  }).get();
}

void Shard::capture_errors(Reactor& reactor) {
  reactor.on_error([this](const std::exception_ptr& error) {
    const std::lock_guard lock{error_mutex_};
    if (!error_) error_ = error;
  });
}

void Shard::rethrow_error() {
  const std::lock_guard lock{error_mutex_};
  if (error_) std::rethrow_exception(error_);
}

}  // namespace tactus::stress
