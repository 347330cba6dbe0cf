#include "simulation/host.hpp"

#include <algorithm>
#include <format>
#include <system_error>

#include "errors.hpp"
#include "simulation/simulated_backend.hpp"
#include "simulation/world.hpp"

namespace tactus::detail::simulation {
namespace {

constexpr Duration max_job_delay = 500us;
constexpr Duration poll_interval = 1ms;

}  // namespace

Host::Thread::Thread(Host& owner, std::unique_ptr<Reactor> owned_reactor) noexcept
    : host{owner}, reactor{std::move(owned_reactor)}, remote{reactor->remote()}, id{++owner.last_thread_id_} {}

Host::Host(World& world, std::string name, Simulation::Program program, const HostOptions& options)
    : TimeSource{TimePoint{}},
      world_{world},
      kernel_{world.network, std::move(name), options},
      program_{std::move(program)} {}

const std::string& Host::get_name() const noexcept { return world_.network.get_name(kernel_.get_index()); }

template <class Action>
void Host::schedule_code(Duration time, Action action) {
  world_.network.events.schedule_at(time, [this, boot_count = boot_count_, action = std::move(action)]() mutable {
    if (boot_count != boot_count_ || pending_fault_ != Fault::none) return;
    if (world_.network.events.now() < stall_end_) return schedule_code(stall_end_, std::move(action));
    const Environment::Scope scope{*this};
    ++executing_count_;
    try {
      update_time();
      action();
    } catch (...) {
      world_.record_failure(get_name(), std::current_exception());
    }
    --executing_count_;
    apply_pending_fault();
    schedule_wake_up();
  });
}

void Host::update_time() {
  // This marks every timer group as changed, which wakes its reactor.
  if (const TimePoint time = kernel_.read_monotonic_clock(); time != now()) set_time(time);
}

void Host::schedule_wake_up() {
  if (state_ != State::running) return;
  const Duration time =
      saturating_add(world_.network.events.now(), kernel_.to_virtual_span(std::max(get_time_until_wake(), 1ns)));
  if (time >= wake_up_time_) return;
  wake_up_time_ = time;
  schedule_code(time, [this] {
    if (wake_up_time_ > world_.network.events.now()) return;
    wake_up_time_ = never;
    if (get_time_until_wake() > 0ns) return;
    world_.network.trace.record({kernel_.get_index()}, [&] { return get_name() + " timer"; });
  });
}

void Host::schedule_step(Thread& thread) {
  if (std::exchange(thread.is_scheduled, true)) return;
  ++scheduled_count_;
  schedule_code(world_.network.events.now(), [this, id = thread.id] {
    --scheduled_count_;
    const auto found = std::ranges::find(threads_, id, &Thread::id);
    if (found == threads_.end()) return;
    found->is_scheduled = false;
    // A thread that is blocked further down the call stack schedules its own next step.
    if (!found->is_executing) step_thread(*found);
  });
}

void Host::step_thread(Thread& thread) {
  world_.record_step();
  thread.is_executing = true;
  StepResult result = StepResult::runnable;
  try {
    result = step_reactor(*thread.reactor, thread);
  } catch (...) {
    world_.record_failure(get_name(), std::current_exception());
  }
  thread.is_executing = false;
  if (result == StepResult::runnable) schedule_step(thread);
  if (result != StepResult::stopped) return;
  &thread == &threads_.front() ? end_process(State::exited) : destroy_thread(thread);
}

void Host::destroy_thread(Thread& thread) {
  thread.is_executing = true;
  thread.reactor.reset();
  threads_.remove_if([&](const Thread& other) { return &other == &thread; });
}

void Host::start_thread(std::unique_ptr<Reactor> reactor) {
  reactor->on_error([this](const std::exception_ptr& error) { report_error(error); });
  schedule_step(threads_.emplace_back(*this, std::move(reactor)));
}

void Host::run_thread_until(const Remote& thread, const Callback<bool()>& is_done) {
  const Environment::Scope scope{*this};
  while (thread.is_alive()) {
    const auto found = std::ranges::find(threads_, thread, &Thread::remote);
    refuse_simulation(found == threads_.end() ? this : nullptr, "a ReactorPool from outside the host's program");
    if (is_done()) return;
    if (found->is_executing) abort_with_message("two threads of a simulated host wait for each other");
    step_thread(*found);
  }
}

void Host::join_thread(const Remote& thread) {
  if (!std::ranges::find(threads_, thread, &Thread::remote)->is_executing)
    run_thread_until(thread, [] { return false; });
}

void Host::schedule_job(Callback<void()> job, bool is_serial) {
  Duration time = world_.network.events.now() + world_.network.random.draw_up_to(max_job_delay);
  if (is_serial) time = last_job_time_ = std::max(last_job_time_, time);
  ++scheduled_count_;
  schedule_code(time, [this, job = std::move(job)] {
    --scheduled_count_;
    job();
  });
}

// The polls are events, so that they continue while another host blocks further up the call stack.
void Host::block_until(const Callback<bool()>& poll) noexcept {
  if (poll()) return;
  const auto is_done = std::make_shared<bool>(false);
  schedule_poll(poll, is_done);
  world_.run_nested_events([&] { return *is_done || !kernel_.has_power(); });
  if (std::exchange(*is_done, true)) return;
  // The host has crashed or the run has failed, and neither takes virtual time.
  kernel_.set_power(false);
  while (!poll()) kernel_.step_monotonic_clock(poll_interval);
}

void Host::schedule_poll(const Callback<bool()>& poll, std::shared_ptr<bool> is_done) {
  schedule_code(world_.network.events.now() + poll_interval, [this, &poll, is_done = std::move(is_done)] {
    if (*is_done) return;
    *is_done = poll();
    if (!*is_done) schedule_poll(poll, is_done);
  });
}

std::unique_ptr<IoBackend> Host::create_backend(LoopContext& loop, SlotTable& slots, const ReactorOptions& options) {
  return std::make_unique<SimulatedBackend>(std::shared_ptr<Kernel>{world_.shared_from_this(), &kernel_}, loop, slots,
                                            options.read_size);
}

std::uint32_t Host::generate_connection_id() noexcept { return world_.generate_connection_id(); }

void Host::report_error(const std::exception_ptr& error) {
  if (state_ == State::crashed) return;
  try {
    std::rethrow_exception(error);
  } catch (const std::system_error& failure) {
    world_.network.trace.record(std::format("{} error: {}", get_name(), failure.what()));
  } catch (...) {
    world_.record_failure(get_name(), error);
  }
}

Task<> Host::run_program(Reactor& reactor) {
  try {
    co_await program_(reactor);
    has_program_returned_ = true;
    world_.network.trace.record(get_name() + " returns from its program");
  } catch (...) {
    world_.record_failure(get_name(), std::current_exception());
  }
}

void Host::start_program() {
  const Environment::Scope scope{*this};
  world_.network.trace.record(get_name() + " starts");
  kernel_.set_power(true);
  stall_end_ = {};
  update_time();
  ReactorOptions options = kernel_.get_options().reactor;
  options.clock = nullptr;
  start_thread(std::make_unique<Reactor>(options));
  state_ = State::running;
  has_program_returned_ = false;
  Reactor& reactor = *threads_.front().reactor;
  task_ = spawn(reactor, run_program(reactor));
}

void Host::end_process(State state) {
  const Environment::Scope scope{*this};
  world_.network.trace.record(get_name() + (state == State::crashed ? " crashes" : " exits"));
  state_ = state;
  if (state == State::exited) has_program_returned_ = true;
  ++executing_count_;
  if (!threads_.empty()) threads_.front().is_executing = true;
  task_ = {};
  while (!threads_.empty()) destroy_thread(threads_.front());
  --executing_count_;
  ++boot_count_;
  scheduled_count_ = 0;
  wake_up_time_ = never;
}

void Host::inject_fault(Fault fault) {
  // The kernel of a process that has exited runs on through a restart.
  const bool keeps_power = fault == Fault::restart && state_ == State::exited && executing_count_ == 0;
  if (keeps_power) return start_program();
  kernel_.set_power(false);
  pending_fault_ = fault;
  if (executing_count_ == 0) return apply_pending_fault();
  world_.network.events.schedule_at(world_.network.events.now(), [this] { apply_pending_fault(); });
}

void Host::apply_pending_fault() {
  if (pending_fault_ == Fault::none || executing_count_ > 0) return;
  const Fault fault = std::exchange(pending_fault_, Fault::none);
  if (state_ != State::crashed) end_process(State::crashed);
  if (fault == Fault::restart) start_program();
}

void Host::stall(Duration span) {
  world_.network.trace.record(std::format("{} stalls for {}", get_name(), format_time(span)));
  stall_end_ = std::max(stall_end_, saturating_add(world_.network.events.now(), span));
}

void Host::step_wall_clock(Duration step) {
  world_.network.trace.record(std::format("{} steps its wall clock by {}", get_name(), step));
  kernel_.step_wall_clock(step);
  set_time(kernel_.read_monotonic_clock());
}

bool Host::has_pending_step() const noexcept {
  return state_ == State::running && stall_end_ != never && (scheduled_count_ > 0 || get_time_until_wake() != never);
}

std::string Host::describe() const {
  if (state_ != State::running)
    return std::format("{}: {}", get_name(), state_ == State::crashed ? "crashed" : "exited");
  const Duration timer_delay = get_time_until_wake();
  return std::format("{}: {}{}, {}{}", get_name(), world_.network.events.now() < stall_end_ ? "stalled, " : "",
                     has_program_returned_ ? "its program has returned" : "its program is waiting",
                     scheduled_count_ > 0   ? "has work to run"
                     : timer_delay == never ? "no timer is pending"
                                            : "the next timer is in " + format_time(std::max(timer_delay, 0ns)),
                     kernel_.describe_sockets());
}

}  // namespace tactus::detail::simulation
