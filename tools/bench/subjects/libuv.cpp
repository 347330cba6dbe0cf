// libuv. Timer handles are initialized once and reused, because closing one takes an iteration.

#include <uv.h>

#include <array>

#include "harness/loopback.hpp"
#include "workloads/library.hpp"

namespace bench {
namespace {

std::uint64_t to_milliseconds(Duration span) { return std::chrono::ceil<std::chrono::milliseconds>(span).count(); }

template <class Sink, ClockMode clock_mode>
class Timers {
 public:
  Timers(const Job&, std::size_t count, Sink& sink) : timers_(count) {
    for (std::size_t id = 0; id < count; ++id) {
      uv_timer_init(loop_, &timers_[id]);
      timers_[id].data = &sink;
      timers_[id].id = id;
    }
  }

  void start(std::size_t id, Duration delay) {
    if (clock_mode == ClockMode::fresh) {
      uv_update_time(loop_);
      delay += 1ms;  // The loop's time is rounded down.
    }
    uv_timer_start(&timers_[id], on_expiry, to_milliseconds(delay), 0);
  }

  void restart(std::size_t id, Duration delay) { start(id, delay); }
  void cancel(std::size_t id) { uv_timer_stop(&timers_[id]); }
  void run() { uv_run(loop_, UV_RUN_DEFAULT); }
  void poll() { uv_run(loop_, UV_RUN_NOWAIT); }
  [[nodiscard]] std::size_t count_pending() const { return loop_->active_handles; }

 private:
  struct Timer : uv_timer_t {
    std::size_t id;
  };

  static void on_expiry(uv_timer_t* timer) {
    static_cast<Sink*>(timer->data)->record_expiry(static_cast<Timer*>(timer)->id);
  }

  uv_loop_t* loop_ = uv_default_loop();
  std::vector<Timer> timers_;
};

class PostAdapter {
 public:
  PostAdapter() {
    uv_async_init(loop_, &async_, [](uv_async_t* async) { static_cast<TaskQueue*>(async->data)->run(); });
    async_.data = &tasks_;
  }

  void post(auto task) {
    if (tasks_.push(task)) uv_async_send(&async_);
  }

  void run() { uv_run(loop_, UV_RUN_DEFAULT); }
  void stop() { uv_stop(loop_); }

 private:
  uv_loop_t* loop_ = uv_default_loop();
  uv_async_t async_{};
  TaskQueue tasks_;
};

/// It reads into a shared buffer, and copies only the output that the socket does not accept immediately.
class Session {
 public:
  explicit Session(uv_stream_t* listener) : responder_{*static_cast<Responder<Session*>*>(listener->data)} {
    uv_tcp_init(listener->loop, &socket_);
    uv_timer_init(listener->loop, &idle_timer_);
    socket_.data = idle_timer_.data = this;
    uv_accept(listener, get_stream());
    uv_read_start(get_stream(), allocate_buffer, on_read);
    uv_timer_start(&idle_timer_, [](uv_timer_t* timer) { get_session(timer).close(); }, timeout, timeout);
    responder_.add_peer(this);
  }

  void send(std::string_view bytes) {
    uv_buf_t buffer = uv_buf_init(const_cast<char*>(bytes.data()), bytes.size());
    bytes.remove_prefix(std::max(uv_try_write(get_stream(), &buffer, 1), 0));
    if (bytes.empty()) return;
    auto* write = new Write{{}, std::string{bytes}};
    buffer = uv_buf_init(write->bytes.data(), write->bytes.size());
    const auto on_write = [](uv_write_t* request, int) { delete static_cast<Write*>(request); };
    if (uv_write(write, get_stream(), &buffer, 1, on_write) < 0) delete write;
  }

 private:
  struct Write : uv_write_t {
    std::string bytes;
  };

  static Session& get_session(auto* handle) { return *static_cast<Session*>(handle->data); }
  uv_stream_t* get_stream() { return reinterpret_cast<uv_stream_t*>(&socket_); }

  static void allocate_buffer(uv_handle_t*, std::size_t, uv_buf_t* buffer) {
    static std::array<char, read_size> shared_buffer;
    *buffer = uv_buf_init(shared_buffer.data(), shared_buffer.size());
  }

  static void on_read(uv_stream_t* stream, ssize_t size, const uv_buf_t* buffer) {
    Session& session = get_session(stream);
    if (size < 0) return session.close();
    uv_timer_again(&session.idle_timer_);
    session.responder_.reply(&session, {buffer->base, static_cast<std::size_t>(size)});
  }

  void close() {
    responder_.remove_peer(this);
    const auto on_close = [](uv_handle_t* handle) {
      if (--get_session(handle).open_handles_ == 0) delete &get_session(handle);
    };
    uv_close(reinterpret_cast<uv_handle_t*>(&socket_), on_close);
    uv_close(reinterpret_cast<uv_handle_t*>(&idle_timer_), on_close);
  }

  static constexpr std::uint64_t timeout = connection_timeout / 1ms;

  Responder<Session*>& responder_;
  uv_tcp_t socket_{};
  uv_timer_t idle_timer_{};
  int open_handles_ = 2;
};

void start_probe() {
  static LatenessProbe probe;
  static uv_timer_t timer;
  static constexpr uv_timer_cb on_expiry = [](uv_timer_t*) {
    const Duration delay = probe.record_expiry();
    uv_update_time(timer.loop);
    uv_timer_start(&timer, timer.timer_cb, to_milliseconds(delay), 0);
  };
  uv_timer_init(uv_default_loop(), &timer);
  uv_timer_start(&timer, on_expiry, to_milliseconds(LatenessProbe::period), 0);
}

void serve(const Job& job) {
  Responder<Session*> responder{job};
  uv_tcp_t listener{};
  uv_tcp_init(uv_default_loop(), &listener);
  listener.data = &responder;
  const auto accept = [](uv_stream_t* stream, int error) {
    if (error == 0) new Session{stream};
  };
  require(uv_tcp_open(&listener, bind_to(job.get_integer("port")).release()) == 0 &&
              uv_listen(reinterpret_cast<uv_stream_t*>(&listener), SOMAXCONN, accept) == 0,
          "uv_listen failed");
  if (job.contains("probe")) start_probe();
  uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_job(argc, argv, bench::make_library_workloads<bench::Timers, bench::PostAdapter>(bench::serve));
}
