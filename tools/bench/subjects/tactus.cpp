// tactus, through its public API and with its default options. TACTUS_BACKEND selects the back end.

#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/reactor.hpp>
#include <tactus/timers/timer_group.hpp>

#include "workloads/library.hpp"

namespace bench {
namespace {

template <class Sink, ClockMode clock_mode>
class Timers {
 public:
  Timers(const Job& job, std::size_t count, Sink& sink)
      : group_{reactor_, {.precise = job.contains("precise")}}, timers_(count), sink_{sink} {}

  void start(std::size_t id, Duration delay) {
    const auto callback = [sink = &sink_, id] { sink->record_expiry(id); };
    if constexpr (clock_mode == ClockMode::cached) {
      timers_[id] = group_.at(reactor_.now() + delay, callback);
    } else {
      timers_[id] = group_.after(delay, callback);
    }
  }

  void restart(std::size_t id, Duration delay) {
    if constexpr (clock_mode == ClockMode::cached) {
      timers_[id].restart_at(reactor_.now() + delay);
    } else {
      timers_[id].restart(delay);
    }
  }

  void cancel(std::size_t id) { timers_[id].cancel(); }
  void poll() { reactor_.poll(); }
  [[nodiscard]] std::size_t count_pending() const { return group_.size(); }

  void run() {
    TimePoint last;
    for (const tactus::Timer& timer : timers_) last = std::max(last, timer.deadline());
    const tactus::Timer end = group_.at(last, [this] { reactor_.stop(); });
    reactor_.run();
  }

 private:
  tactus::Reactor reactor_;
  tactus::TimerGroup group_;
  std::vector<tactus::Timer> timers_;
  Sink& sink_;
};

class PostAdapter {
 public:
  void post(auto task) { remote_.post(task); }
  void run() { reactor_.run(); }
  void stop() { reactor_.stop(); }

 private:
  tactus::Reactor reactor_;
  tactus::Remote remote_ = reactor_.remote();
};

tactus::Task<> echo(tactus::Connection peer) {
  while (auto bytes = co_await peer.read()) co_await peer.write(*bytes);
}

void serve(const Job& job) {
  tactus::Reactor reactor{{.busy_poll = job.contains("busy-poll") ? job.get_duration("busy-poll") : 0ns}};
  tactus::ServerOptions options{.listen = "127.0.0.1:" + job.get_string("port"), .idle_timeout = connection_timeout};
  if (job.contains("certificate")) {
    // The timeout is the same as Asio's, because one load generator takes seconds to complete 1,000 handshakes.
    options.tls = tactus::TlsServerOptions{.certificate_file = job.get_string("certificate"),
                                           .key_file = job.get_string("key"),
                                           .handshake_timeout = connection_timeout};
  }
  Responder<tactus::Connection> responder{job};
  const auto with_callbacks = [&](tactus::Connection peer) {
    responder.add_peer(peer);  // It is never removed, because sending to a closed connection does nothing.
    peer.on_data([&responder, peer](tactus::Bytes bytes) { responder.reply(peer, bytes); });
  };
  const auto server = job.contains("coroutine") ? tactus::TcpServer{reactor, options, echo}
                                                : tactus::TcpServer{reactor, options, with_callbacks};
  if (!job.contains("probe")) return reactor.run();
  LatenessProbe probe;
  tactus::TimerGroup timers{reactor};
  const tactus::Timer timer = timers.repeat(LatenessProbe::period, [&] { return probe.record_expiry(); });
  reactor.run();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_job(argc, argv, bench::make_library_workloads<bench::Timers, bench::PostAdapter>(bench::serve));
}
