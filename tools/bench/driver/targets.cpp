#include "driver/plan.hpp"

namespace bench {
namespace {

using enum Rule;

std::vector<std::string> get_timer_rows(const std::string& clock) {
  std::vector<std::string> rows;
  for (const char* row : {"start", "cancel", "restart", "churn", "fire"}) {
    rows.push_back("timers/" + clock + "/*/" + row);
  }
  return rows;
}

std::vector<Target> make_timer_targets() {
  return {
      {"Timers, cached clock", get_timer_rows("cached"), mean_ratio_at_least, 2.5, {.is_headline = true}},
      {"Timers, cached clock: no row slower", get_timer_rows("cached"), each_ratio_at_least, 1},
      {"Timers, never early", get_timer_rows("never-early"), mean_ratio_at_least, 2.5, {.is_headline = true}},
      {"Timers, never early: no row slower", get_timer_rows("never-early"), each_ratio_at_least, 1},
      {"Bytes per timer", {"timers/*/bytes"}, each_value_at_most, 64},
      {"Longest iteration while 1,000,000 expire, in ms", {"timers/*/longest-turn"}, each_value_at_most, 1},
      {"Timers that fired early", {"lateness/early"}, each_value_at_most, 0},
      {"Lateness by default", {"lateness/p50", "lateness/p99"}, each_ratio_at_least, 1},
      {"Precise timers that fired early", {"lateness/early"}, each_value_at_most, 0, {.subject = "precise"}},
      {"Precise lateness, p50", {"lateness/p50"}, each_ratio_at_least, 10, {.subject = "precise"}},
      {"Precise lateness, p99", {"lateness/p99"}, each_ratio_at_least, 2, {.subject = "precise"}},
      {"Precise timers, in % of a core", {"lateness/cpu-share"}, each_value_at_most, 5, {.subject = "precise"}},
      {"Lateness p99 beside 5,000 busy sockets", {"overload/sockets/p99"}, each_ratio_at_least, 10},
      {"Lateness p99 during 1,000 TLS handshakes", {"overload/handshakes/p99"}, each_ratio_at_least, 10},
      {"Posts from one thread", {"posts/1/cpu"}, each_ratio_at_least, 2.5, {.is_headline = true}},
      {"Posts from four threads", {"posts/4/cpu"}, each_ratio_at_least, 2, {.is_headline = true}},
      {"Coroutine primitives", {"tasks/*/cpu"}, mean_ratio_at_least, 2, {.is_headline = true}},
      {"Coroutine primitives, the worst row", {"tasks/*/cpu"}, each_ratio_at_least, 2},
  };
}

std::vector<Target> make_network_targets() {
  const std::vector<std::string> echo{"echo/*/cpu"};
  const std::vector<std::string> ping_pong{"echo/1x64/rate"};
  const std::vector<std::string> coroutine_echo{"echo/100x64/cpu", "echo/10x65536/cpu"};
  const std::vector<std::string> bursts{"pipelined/cpu", "broadcast/cpu"};
  return {
      {"Echo, against a bare loop", echo, each_ratio_at_least, 1 / 1.05, {.baseline = "bare epoll"}},
      {"Echo, the worst of seven loads", echo, each_ratio_at_least, 1, {.is_headline = true}},
      {"Echo, against the epoll back end",
       echo,
       each_ratio_at_least,
       1,
       {.baseline = "tactus", .baseline_backend = "epoll"}},
      {"One connection, busy polling", ping_pong, each_ratio_at_least, 2, {.subject = "polling", .is_headline = true}},
      {"Busy polling, against a bare loop",
       ping_pong,
       each_ratio_at_least,
       1 / 1.05,
       {.subject = "polling", .baseline = "bare epoll polling"}},
      {"Coroutines, against callbacks",
       coroutine_echo,
       each_ratio_at_least,
       1 / 1.05,
       {.subject = "coroutine", .baseline = "tactus"}},
      {"Frames read by a task, against a callback",
       {"scaling/lines-task/small"},
       each_ratio_at_least,
       1 / 1.1,
       {.baseline = "tactus", .baseline_row = "scaling/lines/small"}},
      {"Bytes per idle connection", {"echo/*/idle-bytes"}, each_value_at_most, 256},
      {"New connections", {"connect/*"}, each_ratio_at_least, 1, {.is_headline = true}},
      {"Pipelined replies", {"pipelined/cpu"}, each_ratio_at_least, 2, {.is_headline = true}},
      {"Broadcast bursts", {"broadcast/cpu"}, each_ratio_at_least, 2, {.is_headline = true}},
      {"Bursts, against one write per message", bursts, each_ratio_at_least, 2, {.baseline = "libev"}},
      {"Bursts, against manual batching", bursts, each_ratio_at_least, 1 / 1.1, {.baseline = "batched"}},
      {"Bursts, against a bare loop", bursts, each_ratio_at_least, 1 / 1.1, {.baseline = "bare epoll batched"}},
      {"100 simulated hosts at 1,000× real time, in ns a heartbeat",
       {"scaling/simulated-heartbeats/small"},
       each_value_at_most,
       10'000},
      {"1,000 simulated seeds a second, in ns a seed",
       {"scaling/simulated-seeds/small"},
       each_value_at_most,
       1'000'000},
      {"kv-server against redis-server", {"kv-server/*/cpu"}, each_ratio_at_least, 2, {.is_headline = true}},
      {"tcp-proxy against haproxy, 64 B", {"tcp-proxy/50x64/*"}, each_ratio_at_least, 1, {.is_headline = true}},
      {"tcp-proxy against haproxy, bulk", {"tcp-proxy/10x65536/*"}, each_ratio_at_least, 1.3, {.is_headline = true}},
  };
}

}  // namespace

std::vector<Target> make_targets() {
  std::vector<Target> targets = make_timer_targets();
  targets.append_range(make_network_targets());
  return targets;
}

}  // namespace bench
