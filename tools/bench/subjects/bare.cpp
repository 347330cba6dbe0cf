// The lower bounds. For servers, a bare epoll loop, whose idle timeout is a timestamp and a periodic sweep; with
// `polling=yes` it never sleeps. For lateness, a blocking read of a timerfd.

#include <sys/timerfd.h>
#include <unistd.h>

#include <list>
#include <map>

#include "harness/epoll.hpp"
#include "harness/loopback.hpp"
#include "harness/measurement.hpp"
#include "workloads/stream.hpp"
#include "workloads/timers.hpp"

namespace bench {
namespace {

struct Session final : Stream {
  Session(int fd, Responder<Stream*>& responder, Epoll& set) : Stream{fd, responder}, epoll{set} {
    epoll.control(EPOLL_CTL_ADD, fd, EPOLLIN, this);
  }

  void set_write_interest(bool writable) override {
    epoll.control(EPOLL_CTL_MOD, fd(), writable ? EPOLLOUT : EPOLLIN, this);
  }

  Epoll& epoll;
  TimePoint last_active = now();
  std::list<Session>::iterator position;
};

void serve(const Job& job) {
  constexpr auto sweep_interval = 10s;
  Responder<Stream*> responder{job};
  Epoll epoll;
  std::list<Session> sessions;
  const tactus::Descriptor listener = listen_on(job.get_integer("port"));
  epoll.control(EPOLL_CTL_ADD, listener.get(), EPOLLIN, nullptr);

  const auto add_session = [&](int fd) {
    sessions.emplace_front(fd, responder, epoll);
    sessions.front().position = sessions.begin();
  };

  // A timeout costs a kernel timer at each sleep, so the sweep waits for the next event.
  const auto timeout = job.contains("polling") ? 0ms : -1ms;
  for (TimePoint last_sweep = now();;) {
    const auto events = epoll.wait(timeout);
    const TimePoint time = now();
    for (const epoll_event& event : events) {
      auto* session = static_cast<Session*>(event.data.ptr);
      if (session == nullptr) {
        accept_one(listener.get(), add_session);
      } else if (session->serve()) {
        session->last_active = time;
      } else {
        sessions.erase(session->position);
      }
    }
    if (time - last_sweep < sweep_interval) continue;
    last_sweep = time;
    sessions.remove_if([&](const Session& session) { return time - session.last_active > connection_timeout; });
  }
}

template <class Sink, ClockMode>
class BlockingTimers {
 public:
  BlockingTimers(const Job&, std::size_t, Sink& sink) : sink_{sink} {}

  void start(std::size_t id, Duration delay) { deadlines_.emplace(now() + delay, id); }

  void run() {
    for (const auto& [deadline, id] : deadlines_) {
      if (deadline > now()) sleep_until(deadline.time_since_epoch());
      sink_.record_expiry(id);
    }
  }

 private:
  void sleep_until(Duration time) {
    const itimerspec expiry{{}, {time / 1s, (time % 1s).count()}};
    check_syscall(::timerfd_settime(timerfd_.get(), TFD_TIMER_ABSTIME, &expiry, nullptr), "timerfd_settime");
    std::uint64_t ticks = 0;
    check_syscall(::read(timerfd_.get(), &ticks, sizeof ticks), "read");
  }

  tactus::Descriptor timerfd_{check_syscall(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "timerfd_create")};
  std::multimap<TimePoint, std::size_t> deadlines_;
  Sink& sink_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_job(argc, argv,
                        {{"serve", bench::serve}, {"lateness", bench::benchmark_lateness<bench::BlockingTimers>}});
}
