// libev on epoll. A restart in the timer rows only stores the new deadline, and the callback re-arms a timer that is
// not yet due: the lazy method that its manual recommends. Connections use `ev_timer_again`.

#include <ev.h>

#include "harness/loopback.hpp"
#include "workloads/library.hpp"
#include "workloads/stream.hpp"

namespace bench {
namespace {

struct ev_loop* open_loop() {
  struct ev_loop* loop = ev_default_loop(unsigned{EVBACKEND_EPOLL} | unsigned{EVFLAG_NOENV});
  require(loop != nullptr, "ev_default_loop failed");
  return loop;
}

ev_tstamp to_seconds(Duration span) { return static_cast<double>(span.count()) * 1e-9; }

template <class Sink, ClockMode clock_mode>
class Timers {
 public:
  Timers(const Job&, std::size_t count, Sink& sink) : timers_(count), sink_{sink} {}

  void start(std::size_t id, Duration delay) {
    if (clock_mode == ClockMode::fresh) ev_now_update(loop_);
    Timer& timer = timers_[id];
    ev_timer_init(&timer, on_expiry, to_seconds(delay), 0);
    timer.data = &sink_;
    timer.id = id;
    timer.postponed_until = 0;
    ev_timer_start(loop_, &timer);
  }

  void restart(std::size_t id, Duration delay) {
    if (clock_mode == ClockMode::fresh) ev_now_update(loop_);
    timers_[id].postponed_until = ev_now(loop_) + to_seconds(delay);
  }

  void cancel(std::size_t id) { ev_timer_stop(loop_, &timers_[id]); }
  void poll() { ev_run(loop_, EVRUN_NOWAIT); }
  void run() { ev_run(loop_, 0); }

  [[nodiscard]] std::size_t count_pending() const {
    return std::count_if(timers_.begin(), timers_.end(), [](const Timer& timer) { return timer.active != 0; });
  }

 private:
  struct Timer : ev_timer {
    std::size_t id;
    ev_tstamp postponed_until;
  };

  static void on_expiry(struct ev_loop* loop, ev_timer* base, int) {
    auto* timer = static_cast<Timer*>(base);
    const ev_tstamp remaining = timer->postponed_until - ev_now(loop);
    if (remaining <= 0) return static_cast<Sink*>(timer->data)->record_expiry(timer->id);
    ev_timer_set(timer, remaining, 0);
    ev_timer_start(loop, timer);
  }

  struct ev_loop* loop_ = open_loop();
  std::vector<Timer> timers_;
  Sink& sink_;
};

class PostAdapter {
 public:
  PostAdapter() {
    ev_async_init(&async_, [](struct ev_loop*, ev_async* async, int) { static_cast<TaskQueue*>(async->data)->run(); });
    async_.data = &tasks_;
    ev_async_start(loop_, &async_);
  }

  void post(auto task) {
    if (tasks_.push(task)) ev_async_send(loop_, &async_);
  }

  void run() { ev_run(loop_, 0); }
  void stop() { ev_break(loop_); }

 private:
  struct ev_loop* loop_ = open_loop();
  ev_async async_{};
  TaskQueue tasks_;
};

class Session final : public Stream {
 public:
  Session(int fd, Responder<Stream*>& responder) : Stream{fd, responder} {
    ev_io_init(&io_, on_ready, fd, EV_READ);
    ev_timer_init(&idle_timer_, on_idle_timeout, 0, to_seconds(connection_timeout));
    io_.data = idle_timer_.data = this;
    ev_io_start(loop, &io_);
    ev_timer_again(loop, &idle_timer_);
  }

  ~Session() override {
    ev_io_stop(loop, &io_);
    ev_timer_stop(loop, &idle_timer_);
  }

  static inline struct ev_loop* loop = nullptr;

 private:
  static void on_ready(struct ev_loop*, ev_io* io, int) {
    auto* session = static_cast<Session*>(io->data);
    if (session->serve()) return ev_timer_again(loop, &session->idle_timer_);
    delete session;
  }

  static void on_idle_timeout(struct ev_loop*, ev_timer* timer, int) { delete static_cast<Session*>(timer->data); }

  void set_write_interest(bool writable) override {
    ev_io_stop(loop, &io_);
    ev_io_set(&io_, fd(), writable ? EV_WRITE : EV_READ);
    ev_io_start(loop, &io_);
  }

  ev_io io_{};
  ev_timer idle_timer_{};
};

/// A priority orders the callbacks within one iteration.
void start_probe(struct ev_loop* loop) {
  static LatenessProbe probe;
  static ev_timer timer;
  const auto on_expiry = [](struct ev_loop* running_loop, ev_timer*, int) {
    ev_timer_set(&timer, to_seconds(probe.record_expiry()), 0);
    ev_now_update(running_loop);
    ev_timer_start(running_loop, &timer);
  };
  ev_timer_init(&timer, on_expiry, to_seconds(LatenessProbe::period), 0);
  ev_set_priority(&timer, EV_MAXPRI);
  ev_timer_start(loop, &timer);
}

void serve(const Job& job) {
  Session::loop = open_loop();
  Responder<Stream*> responder{job};
  const tactus::Descriptor listener = listen_on(job.get_integer("port"));
  const auto accept = [](struct ev_loop*, ev_io* io, int) {
    accept_one(io->fd, [&](int fd) { new Session{fd, *static_cast<Responder<Stream*>*>(io->data)}; });
  };
  ev_io io{};
  ev_io_init(&io, accept, listener.get(), EV_READ);
  io.data = &responder;
  ev_io_start(Session::loop, &io);
  if (job.contains("probe")) start_probe(Session::loop);
  ev_run(Session::loop, 0);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_job(argc, argv, bench::make_library_workloads<bench::Timers, bench::PostAdapter>(bench::serve));
}
