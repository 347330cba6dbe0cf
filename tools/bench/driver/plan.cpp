#include "driver/plan.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <format>

#include <tactus/net/tls.hpp>

namespace bench {
namespace {

using Subjects = std::vector<Subject>;

constexpr const char* certificate_setting = "certificate={directory}/certificate.pem";
constexpr const char* key_setting = "key={directory}/key.pem";

Subjects operator+(Subjects subjects, const Subjects& extra_subjects) {
  subjects.insert(subjects.end(), extra_subjects.begin(), extra_subjects.end());
  return subjects;
}

Subjects make_backend_subjects(const std::string& name, const Command& command) {
  Subjects subjects;
  for (const std::string backend : backends)
    subjects.push_back({name, Role::tactus, command, backend, {"TACTUS_BACKEND=" + backend}});
  return subjects;
}

Subjects make_tactus_subjects(const std::string& name = "tactus", Command settings = {}) {
  settings.insert(settings.begin(), "{directory}/bench-tactus");
  return make_backend_subjects(name, settings);
}

Subject make_asio_subject() { return {"Asio", Role::peer, {"{directory}/bench-asio"}}; }

Subject make_bare_subject(const std::string& name, Command settings = {}) {
  settings.insert(settings.begin(), "{directory}/bench-bare");
  return {name, Role::reference, settings};
}

Subjects make_library_subjects() {
  return make_tactus_subjects() + Subjects{{"libev", Role::peer, {"{directory}/bench-libev"}},
                                           {"libuv", Role::peer, {"{directory}/bench-libuv"}},
                                           {"libevent", Role::peer, {"{directory}/bench-libevent"}},
                                           make_asio_subject()};
}

Subjects make_textbook_subjects() {
  return {{"ordered set", Role::reference, {"{directory}/bench-textbook", "design=set"}},
          {"timing wheel", Role::reference, {"{directory}/bench-textbook", "design=wheel"}}};
}

void add_timers(std::vector<Trial>& trials, const std::string& section, const std::string& name, const char* clock) {
  for (const int count : {1'000, 100'000, 1'000'000}) {
    Trial trial{section,
                "timers/" + name + "/" + std::to_string(count),
                {"timers", std::string{"clock="} + clock, "count=" + std::to_string(count)},
                make_library_subjects() + make_textbook_subjects(),
                {{"start", "ns"}, {"cancel", "ns"}, {"restart", "ns"}, {"churn", "ns"}, {"fire", "ns"}},
                count == 1'000'000};
    if (trial.is_slow)
      trial.metrics.insert(trial.metrics.end(), {{"bytes", "B a timer"}, {"longest-turn", "ms", Better::neither}});
    trials.push_back(trial);
  }
}

void add_tasks(std::vector<Trial>& trials) {
  const auto add = [&](const char* workload, const char* unit, std::initializer_list<int> sizes) {
    for (const int size : sizes) {
      trials.push_back({"Coroutine primitives, by capacity or number of tasks",
                        std::format("tasks/{}/{}", workload, size),
                        {workload, std::format("size={}", size)},
                        make_backend_subjects("tactus", {"{directory}/bench-tactus-tasks"}) +
                            Subjects{{"Asio", Role::peer, {"{directory}/bench-asio-tasks"}}},
                        {{"cpu", unit}}});
    }
  };
  add("channel", "ns a message", {1, 1000});
  add("remote-channel", "ns a message", {16, 1000});
  add("semaphore", "ns a permit", {1, 1000});
  add("event", "ns a wake-up", {1, 1000});
  add("group", "ns a task", {10, 100'000});
  add("run-on", "ns a call", {1, 100});
}

/// Servers under a load, with their CPU time for each `operation`.
Trial make_server_trial(const std::string& section, const std::string& name, const std::string& operation,
                        const Command& load, const Subjects& subjects, Command settings = {}) {
  settings.insert(settings.begin(), {"serve", "port={port}"});
  const std::vector<Metric> metrics{{"cpu", "µs a " + operation}, {"rate", "thousand a second", Better::higher}};
  // Servers differ by a few percent, and the machine's speed by more than that within a second.
  return {.section = section,
          .name = name,
          .job = settings,
          .subjects = subjects,
          .metrics = metrics,
          .load = load,
          .slices = 5};
}

Command make_load(const char* workload, int connections, int size) {
  return {workload, std::format("connections={}", connections), std::format("size={}", size)};
}

void add_echo(std::vector<Trial>& trials) {
  const std::string section = "Echo with an idle timeout, by connections and bytes";
  const Subjects servers = make_library_subjects() + Subjects{make_bare_subject("bare epoll")};
  const auto add = [&](int connections, int size, const Subjects& extra_subjects = {}) -> Trial& {
    return trials.emplace_back(make_server_trial(section, std::format("echo/{}x{}", connections, size), "round trip",
                                                 make_load("echo", connections, size), servers + extra_subjects));
  };
  add(1, 64,
      make_tactus_subjects("polling", {"busy-poll=200us"}) +
          Subjects{make_bare_subject("bare epoll polling", {"polling=yes"})});
  const Subjects coroutine = make_tactus_subjects("coroutine", {"coroutine=yes"});
  add(100, 64, coroutine);
  Trial& many_connections = add(10'000, 64);
  many_connections.metrics.push_back({"idle-bytes", "B a connection"});
  many_connections.is_slow = true;
  many_connections.slices = 1;
  add(100, 4096);
  add(1000, 16384).slices = 1;
  add(1, 65536);
  add(10, 65536, coroutine);
  trials.push_back(make_server_trial("New connections, each for one round trip", "connect", "connection",
                                     {"connect", "size=64"}, servers));
}

void add_bursts(std::vector<Trial>& trials) {
  const std::string section = "Bursts of 16 messages of 64 bytes, with one send a message unless batched by hand";
  const Subjects servers =
      make_library_subjects() + make_tactus_subjects("batched", {"batched=yes"}) +
      Subjects{{"libevent bufferevent", Role::peer, {"{directory}/bench-libevent", "buffered=yes"}},
               make_bare_subject("bare epoll batched", {"batched=yes"})};
  trials.push_back(
      make_server_trial(section, "pipelined", "burst", make_load("echo", 16, 1024), servers, {"message=64"}));
  trials.push_back(make_server_trial(section, "broadcast", "burst and receiver", make_load("broadcast", 100, 1024),
                                     servers, {"message=64", "broadcast=yes"}));
}

void add_tls(std::vector<Trial>& trials) {
  const auto add = [&](const char* name, const char* operation, Command load) {
    load.emplace_back(certificate_setting);
    trials.push_back(make_server_trial("TLS 1.3 echo", name, operation, load,
                                       make_tactus_subjects() + Subjects{make_asio_subject()},
                                       {certificate_setting, key_setting}));
    trials.back().slices = 2;
  };
  add("tls/100x64", "round trip", make_load("echo", 100, 64));
  add("tls/10x65536", "round trip", make_load("echo", 10, 65536));
  add("tls/connect", "connection", {"connect", "size=64"});
}

void add_overload(std::vector<Trial>& trials, bool quick) {
  const auto add = [&](const char* name, const Command& load, const Subjects& subjects, Command settings) {
    settings.insert(settings.begin(), {"serve", "port={port}", "probe=yes"});
    trials.push_back({.section = "Lateness of a 1 ms timer in an overloaded server",
                      .name = name,
                      .job = settings,
                      .subjects = subjects,
                      .metrics = {{"p50", "µs"}, {"p99", "µs"}},
                      .load = load,
                      .server_reports = true});
  };
  const Subject prioritized{"libevent priorities", Role::peer, {"{directory}/bench-libevent", "priorities=yes"}};
  add("overload/sockets", make_load("busy-sockets", quick ? 500 : 5000, 64),
      make_library_subjects() + Subjects{prioritized}, {"work=20us"});
  if (!tactus::tls_available()) return;
  Command load = make_load("handshakes", quick ? 100 : 1000, 64);
  load.emplace_back(certificate_setting);
  add("overload/handshakes", load, make_tactus_subjects() + Subjects{make_asio_subject()},
      {certificate_setting, key_setting});
}

void add_examples(std::vector<Trial>& trials) {
  const auto add = [&](const char* name, const char* operation, const Command& load,
                       const Subjects& subjects) -> Trial& {
    Trial& trial =
        trials.emplace_back(make_server_trial("The examples and comparable programs", name, operation, load, subjects));
    trial.job.clear();
    return trial;
  };
  const Subject redis{
      "redis-server",
      Role::peer,
      {"redis-server", "--bind", "127.0.0.1", "--port", "{port}", "--save", "", "--dir", "{directory}"}};
  Trial& cache =
      add("kv-server/set-px", "command", {"set"},
          make_backend_subjects("tactus", {"{directory}/../examples/kv-server", "--listen", "127.0.0.1:{port}"}) +
              Subjects{redis});
  cache.tool = "redis-benchmark";
  cache.slices = 2;

  const Subject haproxy{"haproxy",
                        Role::peer,
                        {"haproxy", "-db", "-f", "{directory}/haproxy.cfg"},
                        "",
                        {"PORT={port}", "UPSTREAM={upstream}"}};
  const Subjects proxies = make_backend_subjects("tactus", {"{directory}/../examples/tcp-proxy", "--listen",
                                                            "127.0.0.1:{port}", "--upstream", "127.0.0.1:{upstream}"}) +
                           Subjects{haproxy};
  add("tcp-proxy/50x64", "round trip", make_load("echo", 50, 64), proxies).upstream = true;
  add("tcp-proxy/10x65536", "round trip", make_load("echo", 10, 65536), proxies).upstream = true;
}

void add_scaling(std::vector<Trial>& trials, bool quick) {
  struct Scenario {
    const char* name;
    const char* operation;
    const char* size_unit;
    int small;
    int large;
  };
  const std::vector<Scenario> scenarios{
      {"random", "timer", "timers", 1000, 10'000'000},
      {"equal", "timer", "timers", 1000, 1'000'000},
      {"ascending", "timer", "timers", 1000, 1'000'000},
      {"descending", "timer", "timers", 1000, 1'000'000},
      {"capture-128", "timer", "timers", 1000, 500'000},
      {"capture-512", "timer", "timers", 1000, 200'000},
      {"slack", "timer", "timers", 1000, 1'000'000},
      {"groups", "timer", "groups", 10, 1000},
      {"restart-earlier", "restart", "timers", 1000, 1'000'000},
      {"pause-resume", "pair", "timers", 1000, 1'000'000},
      {"periodic", "tick", "timers", 1000, 500'000},
      {"manual-clock", "timer", "timers", 1000, 100'000},
      {"timer-queue", "timer", "timers", 1000, 1'000'000},
      {"remote-timers", "timer", "timers", 1000, 200'000},
      {"timer-thread", "timer", "timers", 1000, 200'000},
      {"worker-pool", "job", "jobs", 1000, 100'000},
      {"pool-next", "selection", "reactors", 2, 32},
      {"pool-least-loaded", "selection", "reactors", 2, 32},
      {"cancellable-posts", "post", "posts", 1000, 200'000},
      {"future-posts", "post", "posts", 1000, 200'000},
      {"lines", "KiB", "B a frame", 64, 16'000'000},
      {"lines-task", "KiB", "B a frame", 64, 16'000'000},
      {"length-prefix", "KiB", "B a frame", 64, 16'000'000},
      {"shared-payload", "receiver", "connections", 10, 5000},
      {"udp-echo", "datagram", "B", 64, 1400},
      {"udp-sessions", "lookup", "sessions", 100, 65536},
      {"simulated-heartbeats", "heartbeat", "hosts", 100, 1000},
      {"simulated-seeds", "seed", "requests", 1, 100},
  };
  for (const Scenario& scenario : scenarios) {
    const int large = quick ? std::min(scenario.large, 20 * scenario.small) : scenario.large;
    const auto unit = [&](int size) {
      return std::format("ns a {}, {} {}", scenario.operation, size, scenario.size_unit);
    };
    trials.push_back({"Scaling: CPU time at two sizes; the longest iteration and the retained memory at the larger",
                      std::format("scaling/{}", scenario.name),
                      {scenario.name, std::format("small={}", scenario.small), std::format("large={}", large)},
                      make_backend_subjects("tactus", {"{directory}/bench-scaling"}),
                      {{"small", unit(scenario.small)},
                       {"large", unit(large)},
                       {"growth", "×"},
                       {"longest-turn", "ms"},
                       {"kept", "MB"}}});
  }
}

}  // namespace

std::vector<Trial> make_trials(bool quick) {
  std::vector<Trial> trials;
  add_timers(trials, "Timers on the cached clock, in CPU time", "cached", "cached");
  add_timers(trials, "Timers that are never early, in CPU time", "never-early", "fresh");
  trials.push_back(
      {"Distance from the deadline, at 500 timers a second",
       "lateness",
       {"lateness", quick ? "count=100" : "count=1500"},
       make_library_subjects() + make_tactus_subjects("precise", {"precise=yes"}) +
           Subjects{make_bare_subject("bare timerfd")} + make_textbook_subjects(),
       {{"p50", "µs"}, {"p99", "µs"}, {"early", "timers", Better::neither}, {"cpu-share", "%", Better::neither}}});
  for (const std::string senders : {"1", "4"}) {
    trials.push_back({"Posts from other threads, by senders",
                      "posts/" + senders,
                      {"posts", "senders=" + senders},
                      make_library_subjects(),
                      {{"cpu", "ns"}, {"elapsed", "ns"}}});
  }
  add_tasks(trials);
  add_echo(trials);
  add_bursts(trials);
  if (tactus::tls_available()) add_tls(trials);
  add_overload(trials, quick);
  add_examples(trials);
  add_scaling(trials, quick);
  return trials;
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  });
}

}  // namespace bench
