#include "loop/event_loop.hpp"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <tactus/reactor/detail/work_token.hpp>
#include <tactus/reactor/time_source.hpp>

#include "post/remote_queue.hpp"

namespace tactus::detail {
namespace {

// A clock read costs about 25 ns, an I/O event a microsecond or more, and a job or a post as little as 10 ns.
constexpr std::uint32_t max_events_per_clock_read = 16;
constexpr std::uint32_t max_callbacks_per_clock_read = 64;

// The limit for one iteration, besides `Budgets::time`.
constexpr std::size_t max_handoffs = 256;

thread_local SystemApi* current_system_api = nullptr;

}  // namespace

/// The duration of one call of `run` or `poll`.
class EventLoop::RunScope {
 public:
  explicit RunScope(EventLoop& loop) : loop_{loop} {
    // io_uring identifies its owner by the kernel's thread id. A `std::thread::id` is reused as soon as a thread exits.
    thread_local const pid_t thread_id = ::gettid();
    if (loop.owner_thread_id_ == 0) loop.owner_thread_id_ = thread_id;
    if (loop.owner_thread_id_ != thread_id)
      throw std::logic_error{"a reactor runs only on the thread that first ran it"};
    if (loop.thread_checker_.is_held()) throw std::logic_error{"a reactor cannot be run from one of its own callbacks"};
    loop.thread_checker_.acquire();
    current_system_api = loop.system_api_;
    loop.start_iteration();
    loop.remote_queue_->get_load_meter().record_wake_up(loop.backend_now_);
  }
  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;

  ~RunScope() {
    loop_.remote_queue_->get_load_meter().record_sleep(loop_.system_api_->read_monotonic_clock());
    current_system_api = outer_system_api_;
    loop_.thread_checker_.release();
  }

 private:
  EventLoop& loop_;
  // The caller can be a callback of another reactor.
  SystemApi* outer_system_api_ = current_system_api;
  WorkScope empty_work_scope_{WorkToken{}};
};

EventLoop::EventLoop(Reactor& reactor, const ReactorOptions& options)
    : LoopContext{reactor, options.clock},
      options_{options},
      slots_{errors_},
      backend_choice_{choose_backend(*this, slots_, options)} {
  socket_api_ = &get_backend().get_socket_api();
  system_api_ = &get_backend().get_system_api();
  if (time_source_ == nullptr) time_budget_ = TimeBudget{*system_api_, options.budgets.time};
  remote_queue_ = std::make_shared<RemoteQueue>(*system_api_, wakeup_event_.emplace(*this).fd());
  update_time();
}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  refuse_simulation(environment_, "Reactor::run, which blocks,");
  const RunScope scope{*this};
  do {
    run_iteration(Wait::yes);
    update_time();
  } while (!remote_queue_->take_stop_request());
  // The last iteration's output must not wait for another call of `run`.
  flush(Limit::none);
  get_backend().submit();
  errors_.rethrow_handler_error();
}

void EventLoop::poll() {
  const RunScope scope{*this};
  run_iteration(Wait::no);
}

StepResult EventLoop::step(IdleObserver& observer) {
  const RunScope scope{*this};
  idle_observer_ = nullptr;
  remote_queue_->end_sleep();
  run_iteration(Wait::no);
  const bool is_stopped = remote_queue_->take_stop_request();
  flush(is_stopped ? Limit::none : Limit::budgets);
  if (is_stopped) return StepResult::stopped;
  // An iteration that began long ago makes it skip its spin, which virtual time would never end.
  if (has_work() || remote_queue_->prepare_sleep(TimePoint{}) == Wait::no) return StepResult::runnable;
  idle_observer_ = &observer;
  return StepResult::idle;
}

void EventLoop::run_iteration(Wait wait) {
  flush(Limit::budgets);
  wait_for_events(wait);
  // Collected first, so that a post from this iteration's callbacks waits for the next.
  remote_queue_->collect();
  remaining_accepts_ = options_.budgets.accepts;
  time_budget_.restart(max_events_per_clock_read);
  bool is_active = get_backend().dispatch(time_budget_);
  is_active |= run_jobs(Phase::expiry, Limit::none) > 0;
  is_active |= has_jobs(Phase::ready) && run_ready_jobs();
  is_active |= run_posts();

  if (is_active) last_active_time_ = backend_now_;
  remote_queue_->get_load_meter().count_iteration();
  slow_iteration_monitor_.check(*this);
  errors_.rethrow_handler_error();
}

void EventLoop::flush(Limit limit) {
  is_final_flush_ = limit == Limit::none;
  remaining_writes_ = 0;  // The jobs may need the whole budget.
  remaining_writes_ = options_.budgets.writes - std::min(run_jobs(Phase::output, limit), options_.budgets.writes);
  slow_iteration_monitor_.check(*this);
  run_jobs(Phase::arming, Limit::none);
}

void EventLoop::wait_for_events(Wait wait) {
  const bool is_busy_polling = backend_now_ - last_active_time_ < options_.busy_poll;
  if (wait != Wait::no)
    wait = is_busy_polling || has_work() ? Wait::no : remote_queue_->prepare_sleep(iteration_start_time_);
  if (wait == Wait::no) {
    get_backend().wait(Wait::no);
    start_iteration();
    return;
  }
  LoadMeter& load_meter = remote_queue_->get_load_meter();
  load_meter.record_sleep(system_api_->read_monotonic_clock());
  get_backend().wait(wait);
  remote_queue_->end_sleep();
  start_iteration();
  load_meter.record_wake_up(backend_now_);
}

bool EventLoop::has_work() const noexcept {
  return !std::ranges::all_of(jobs_, &IntrusiveList<Job>::empty) || errors_.has_handler_error() ||
         get_backend().has_work();
}

std::size_t EventLoop::drain_jobs(Phase phase, Limit limit) {
  IntrusiveList<Job>& queue = jobs_[std::to_underlying(phase)];
  time_budget_.restart(max_callbacks_per_clock_read);
  const std::size_t max_count = phase == Phase::output ? options_.budgets.writes : SIZE_MAX;
  return queue.drain_while(
      [&](Job& job) { invoke_and_report([&] { job.run(phase); }); },
      [&](std::size_t count) { return limit == Limit::none || (count < max_count && time_budget_.try_consume()); });
}

/// Tasks that pass a permit or an item between them would otherwise cost an iteration, and a system call, for each.
bool EventLoop::run_ready_jobs() {
  IntrusiveList<Job> handoffs;
  IntrusiveList<Job>& queue = *std::exchange(handoff_queue_, &handoffs);
  std::size_t count = drain_jobs(Phase::ready, Limit::budgets);
  for (std::size_t i = 0; i < max_handoffs && !handoffs.empty() && time_budget_.try_consume(); ++i, ++count) {
    invoke_and_report([&] { handoffs.pop_front()->run(Phase::ready); });
  }
  while (Job* job = handoffs.pop_front()) queue.push_back(*job);
  handoff_queue_ = &queue;
  return count > 0;
}

bool EventLoop::run_posts() {
  if (!remote_queue_->has_collected()) return false;
  time_budget_.restart(max_callbacks_per_clock_read);
  const auto run_post = [this](const Post& post, const WorkToken& token) {
    WorkScope::run_in(token, [&] { invoke_and_report([&] { post(*reactor_); }); });
  };
  const auto can_continue = [this](std::size_t count) {
    return count < options_.budgets.posts && time_budget_.try_consume();
  };
  const std::size_t count = remote_queue_->drain_while(run_post, can_continue);
  finished_post_count_ += count;
  return count > 0;
}

std::uint64_t EventLoop::mark_backlog(Backlog backlog) noexcept {
  // The kernel reports events in order, but not how many remain. A handle can have input, the end of input, space for
  // output and a hang-up pending, and multishot receives add at most one event for each buffer.
  constexpr std::uint64_t max_events_per_handle = 4;
  if (!has_backlog_before(backlog, UINT64_MAX)) return 0;
  switch (backlog) {
    case Backlog::events:
      return slots_.get_event_count() + max_events_per_handle * slots_.get_open_count() + options_.read_buffers;
    case Backlog::posts:
      return finished_post_count_ + remote_queue_->get_post_count();
    case Backlog::steps:
      return queued_step_count_;
    case Backlog::ready_jobs:
      return ready_barrier_.request_pass();
  }
  std::unreachable();
}

bool EventLoop::has_backlog_before(Backlog backlog, std::uint64_t mark) const noexcept {
  switch (backlog) {
    case Backlog::events:
      return slots_.get_event_count() < mark && get_backend().has_backlog();
    case Backlog::posts:
      return finished_post_count_ < mark && remote_queue_->has_collected();
    case Backlog::steps:
      return dequeued_step_count_ < std::min(mark, queued_step_count_);
    case Backlog::ready_jobs:
      return ready_barrier_.get_pass_count() < mark && has_jobs(Phase::ready);
  }
  std::unreachable();
}

void EventLoop::update_time() noexcept {
  backend_now_ = system_api_->read_monotonic_clock();
  now_ = time_source_ != nullptr ? time_source_->now() : backend_now_;
}

void EventLoop::start_iteration() noexcept {
  update_time();
  iteration_start_time_ = backend_now_;
  slow_iteration_monitor_.start_iteration(backend_now_);
}

void EventLoop::shut_down() noexcept {
  check_thread();
  if (thread_checker_.is_held()) abort_with_message("a Reactor was destroyed from one of its own callbacks");
  idle_observer_ = nullptr;
  remote_queue_->close(wakeup_event_->release());
  services_.clear();
  errors_.set_handler({});
  slow_iteration_monitor_.set_handler({}, {});
  reactor_ = nullptr;
}

void EventLoop::set_error_handler(ErrorHandler handler) {
  check_thread();
  errors_.set_handler(std::move(handler));
}

void EventLoop::set_slow_iteration_handler(Duration threshold, Callback<void(Duration)> handler) {
  check_thread();
  slow_iteration_monitor_.set_handler(threshold, std::move(handler));
}

Service* EventLoop::find_service(const std::type_info& type) const noexcept { return services_.find(type); }

Service& EventLoop::add_service(const std::type_info& type, std::unique_ptr<Service> service) {
  return services_.add(type, std::move(service));
}

Reactor& LoopContext::reactor() const {
  if (reactor_ == nullptr) throw std::logic_error{"the reactor has been destroyed"};
  return *reactor_;
}

std::shared_ptr<LoopContext> get_loop(Reactor& reactor) noexcept { return EventLoop::from_reactor(reactor); }

StepResult step_reactor(Reactor& reactor, IdleObserver& observer) {
  return EventLoop::from_reactor(reactor)->step(observer);
}

bool is_running_reactor() noexcept { return current_system_api != nullptr; }

SystemApi& get_current_system_api() noexcept {
  if (Environment* environment = Environment::find_current()) return environment->get_system_api();
  return current_system_api != nullptr ? *current_system_api : get_kernel_system_api();
}

}  // namespace tactus::detail
