// The load generator. It drives the server at `port=N`, checks every byte of the replies, and reports the CPU time
// and memory of the process `pid=N`. It shares no code with any subject's sockets.

#include <deque>
#include <random>
#include <thread>

#include "harness/epoll.hpp"
#include "harness/measurement.hpp"
#include "load/client_connection.hpp"
#include "workloads/lateness_probe.hpp"

namespace bench {
namespace {

/// How many connections are opened before their replies are read. It is well below any listen backlog.
constexpr std::size_t connect_batch_size = 50;

/// Random bytes that depend on `variant`, so that a reply on the wrong connection is detected.
std::string_view get_request(std::size_t size, std::size_t variant) {
  constexpr std::size_t max_size = 65536;
  static const std::string random_bytes = [] {
    std::string bytes(2 * max_size, '\0');
    std::minstd_rand engine{1};
    for (char& byte : bytes) byte = static_cast<char>(engine());
    return bytes;
  }();
  require(size <= max_size, "size must be at most 65536, or a blocking send could deadlock");
  return std::string_view{random_bytes}.substr(variant % max_size, size);
}

struct Client {
  void send_request() {
    connection.send(request);
    expected = request;
  }

  /// Reads once, and returns whether the reply is complete.
  bool read_reply() {
    const std::string_view bytes = connection.receive();
    require(expected.starts_with(bytes), "the server sent the wrong bytes");
    expected.remove_prefix(bytes.size());
    return expected.empty();
  }

  void read_whole_reply() {
    while (!read_reply()) {
    }
  }

  ClientConnection connection;
  std::string_view request;
  std::string_view expected{};
};

using Clients = std::deque<Client>;

/// Adds connections, each of which has made one round trip.
void open_clients(const Job& job, Clients& clients, std::size_t count) {
  while (clients.size() < count) {
    const std::size_t first = clients.size();
    while (clients.size() < std::min(first + connect_batch_size, count)) {
      clients.emplace_back(Client{ClientConnection{job}, get_request(job.get_integer("size"), clients.size())})
          .send_request();
    }
    for (std::size_t i = first; i < clients.size(); ++i) clients[i].read_whole_reply();
  }
}

/// Waits for replies on many connections.
class ReplyPoller {
 public:
  /// It polls, or the server would be charged for waking it. `sleep=yes` is for when it must share its CPU.
  ReplyPoller(const Job& job, Clients& clients) : timeout_{job.contains("sleep") ? 100ms : 0ms} {
    for (Client& client : clients) epoll_.control(EPOLL_CTL_ADD, client.connection.fd(), EPOLLIN, &client);
  }

  /// Calls `send_next(client)` after each complete reply, until that has been false `count` times.
  void collect_replies(std::size_t count, auto send_next) {
    for (TimePoint last_event_time = now(); count > 0;) {
      const auto events = epoll_.wait(timeout_);
      if (!events.empty()) last_event_time = now();
      require(now() - last_event_time < 10s, "the server sent no reply for 10 s");
      for (const epoll_event& event : events) {
        Client& client = *static_cast<Client*>(event.data.ptr);
        if (client.read_reply() && !send_next(client)) --count;
      }
    }
  }

 private:
  Epoll epoll_;
  std::chrono::milliseconds timeout_;
};

/// Another process's CPU clock is exact only while that process sleeps.
double read_idle_cpu_time(pid_t server) {
  std::this_thread::sleep_for(2ms);
  return read_cpu_time(server);
}

/// Warms up, and then reports on `run_until(end)`, which returns how many operations it completed.
void measure_server(const Job& job, auto run_until) {
  const auto server = static_cast<pid_t>(job.get_integer("pid"));
  run_until(now() + job.get_sample_time());
  const double before = read_idle_cpu_time(server);
  const TimePoint start_time = now();
  const double operations = run_until(start_time + 4 * job.get_sample_time());
  report_metric("rate", operations / std::chrono::duration<double, std::milli>{now() - start_time}.count());
  report_metric("cpu", (read_idle_cpu_time(server) - before) / operations / 1000);
}

/// Each client sends a request as soon as it has the last reply. Returns the number of round trips.
std::size_t exchange_until(TimePoint end, Clients& clients, ReplyPoller& poller) {
  std::size_t round_trips = 0;
  for (Client& client : clients) client.send_request();
  poller.collect_replies(clients.size(), [&](Client& client) {
    ++round_trips;
    if (now() >= end) return false;
    client.send_request();
    return true;
  });
  return round_trips;
}

/// `echo connections=N size=N`: round trips on every connection.
void run_echo(const Job& job) {
  const auto server = static_cast<pid_t>(job.get_integer("pid"));
  const std::size_t count = job.get_integer("connections");
  Clients clients;
  open_clients(job, clients, 1);
  const double resident = read_resident_bytes(server);
  open_clients(job, clients, count);
  if (count > 1) report_metric("idle-bytes", (read_resident_bytes(server) - resident) / (count - 1));

  ReplyPoller poller{job, clients};
  measure_server(job, [&](TimePoint end) { return exchange_until(end, clients, poller); });
}

/// Runs `load` between the two signals to the server's `LatenessProbe`.
void probe_server(const Job& job, auto load) {
  const auto server = static_cast<pid_t>(job.get_integer("pid"));
  check_syscall(::kill(server, probe_start_signal), "kill");
  load();
  check_syscall(::kill(server, probe_stop_signal), "kill");
}

/// `busy-sockets connections=N size=N`: the load of `echo`, for a server that measures its own timer.
void run_busy_sockets(const Job& job) {
  Clients clients;
  open_clients(job, clients, job.get_integer("connections"));
  ReplyPoller poller{job, clients};
  probe_server(job, [&] { exchange_until(now() + 20 * job.get_sample_time(), clients, poller); });
}

/// `handshakes connections=N size=N`: all connections send their ClientHello in one burst. Each then completes its
/// handshake and makes one round trip.
void run_handshakes(const Job& job) {
  Clients warm_up_clients;
  open_clients(job, warm_up_clients, 1);
  Clients clients;
  while (clients.size() < job.get_integer("connections")) {
    clients.push_back({ClientConnection{job, ClientConnection::Handshake::deferred},
                       get_request(job.get_integer("size"), clients.size())});
  }
  probe_server(job, [&] {
    for (Client& client : clients) client.connection.send_client_hello();
    for (Client& client : clients) client.send_request();
    for (Client& client : clients) client.read_whole_reply();
  });
}

/// `broadcast connections=N size=N`: one connection sends a burst as soon as all have had the last. An operation is
/// one burst reaching one connection.
void run_broadcast(const Job& job) {
  Clients clients;
  while (clients.size() < job.get_integer("connections"))
    clients.push_back({ClientConnection{job}, get_request(job.get_integer("size"), 0)});
  ReplyPoller poller{job, clients};
  measure_server(job, [&](TimePoint end) {
    std::size_t deliveries = 0;
    for (; deliveries == 0 || now() < end; deliveries += clients.size()) {
      for (Client& client : clients) client.expected = client.request;
      clients.back().send_request();  // By the time the server reads from the last, it has accepted them all.
      poller.collect_replies(clients.size(), [](Client&) { return false; });
    }
    return deliveries;
  });
}

/// `connect size=N`: connect, make one round trip, and reset.
void run_connect(const Job& job) {
  measure_server(job, [&](TimePoint end) {
    std::size_t connections = 0;
    for (; connections == 0 || now() < end; connections += connect_batch_size) {
      Clients clients;
      open_clients(job, clients, connect_batch_size);
    }
    return connections;
  });
}

/// `set tool=PATH`: redis-benchmark sets keys with a time to live, 16 at a time on each of 50 connections.
void run_set(const Job& job) {
  constexpr std::size_t keys = 100'000;
  constexpr std::size_t requests = 2 * keys;
  ClientConnection connection{job};
  measure_server(job, [&](TimePoint end) {
    std::size_t request_count = 0;
    for (; request_count == 0 || now() < end; request_count += requests) {
      Process{{job.get_string("tool"), "-h", "127.0.0.1", "-p", job.get_string("port"), "-c", "50", "-P", "16", "-q",
               "-n", std::to_string(requests), "-r", std::to_string(keys), "SET", "key:__rand_int__", "value", "PX",
               "60000"}}
          .wait_for_output();
    }
    return request_count;
  });
  connection.send("DBSIZE\r\n");
  const std::string reply{connection.receive()};
  // One run draws 86% of the keys. Later ones may add none, since redis-benchmark's seeds can repeat.
  require(reply.starts_with(':') && std::stoul(reply.substr(1)) > keys * 85 / 100, "the server stored too few keys");
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  return run_job(argc, argv,
                 {{"echo", run_echo},
                  {"broadcast", run_broadcast},
                  {"connect", run_connect},
                  {"busy-sockets", run_busy_sockets},
                  {"handshakes", run_handshakes},
                  {"set", run_set}},
                 Core::load);
}
