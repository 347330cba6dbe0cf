// Seeded random histories of the whole stack, on real sockets and the manual clock, against an exact model.
//
// A step changes both the model and the connections, and then waits until they match. Neither the steps nor the
// model depend on anything observed, so each back end that passes has produced the same streams and the same outcomes.

#include <deque>
#include <map>
#include <random>

#include "net/server_fixture.hpp"
#include "support/process_state.hpp"

namespace tactus::test {
namespace {

constexpr Duration idle_timeout = 30s;
constexpr Duration linger_timeout = 5s;
constexpr std::size_t max_small_size = 2000;

/// The expected state of one connection once all data in flight has arrived.
struct Model {
  enum class Stage { open, closing, closed };

  [[nodiscard]] bool is_open() const { return stage == Stage::open; }
  [[nodiscard]] bool is_reading() const { return is_open() && !paused && !client_ended; }

  [[nodiscard]] bool is_half_open() const { return is_open() && end_seen; }

  void send(Bytes bytes, TimePoint now) {
    download += bytes;
    may_have_blocked |= bytes.size() > max_small_size;
    last_activity = now;
  }

  void end_output(TimePoint now) {
    if (!std::exchange(output_ended, true)) last_activity = now;
  }

  void close(TimePoint now) {
    if (!is_open()) return;
    stage = Stage::closing;
    close_time = now;
    end_output(now);
  }

  void end(std::optional<CloseReason> close_reason) {
    stage = Stage::closed;
    outcome = close_reason;
  }

  /// Applies the transitions that follow from a step.
  void apply_consequences(TimePoint now) {
    if (is_open() && !paused) {
      if (std::exchange(delivered_size, upload_data.size()) < upload_data.size()) last_activity = now;
      if (client_ended && !std::exchange(end_seen, true)) {
        if (!output_ended) reason = CloseReason::peer_closed;
        if (!keeps_half_open) close(now);
      }
    }
    if (is_open() ? output_ended && end_seen : stage == Stage::closing && client_ended) end(reason);
    if (stage == Stage::closing && now >= close_time + linger_timeout) end(reason);
    if (is_open() && now >= last_activity + idle_timeout) {
      output_ended |= !is_half_open();
      end(CloseReason::idle_timeout);
    }
  }

  Stage stage = Stage::open;
  std::string upload_data;
  std::string download;
  std::size_t delivered_size = 0;
  bool keeps_half_open = false;
  bool paused = false;
  bool client_ended = false;
  bool end_seen = false;
  bool output_ended = false;
  bool may_have_blocked = false;
  TimePoint last_activity;
  TimePoint close_time;
  CloseReason reason = CloseReason::closed;
  std::optional<CloseReason> outcome;
};

struct Session {
  /// Performs the client's I/O, and returns the first observation that differs from the model.
  std::string find_difference() {
    if (client.fd() >= 0) {
      if (uploaded_size < model.upload_data.size())
        uploaded_size += client.send(Bytes{model.upload_data}.substr(uploaded_size));
      if (model.client_ended && uploaded_size == model.upload_data.size() && !std::exchange(fin_uploaded, true))
        client.shutdown();
      client.receive();
    }
    if (input != Bytes{model.upload_data}.substr(0, model.delivered_size)) return "the server's input";
    if (client.received != model.download) return "the client's input";
    if (const auto expected = model.outcome ? std::vector{*model.outcome} : std::vector<CloseReason>{};
        closes != expected) {
      return "the close events: " + testing::PrintToString(closes) + ", expected " + testing::PrintToString(expected);
    }
    if (end_count != (model.end_seen && model.keeps_half_open ? 1 : 0)) return "the end events";
    if (peer.is_open() != model.is_open()) return "is_open";
    if (client.fd() < 0) return {};
    if (model.stage == Model::Stage::closed && !model.output_ended) {
      return client.was_reset() || (!has_resets && client.has_ended()) ? "" : "the reset";
    }
    if (client.has_ended() != model.output_ended) return "the client's end of stream";
    if (model.stage == Model::Stage::closing && uploaded_size < model.upload_data.size())
      return "input during the linger";
    return {};
  }

  Model model;
  Connection peer;
  RawPeer client;
  bool has_resets = true;  // A Unix-domain socket has none.
  std::size_t uploaded_size = 0;
  bool fin_uploaded = false;
  std::string input;
  int end_count = 0;
  std::vector<CloseReason> closes;
};

class ModelTest : public ServerFixture {
 protected:
  using ServerFixture::ServerFixture;

  void run_histories(unsigned first_seed, unsigned count) {
    listen();
    server.reset();
    const std::size_t descriptors = count_open_descriptors();
    for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
      random_.seed(seed);
      for (int step_index = 0; step_index < 200; ++step_index) {
        take_step();
        ASSERT_TRUE(matches_model()) << "seed " << seed << ", step " << step_index;
      }
      server.reset();
      for (const Session& session : sessions_) ++outcomes_[session.model.outcome];
      sessions_.clear();
      ASSERT_TRUE(poll_until([&] { return count_open_descriptors() == descriptors; })) << "seed " << seed;
    }
    // Six reasons, and none for a connection that outlived its server.
    EXPECT_EQ(outcomes_.size(), 7U);
  }

 private:
  using Action = std::function<void()>;

  std::size_t draw_below(std::size_t limit) { return random_() % limit; }

  Bytes draw_bytes() {
    const std::size_t size = 1 + draw_below(draw_below(25) == 0 ? 400 * kibibyte : max_small_size);
    return Bytes{random_data_}.substr(draw_below(random_data_.size() - size), size);
  }

  std::vector<Session*> get_live_sessions() {
    std::vector<Session*> found;
    for (Session& session : sessions_) {
      if (session.model.stage != Model::Stage::closed) found.push_back(&session);
    }
    return found;
  }

  void take_step() {
    const std::vector<Session*> sessions = get_live_sessions();
    if (sessions.size() < 2 + draw_below(6)) return add_session();
    if (draw_below(15) == 0) return advance_time();
    Session& target = *sessions[draw_below(sessions.size())];
    Session& trigger = *sessions[draw_below(sessions.size())];
    const std::size_t choice = draw_below(100);
    if (choice < 2) return run_action(trigger, [this] { destroy_server(); });

    for (Session* other : sessions) {
      if (other == &target || other == &trigger) continue;
      if (draw_below(3) == 0) upload(*other);
      if (draw_below(3) == 0) send(*other);
    }
    if (choice < 25) return upload(target);
    if (choice < 33) return void(target.model.client_ended = true);
    if (choice < 37) return reset(target);
    if (choice < 41) return throw_from(target);
    run_action(trigger, draw_server_action(target));
  }

  Action draw_server_action(Session& target) {
    const std::size_t choice = draw_below(20);
    return [this, &target, choice] {
      if (choice < 8) return send(target);
      if (choice < 15) return set_paused(target, !target.model.paused);
      if (choice < 17) {
        target.peer.shutdown();
        if (target.model.is_open()) target.model.end_output(clock.now());
      } else if (choice < 19) {
        target.peer.close();
        target.model.close(clock.now());
      } else {
        abort(target);
      }
    };
  }

  /// Runs `action` directly, or from a timer, or from the data or close callback of `trigger`.
  void run_action(Session& trigger, Action action) {
    const std::size_t context = draw_below(12);
    if (context < 3) return action();
    pending_action_ = {&trigger, std::move(action)};
    if (context == 3) {
      abort(trigger);
    } else if (context < 9 && trigger.model.is_reading()) {
      trigger.model.upload_data += '!';
      trigger.model.apply_consequences(clock.now());
      trigger.uploaded_size += trigger.client.send("!");
    } else {
      trigger.peer.timers().after(0s, [this, &trigger] { run_pending_action(trigger); }).detach();
    }
    ASSERT_TRUE(poll_until([&] { return pending_action_.first == nullptr; }));
  }

  void run_pending_action(const Session& session) {
    if (pending_action_.first == &session) std::exchange(pending_action_, {}).second();
  }

  void add_session() {
    if (!server) {
      listen({.listen = draw_below(3) == 0 ? make_unique_unix_address() : "",
              .idle_timeout = idle_timeout,
              .connection = {.write_timeout = never, .linger_timeout = linger_timeout}});
    }
    Session& session = sessions_.emplace_back();
    session.client = connect(draw_below(2) == 0 ? small_buffer : 0);
    session.peer = peer;
    session.has_resets = server->address().family() != AF_UNIX;
    session.model.last_activity = clock.now();
    session.model.keeps_half_open = draw_below(2) == 0;
    if (session.model.keeps_half_open) peer.on_end([&session] { ++session.end_count; });
    peer.on_data([this, &session](Bytes bytes) {
      session.input += bytes;
      run_pending_action(session);
    });
    peer.on_close([this, &session](const CloseEvent& event) {
      session.closes.push_back(event.reason);
      run_pending_action(session);
    });
  }

  void upload(Session& session) {
    if (!session.model.client_ended) session.model.upload_data += draw_bytes();
  }

  void send(Session& session) {
    const Bytes bytes = draw_bytes();
    const bool accepted =
        draw_below(2) == 0 ? session.peer.send(bytes) : session.peer.send(Payload{std::string{bytes}});
    const bool should_accept = session.model.is_open() && !session.model.output_ended;
    EXPECT_EQ(accepted, should_accept);
    if (should_accept) session.model.send(bytes, clock.now());
  }

  static void set_paused(Session& session, bool paused) {
    paused ? session.peer.pause_reading() : session.peer.resume_reading();
    session.model.paused = paused;
  }

  static void abort(Session& session) {
    session.peer.abort();
    session.model.end(CloseReason::aborted);
  }

  static void reset(Session& session) {
    // The outcome of a reset behind paused input depends on how much of it had been read.
    const Model& model = session.model;
    const bool has_paused_input =
        model.delivered_size < model.upload_data.size() || (model.client_ended && !model.end_seen);
    if (!session.has_resets || has_paused_input) return;
    session.client.reset();
    session.model.end(CloseReason::reset);
  }

  void throw_from(Session& session) {
    if (!session.model.is_reading()) return;
    session.peer.on_data([&session](Bytes bytes) {
      session.input += bytes;
      throw std::runtime_error{"injected error"};
    });
    session.model.upload_data += '!';
    session.model.apply_consequences(clock.now());
    session.model.reason = CloseReason::handler_failed;
    session.model.output_ended ? session.model.close(clock.now()) : session.model.end(CloseReason::handler_failed);
    ++expected_error_count_;
  }

  void destroy_server() {
    server.reset();
    for (Session* session : get_live_sessions()) {
      session->model.output_ended |= !session->model.is_half_open();
      session->model.end(std::nullopt);
    }
  }

  void advance_time() {
    // It is unspecified whether paused input counts as activity, so none is left pending.
    for (Session* session : get_live_sessions()) {
      const Model& model = session->model;
      if (model.delivered_size < model.upload_data.size()) set_paused(*session, false);
      // The progress of blocked output is sampled, so the timeouts that follow it are not exact.
      if (model.may_have_blocked) {
        session->peer.close();
        session->model.close(clock.now());
        session->model.client_ended = true;
      }
    }
    if (!matches_model()) return;
    poll_until_idle();
    // Multiples of 5 s, plus or minus 1 ns, often end exactly at a deadline or just before it.
    const Duration delay = 5s * (1 + draw_below(4));
    clock.advance(delay + 1ns * draw_below(3) - 1ns);
  }

  testing::AssertionResult matches_model() {
    for (Session* session : get_live_sessions()) session->model.apply_consequences(clock.now());
    std::string difference;
    std::size_t index = 0;
    reactor.poll();
    const bool matched = poll_until([&] {
      for (index = 0; index < sessions_.size(); ++index) {
        difference = sessions_[index].find_difference();
        if (!difference.empty()) return false;
      }
      return true;
    });
    if (!matched) return testing::AssertionFailure() << "connection " << index << " differs in " << difference;
    const std::size_t error_count = take_errors().size();
    if (error_count != std::exchange(expected_error_count_, 0))
      return testing::AssertionFailure() << error_count << " errors";
    for (Session& session : sessions_) {
      if (session.model.stage == Model::Stage::closed) session.client.close();
    }
    return testing::AssertionSuccess();
  }

  const std::string random_data_ = make_random_bytes(mebibyte);
  std::mt19937 random_;
  std::deque<Session> sessions_;
  std::pair<const Session*, Action> pending_action_;
  std::size_t expected_error_count_ = 0;
  std::map<std::optional<CloseReason>, int> outcomes_;
};
TEST_ON_BOTH_BACKENDS(ModelTest);

TEST_P(ModelTest, RandomHistoriesMatchTheModel) { run_histories(1, 12); }

/// The submission queue, the completion queue, the buffers and the budgets are exhausted continually.
class ConstrainedModelTest : public ModelTest {
 protected:
  ConstrainedModelTest()
      : ModelTest{{.budgets = {.reads = 1, .accepts = 1}, .read_size = 4096, .read_buffers = 1, .ring_entries = 1}} {}
};
TEST_ON_BOTH_BACKENDS(ConstrainedModelTest);

TEST_P(ConstrainedModelTest, RandomHistoriesMatchTheModel) { run_histories(1001, 8); }

}  // namespace
}  // namespace tactus::test
