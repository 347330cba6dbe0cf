// Seeded random histories with resets, half-closes, outages and owner destruction. Timing makes the outcome of a
// history vary, so an oracle checks what each side must have received and been told in every outcome.

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <random>
#include <set>
#include <stdexcept>
#include <thread>

#include "net/variant_fixture.hpp"

namespace tactus::test {
namespace {

enum class Step : std::uint8_t {
  local_shutdown,
  local_close,
  local_abort,
  local_exception,
  owner_destruction,
  peer_shutdown,
  peer_reset,
  end_seen,
  time_passed,
};

/// What both programs have done to one connection.
struct History {
  [[nodiscard]] bool has(Step step) const { return std::ranges::contains(steps, step); }

  [[nodiscard]] bool has_any(std::initializer_list<Step> candidates) const {
    return std::ranges::find_first_of(steps, candidates) != steps.end();
  }

  /// Returns whether `step` occurred, and before each of `others`.
  [[nodiscard]] bool precedes(Step step, std::initializer_list<Step> others) const {
    return std::ranges::find(steps, step) < std::ranges::find_first_of(steps, others);
  }

  std::vector<Step> steps;
  std::string accepted;   ///< By `Connection::send`.
  std::string peer_sent;  ///< By `StreamPeer::write`.
  bool peer_sent_acknowledged_at_reset = false;
  bool paused = false;
  bool throws_on_input = false;
};

class DeliveryModelTest : public VariantFixture {
 protected:
  DeliveryModelTest() : VariantFixture{{.read_size = 16 * kibibyte}} {}

  void run_history(unsigned seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    random_.seed(seed);
    history_ = {};
    idle_timeout = draw_below(4) == 0 ? Duration{7s} : Duration{never};
    establish();
    lower_retransmission_timeout();
    start({[this] { set_handlers(); }, [this] { return read_in_task(); }});
    for (std::size_t remaining = 5 + draw_below(30); remaining > 0; --remaining) {
      take_random_step();
      for (std::size_t iteration = draw_below(4); iteration > 0; --iteration) reactor.poll();
    }
    run_to_completion();
    check_streams();
    if (close_event) check_close_event(*close_event);
    if (close_event) reasons.insert(close_event->reason);
    disconnect();
  }

  std::set<CloseReason> reasons;

 private:
  using enum Step;

  std::size_t draw_below(std::size_t limit) { return random_() % limit; }

  Bytes draw_bytes() {
    const std::size_t size = 1 + draw_below(draw_below(6) == 0 ? 300 * kibibyte : 3000);
    return Bytes{random_data_}.substr(draw_below(random_data_.size() - size), size);
  }

  /// Shortens the recovery from an outage from 200 ms to about 20 ms, on Linux 6.15 and later.
  void lower_retransmission_timeout() {
    constexpr int tcp_rto_min_us = 45;
    constexpr int microseconds = 20'000;
    if (!set_socket_option(peer.socket.fd(), IPPROTO_TCP, tcp_rto_min_us, microseconds)) return;
    connection.set_option(IPPROTO_TCP, tcp_rto_min_us, microseconds);
    // The timeout converges to its new minimum over a dozen round trips.
    for (int round = 0; round < 12; ++round) {
      send_locally("x");
      ASSERT_TRUE(peer_receives(history_.accepted));
    }
  }

  void consume(Bytes bytes) {
    input += bytes;
    if (!history_.throws_on_input) return;
    history_.steps.push_back(local_exception);
    throw std::runtime_error{"injected error"};
  }

  void set_handlers() {
    connection.on_data([this](Bytes bytes) { consume(bytes); });
    connection.on_end([this] { history_.steps.push_back(end_seen); });
  }

  Task<> read_in_task() {
    while (const auto bytes = co_await connection.read()) {
      consume(*bytes);
      while (history_.paused) co_await sleep(100ms);
    }
    if (connection.is_open()) history_.steps.push_back(end_seen);
    co_await sleep(never);
  }

  void send_locally(Bytes bytes) {
    if (draw_below(2) == 0 ? connection.send(bytes) : connection.send(Payload{std::string{bytes}})) {
      history_.accepted += bytes;
    }
  }

  void set_paused(bool paused) {
    history_.paused = paused;
    if (!is_task()) paused ? connection.pause_reading() : connection.resume_reading();
  }

  void end_locally(Step step, void (Connection::*end)() const noexcept) {
    history_.steps.push_back(step);
    (connection.*end)();
  }

  void end_peer_stream() {
    if (history_.has_any({peer_shutdown, peer_reset})) return;
    history_.steps.push_back(peer_shutdown);
    peer.shutdown().flush();
  }

  void reset_from_peer() {
    // After this the peer has read every byte that its TCP acknowledged.
    drop_incoming_packets(peer.socket.fd(), true);
    peer_end_ = peer.get_end();
    const std::size_t unacknowledged = peer.socket.get_queue_size(detail::SocketQueue::unacknowledged);
    history_.peer_sent_acknowledged_at_reset = peer.unsent.empty() && unacknowledged == 0;
    history_.steps.push_back(peer_reset);
    peer.socket.reset();
  }

  void take_peer_step(std::size_t choice) {
    if (history_.has(peer_reset)) return;
    if (choice < 40 && !history_.has(peer_shutdown)) {
      const Bytes bytes = draw_bytes();
      history_.peer_sent += bytes;
      peer.write(bytes).flush();
    } else if (choice < 75) {
      peer.exchange(draw_below(200 * kibibyte));
    } else if (choice < 88) {
      drop_incoming_packets(peer.socket.fd(), choice < 80);
    } else if (choice < 95) {
      end_peer_stream();
    } else {
      reset_from_peer();
    }
  }

  void take_random_step() {
    const std::size_t choice = draw_below(200);
    if (choice < 100) return take_peer_step(choice);
    if (choice < 160) return send_locally(draw_bytes());
    if (choice < 176) return set_paused(!history_.paused);
    if (choice < 182) return end_locally(local_shutdown, &Connection::shutdown);
    if (choice < 186) return end_locally(local_close, &Connection::close);
    if (choice < 188) return end_locally(local_abort, &Connection::abort);
    if (choice < 190) return void(history_.throws_on_input = true);
    if (choice < 194) {
      history_.steps.push_back(owner_destruction);
      return destroy_owner();
    }
    // The total stays below the write timeout.
    if (std::ranges::count(history_.steps, time_passed) == 4) return;
    history_.steps.push_back(time_passed);
    clock.advance(8s);
  }

  [[nodiscard]] bool lost_its_owner() const {
    return history_.has(owner_destruction) || (history_.has(local_exception) && is_task() && !is_server());
  }

  /// Ends any outage and pause, and lets both sides finish.
  void run_to_completion() {
    if (!history_.has(peer_reset)) {
      drop_incoming_packets(peer.socket.fd(), false);
      // A reset is not retransmitted, so a peer that lost one and has nothing to send needs a keepalive probe.
      set_socket_option(peer.socket.fd(), IPPROTO_TCP, TCP_KEEPIDLE, 1);
      set_socket_option(peer.socket.fd(), SOL_SOCKET, SO_KEEPALIVE, 1);
    }
    set_paused(false);
    end_peer_stream();
    ASSERT_TRUE(poll_until([&] {
      if (history_.has(end_seen) && !history_.has(local_close)) end_locally(local_close, &Connection::close);
      if (!history_.has(peer_reset)) peer_end_ = peer.get_end();
      if (GetParam().backend != Backend::simulated) std::this_thread::sleep_for(100us);
      clock.advance(idle_timeout == never ? 5ms : 1ms);
      return (close_event || lost_its_owner()) && (history_.has(peer_reset) || peer_end_ != StreamEnd::open);
    })) << "the connection did not end";
    poll_until_idle();
  }

  void check_streams() {
    EXPECT_TRUE(history_.accepted.starts_with(peer.received));
    EXPECT_TRUE(history_.peer_sent.starts_with(input));
    EXPECT_NE(peer_end_, StreamEnd::corrupt);
    if (history_.has(end_seen)) {
      EXPECT_TRUE(history_.has(peer_shutdown));
      EXPECT_EQ(input.size(), history_.peer_sent.size());
    }
    const bool delivered = peer.received.size() == history_.accepted.size();
    if (peer_end_ == StreamEnd::complete) {
      EXPECT_TRUE(delivered) << "a truncated stream looks complete";
      EXPECT_FALSE(history_.precedes(local_exception, {local_shutdown, local_close}));
    }
    const bool may_time_out = idle_timeout != never && history_.has(time_passed);
    if (!may_time_out && !history_.has_any({local_abort, peer_reset})) {
      EXPECT_TRUE(delivered) << "output was dropped without a cause";
    }
    const std::vector<std::string> errors = take_errors();
    EXPECT_EQ(std::ranges::count(errors, "injected error"), history_.has(local_exception) ? 1 : 0);
    if (!lost_its_owner()) {
      EXPECT_EQ(errors.size(), history_.has(local_exception) ? 1U : 0U);
    }
  }

  void check_close_event(const CloseEvent& event) {
    SCOPED_TRACE(to_string(event));
    const std::size_t lost_size = history_.accepted.size() - peer.received.size();
    if (is_tls()) {
      // The peer cannot decrypt the acknowledged part of an incomplete record.
      EXPECT_GE(event.unsent + (event.unsent > 0 ? 16 * kibibyte : 0), lost_size) << "a loss is not reported";
    } else {
      EXPECT_GE(event.unsent, lost_size) << "a loss is not reported";
      EXPECT_LE(event.unsent, history_.accepted.size());
    }
    if (event.clean()) {
      EXPECT_EQ(event.unsent, 0U);
      return;
    }
    const bool has_cause = (event.reason == CloseReason::reset && history_.has(peer_reset)) ||
                           (event.reason == CloseReason::aborted && history_.has(local_abort)) ||
                           (event.reason == CloseReason::handler_failed && history_.has(local_exception)) ||
                           (event.reason == CloseReason::idle_timeout && history_.has(time_passed));
    EXPECT_TRUE(has_cause);
    if (event.reason == CloseReason::reset && history_.peer_sent_acknowledged_at_reset && idle_timeout == never &&
        !history_.has_any({local_close, local_abort, local_exception})) {
      EXPECT_EQ(input.size(), history_.peer_sent.size()) << "input before the reset was dropped";
    }
  }

  const std::string random_data_ = make_random_bytes(mebibyte);
  std::mt19937 random_;
  History history_;
  StreamEnd peer_end_ = StreamEnd::open;
};
TEST_ON_VARIANTS(DeliveryModelTest);

TEST_P(DeliveryModelTest, RandomHistoriesSatisfyTheOracle) {
  // Each variant has seeds of its own. To try others, pass --gtest_shuffle and --gtest_repeat.
  const Variant variant = GetParam();
  const unsigned variant_index = (variant.backend == Backend::epoll) + 2 * is_server() + 4 * is_tls() + 8 * is_task();
  const unsigned base_seed = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  for (unsigned index = 0; index < 20 && !HasFailure(); ++index) {
    run_history(1000 * base_seed + 20 * variant_index + index);
  }
  EXPECT_GE(reasons.size(), 2U);
}

}  // namespace
}  // namespace tactus::test
