// libevent, without locks where one thread is enough, and with its O(1) queues for timeouts of one length.

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/thread.h>

#include <memory>

#include "harness/loopback.hpp"
#include "workloads/library.hpp"
#include "workloads/stream.hpp"

namespace bench {
namespace {

using Base = std::unique_ptr<event_base, decltype(&event_base_free)>;

/// With `has_priorities`, the loop checks for events of priority 0 after each millisecond of other callbacks.
Base open_base(int flags, bool has_priorities = false) {
  const std::unique_ptr<event_config, decltype(&event_config_free)> config{event_config_new(), event_config_free};
  event_config_set_flag(config.get(), flags | EVENT_BASE_FLAG_IGNORE_ENV);
  const timeval dispatch_interval{0, 1000};
  if (has_priorities) event_config_set_max_dispatch_interval(config.get(), &dispatch_interval, -1, 1);
  Base base{event_base_new_with_config(config.get()), event_base_free};
  require(base != nullptr, "event_base_new_with_config failed");
  if (has_priorities) event_base_priority_init(base.get(), 2);  // The default priority is then 1.
  return base;
}

timeval to_timeval(Duration span) {
  const auto microseconds = std::chrono::ceil<std::chrono::microseconds>(span).count();
  return {microseconds / 1'000'000, microseconds % 1'000'000};
}

const timeval* get_common_timeout(const Base& base, Duration span) {
  const timeval length = to_timeval(span);
  return event_base_init_common_timeout(base.get(), &length);
}

template <class Sink, ClockMode clock_mode>
class Timers {
 public:
  Timers(const Job& job, std::size_t count, Sink& sink) : timers_(count), idle_timeout_{get_idle_timeout(job)} {
    for (std::size_t id = 0; id < count; ++id) {
      timers_[id].sink = &sink;
      timers_[id].id = id;
      evtimer_assign(&timers_[id], base_.get(), on_expiry, &timers_[id]);
    }
  }

  void start(std::size_t id, Duration delay) {
    if (delay == idle_timeout_ || delay == request_deadline) {
      event_add(&timers_[id], delay == idle_timeout_ ? idle_queue_ : request_queue_);
    } else {
      const timeval length =
          to_timeval(clock_mode == ClockMode::fresh ? delay + 1us : delay);  // Its clock is rounded down.
      event_add(&timers_[id], &length);
    }
  }

  void restart(std::size_t id, Duration delay) { start(id, delay); }
  void cancel(std::size_t id) { event_del(&timers_[id]); }
  void poll() { event_base_loop(base_.get(), EVLOOP_ONCE | EVLOOP_NONBLOCK); }
  void run() { event_base_dispatch(base_.get()); }

  [[nodiscard]] std::size_t count_pending() const {
    return std::count_if(timers_.begin(), timers_.end(),
                         [](const Timer& timer) { return evtimer_pending(&timer, nullptr); });
  }

 private:
  struct Timer : event {
    Sink* sink;
    std::size_t id;
  };

  static void on_expiry(int, short, void* argument) {
    const auto* timer = static_cast<Timer*>(argument);
    timer->sink->record_expiry(timer->id);
  }

  // Outside a callback it has no cached time. The closest equivalent is its default, the kernel's coarse clock.
  static constexpr int clock =
      clock_mode == ClockMode::fresh ? EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME : 0;

  std::vector<Timer> timers_;
  Duration idle_timeout_;
  Base base_ = open_base(clock | EVENT_BASE_FLAG_NOLOCK);
  const timeval* idle_queue_ = get_common_timeout(base_, idle_timeout_);
  const timeval* request_queue_ = get_common_timeout(base_, request_deadline);
};

class PostAdapter {
 public:
  PostAdapter() {
    evthread_use_pthreads();
    base_ = open_base(0);
    const auto run_tasks = [](int, short, void* tasks) { static_cast<TaskQueue*>(tasks)->run(); };
    event_assign(&wakeup_, base_.get(), -1, 0, run_tasks, &tasks_);
  }

  void post(auto task) {
    if (tasks_.push(task)) event_active(&wakeup_, 0, 0);
  }

  void run() { event_base_loop(base_.get(), EVLOOP_NO_EXIT_ON_EMPTY); }
  void stop() { event_base_loopbreak(base_.get()); }

 private:
  event wakeup_{};
  TaskQueue tasks_;
  Base base_{nullptr, event_base_free};
};

/// The state that a server's sessions share.
template <class Peer>
struct ServerState {
  explicit ServerState(const Job& job)
      : responder{job},
        base{open_base(EVENT_BASE_FLAG_NOLOCK | (job.contains("probe") ? EVENT_BASE_FLAG_PRECISE_TIMER : 0),
                       job.contains("priorities"))} {}

  Responder<Peer> responder;
  Base base;
  const timeval* timeout = get_common_timeout(base, connection_timeout);
};

/// Uses one persistent event, whose timeout restarts whenever it runs. This is the fastest way to echo.
class Session final : public Stream {
 public:
  using Peer = Stream*;

  Session(int fd, ServerState<Peer>& server) : Stream{fd, server.responder}, server_{server} { add_event(EV_READ); }
  ~Session() override { event_del(&event_); }

 private:
  static void on_ready(int, short events, void* argument) {
    auto* session = static_cast<Session*>(argument);
    if (events == EV_TIMEOUT || !session->serve()) delete session;
  }

  void add_event(short events) {
    event_assign(&event_, server_.base.get(), fd(), events | EV_PERSIST, on_ready, this);
    event_add(&event_, server_.timeout);
  }

  void set_write_interest(bool writable) override {
    event_del(&event_);
    add_event(writable ? EV_WRITE : EV_READ);
  }

  ServerState<Peer>& server_;
  event event_{};
};

/// Uses a bufferevent, which combines an iteration's sends into one write.
class BufferedSession {
 public:
  using Peer = BufferedSession*;

  BufferedSession(int fd, ServerState<Peer>& server)
      : responder_{server.responder}, buffers_{bufferevent_socket_new(server.base.get(), fd, BEV_OPT_CLOSE_ON_FREE)} {
    const auto on_close = [](bufferevent*, short, void* session) { delete static_cast<Peer>(session); };
    bufferevent_setcb(buffers_, on_read, nullptr, on_close, this);
    bufferevent_set_timeouts(buffers_, server.timeout, nullptr);
    bufferevent_enable(buffers_, EV_READ);
    responder_.add_peer(this);
  }

  ~BufferedSession() {
    responder_.remove_peer(this);
    bufferevent_free(buffers_);
  }

  void send(std::string_view bytes) { bufferevent_write(buffers_, bytes.data(), bytes.size()); }

 private:
  static void on_read(bufferevent* buffers, void* argument) {
    auto* session = static_cast<Peer>(argument);
    evbuffer* input = bufferevent_get_input(buffers);
    const std::size_t size = evbuffer_get_length(input);
    session->responder_.reply(session, {reinterpret_cast<const char*>(evbuffer_pullup(input, -1)), size});
    evbuffer_drain(input, size);
  }

  Responder<Peer>& responder_;
  bufferevent* buffers_;
};

void start_probe(event_base* base) {
  static LatenessProbe probe;
  static event timer;
  const auto on_expiry = [](int, short, void*) {
    const timeval delay = to_timeval(probe.record_expiry());
    event_base_update_cache_time(event_get_base(&timer));
    event_add(&timer, &delay);
  };
  evtimer_assign(&timer, base, on_expiry, nullptr);
  event_priority_set(&timer, 0);
  const timeval delay = to_timeval(LatenessProbe::period);
  event_add(&timer, &delay);
}

template <class SessionType>
void serve_with(const Job& job) {
  using State = ServerState<typename SessionType::Peer>;
  State server{job};
  const tactus::Descriptor listener = listen_on(job.get_integer("port"));
  const auto accept = [](int listening, short, void* shared) {
    accept_one(listening, [&](int fd) { new SessionType{fd, *static_cast<State*>(shared)}; });
  };
  event_add(event_new(server.base.get(), listener.get(), EV_READ | EV_PERSIST, accept, &server), nullptr);
  if (job.contains("probe")) start_probe(server.base.get());
  event_base_dispatch(server.base.get());
}

void serve(const Job& job) { job.contains("buffered") ? serve_with<BufferedSession>(job) : serve_with<Session>(job); }

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_job(argc, argv, bench::make_library_workloads<bench::Timers, bench::PostAdapter>(bench::serve));
}
