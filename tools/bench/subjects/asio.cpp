// Standalone Asio, without locks where one thread is enough, and with its executor named rather than type-erased.

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/ssl.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>

#include "harness/loopback.hpp"
#include "workloads/library.hpp"

namespace bench {
namespace {

using Executor = asio::io_context::executor_type;
using Timer = asio::basic_waitable_timer<TimePoint::clock, asio::wait_traits<TimePoint::clock>, Executor>;

template <class Sink, ClockMode clock_mode>
class Timers {
 public:
  Timers(const Job&, std::size_t count, Sink& sink) : sink_{sink} {
    timers_.reserve(count);
    for (std::size_t id = 0; id < count; ++id) timers_.emplace_back(context_);
  }

  void start(std::size_t id, Duration delay) {
    pending_ += 1 - timers_[id].expires_at((clock_mode == ClockMode::cached ? iteration_start_ : now()) + delay);
    timers_[id].async_wait([this, id](asio::error_code cancelled) {
      if (cancelled) return;
      --pending_;
      sink_.record_expiry(id);
    });
  }

  void restart(std::size_t id, Duration delay) { start(id, delay); }
  void cancel(std::size_t id) { pending_ -= timers_[id].cancel(); }
  void run() { context_.run(); }
  [[nodiscard]] std::size_t count_pending() const { return pending_; }

  void poll() {
    context_.restart();
    context_.poll();
    if (clock_mode == ClockMode::cached) iteration_start_ = now();
  }

 private:
  asio::io_context context_{ASIO_CONCURRENCY_HINT_UNSAFE};
  std::vector<Timer> timers_;
  Sink& sink_;
  TimePoint iteration_start_ = now();
  std::size_t pending_ = 0;
};

class PostAdapter {
 public:
  void post(auto task) { asio::post(context_, task); }
  void stop() { context_.stop(); }

  void run() {
    context_.restart();
    context_.run();
  }

 private:
  asio::io_context context_{1};
  asio::executor_work_guard<Executor> work_{context_.get_executor()};
};

using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using TlsSocket = asio::ssl::stream<Socket>;

/// A plaintext socket is written immediately, and only the remainder is queued. The read buffer grows with the
/// traffic, and the timeout is a timestamp that the timer checks when it expires.
template <class Transport>
class Session : public std::enable_shared_from_this<Session<Transport>> {
 public:
  Session(Responder<Session*>& responder, Socket socket, auto&... tls)
      : responder_{responder}, transport_{std::move(socket), tls...}, idle_timer_{transport_.get_executor()} {
    responder_.add_peer(this);
  }

  ~Session() { responder_.remove_peer(this); }

  void start() {
    start_idle_timer();
    if constexpr (is_plaintext) {
      transport_.non_blocking(true);
      read(this->shared_from_this());
    } else {
      transport_.async_handshake(TlsSocket::server, [self = this->shared_from_this()](asio::error_code error) {
        error ? self->close() : self->read(self);
      });
    }
  }

  void send(std::string_view bytes) {
    if constexpr (is_plaintext) {
      asio::error_code ignored_error;
      if (writing_.empty()) bytes.remove_prefix(transport_.write_some(asio::buffer(bytes), ignored_error));
    }
    if (bytes.empty()) return;
    queued_ += bytes;
    if (writing_.empty()) write();
  }

 private:
  static constexpr bool is_plaintext = std::is_same_v<Transport, Socket>;

  void read(std::shared_ptr<Session> owner) {
    transport_.async_read_some(asio::buffer(input_),
                               [this, self = std::move(owner)](asio::error_code error, std::size_t size) mutable {
                                 if (error) return close();
                                 last_active_ = now();
                                 responder_.reply(this, {input_.data(), size});
                                 // After a read that fills the buffer Asio reads again, so keep it oversized.
                                 if (size == input_.size() && size <= read_size) input_.resize(2 * size);
                                 read(std::move(self));
                               });
  }

  void write() {
    writing_.swap(queued_);
    asio::async_write(transport_, asio::buffer(writing_),
                      [self = this->shared_from_this()](asio::error_code error, std::size_t) {
                        if (error) return self->close();
                        self->writing_.clear();
                        if (!self->queued_.empty()) self->write();
                      });
  }

  void start_idle_timer() {
    idle_timer_.expires_at(last_active_ + connection_timeout);
    idle_timer_.async_wait([self = this->shared_from_this()](asio::error_code cancelled) {
      if (cancelled) return;
      now() - self->last_active_ < connection_timeout ? self->start_idle_timer() : self->close();
    });
  }

  void close() {
    asio::error_code ignored;
    transport_.lowest_layer().close(ignored);
    idle_timer_.cancel();
  }

  Responder<Session*>& responder_;
  Transport transport_;
  Timer idle_timer_;
  TimePoint last_active_ = now();
  std::vector<char> input_ = std::vector<char>(128);
  std::string writing_;
  std::string queued_;
};

void run_probe(Timer& timer) {
  static LatenessProbe probe;
  timer.expires_after(probe.record_expiry());
  timer.async_wait([&timer](asio::error_code) { run_probe(timer); });
}

template <class Transport>
void serve_with(const Job& job, auto&... tls) {
  Responder<Session<Transport>*> responder{job};
  asio::io_context context{ASIO_CONCURRENCY_HINT_UNSAFE};
  asio::basic_socket_acceptor<asio::ip::tcp, Executor> acceptor{context, asio::ip::tcp::v4(),
                                                                listen_on(job.get_integer("port")).release()};
  const std::function<void()> accept = [&] {
    acceptor.async_accept([&](asio::error_code error, Socket socket) {
      if (!error) std::make_shared<Session<Transport>>(responder, std::move(socket), tls...)->start();
      accept();
    });
  };
  accept();
  Timer probe_timer{context};
  if (job.contains("probe")) run_probe(probe_timer);
  context.run();
}

void serve(const Job& job) {
  if (!job.contains("certificate")) return serve_with<Socket>(job);
  asio::ssl::context tls{asio::ssl::context::tls_server};
  tls.use_certificate_chain_file(job.get_string("certificate"));
  tls.use_private_key_file(job.get_string("key"), asio::ssl::context::pem);
  serve_with<TlsSocket>(job, tls);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_job(argc, argv, bench::make_library_workloads<bench::Timers, bench::PostAdapter>(bench::serve));
}
