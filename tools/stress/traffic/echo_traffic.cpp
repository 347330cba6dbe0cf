#include <algorithm>
#include <deque>

#include "traffic/echo_session.hpp"
#include "traffic/traffic.hpp"

namespace tactus::stress {
namespace {

constexpr std::uint64_t max_messages_per_second = 5000;

constexpr Duration min_message_interval = 50ms;

// Each can hold 16 KiB within `soak_memory_limit`, so only those that stall can take their server to the limit.
constexpr std::size_t memory_limited_session_count = soak_memory_limit / (16 * kibibyte);

// More than half of them are stalled at any time, which keeps their server near its limit.
constexpr SessionOptions memory_limited_options{.pattern = TrafficPattern::churn,
                                                .max_first_delay = min_message_interval,
                                                .message_interval = min_message_interval,
                                                .stall_time = 40 * min_message_interval,
                                                .connections_per_stall = 2};

SessionOptions make_session_options(const Settings& settings) {
  const TrafficPattern pattern = settings.scenario == Scenario::soak        ? TrafficPattern::churn
                                 : settings.scenario == Scenario::tcp_flood ? TrafficPattern::flood
                                                                            : TrafficPattern::paced;
  const Duration interval =
      std::max<Duration>(min_message_interval, Duration{1s} * settings.connections / max_messages_per_second);
  return {.pattern = pattern,
          .max_first_delay = pattern == TrafficPattern::flood ? 0s : std::min(interval, settings.duration / 4),
          .message_interval = interval,
          .stall_time = interval,
          .connections_per_stall = 8};
}

class EchoTraffic final : public Traffic {
 public:
  EchoTraffic(Reactor& reactor, const Settings& settings, std::uint64_t thread_index, std::size_t session_count)
      : Traffic{session_count}, context_{reactor, *this, TimerGroup{reactor}} {
    const auto add_server = [&](std::size_t memory_limit, const SessionOptions& options, std::size_t max_sessions) {
      EchoServer& server = servers_.emplace_back(reactor, memory_limit, get_counters());
      const std::size_t end = std::min(sessions_.size() + max_sessions, session_count);
      while (sessions_.size() < end) {
        sessions_.emplace_back(context_, options, server,
                               RandomGenerator{settings.seed, thread_index, sessions_.size()});
      }
    };
    if (settings.scenario == Scenario::soak && session_count > 0) {
      add_server(soak_memory_limit, memory_limited_options, memory_limited_session_count);
    }
    while (sessions_.size() < session_count) {
      add_server(ServerOptions{}.memory_limit, make_session_options(settings), connections_per_server);
    }
  }

 private:
  void drain_clients() override {
    for (EchoSession& session : sessions_) session.start_drain();
  }

  void destroy_clients() noexcept override {
    sessions_.clear();
    servers_.clear();  // Their pending handlers refer to the sessions.
  }

  SessionContext context_;
  std::deque<EchoServer> servers_;
  std::deque<EchoSession> sessions_;
};

}  // namespace

std::unique_ptr<Traffic> make_echo_traffic(Reactor& reactor, const Settings& settings, std::uint64_t thread_index) {
  return std::make_unique<EchoTraffic>(reactor, settings, thread_index,
                                       settings.get_thread_share(settings.connections, thread_index));
}

}  // namespace tactus::stress
