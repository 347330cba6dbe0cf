// The connection's state machine: every event in every reachable state.

#include "connection/lifecycle.hpp"

#include <gtest/gtest.h>

#include <cerrno>
#include <deque>
#include <functional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace tactus::detail {
namespace {

/// A lifecycle, with what has really happened to its connection.
struct LifecycleModel {
  Lifecycle lifecycle;
  bool is_acknowledged = false;     // The peer has all of the output.
  bool is_output_complete = false;  // The producer has ended the stream.
  bool was_cut = false;             // It was ended as incomplete.
  std::string history;

  [[nodiscard]] auto get_key() const {
    return std::tuple{lifecycle.get_input_state(), lifecycle.get_output_state(),
                      lifecycle.get_reason(),      is_acknowledged,
                      is_output_complete,          was_cut};
  }
};

struct LifecycleEvent {
  std::string name;
  std::function<bool(const Lifecycle&)> is_enabled;
  std::function<void(LifecycleModel&)> apply;
};

bool is_always_enabled(const Lifecycle& /*lifecycle*/) { return true; }

void add_user_events(std::vector<LifecycleEvent>& events) {
  const auto add = [&](std::string name, std::function<void(LifecycleModel&)> apply) {
    events.push_back({std::move(name), is_always_enabled, std::move(apply)});
  };
  add("shut_down", [](LifecycleModel& model) {
    model.is_output_complete |= model.lifecycle.can_send();
    model.lifecycle.shut_down();
  });
  for (const CloseReason reason : {CloseReason::closed, CloseReason::frame_too_large}) {
    add("close " + std::string{to_string(reason)}, [reason](LifecycleModel& model) {
      model.is_output_complete |= model.lifecycle.can_send();
      model.lifecycle.close(reason, StreamEnd::complete);
    });
  }
  add("close incomplete", [](LifecycleModel& model) {
    model.was_cut |= model.lifecycle.can_send();
    model.lifecycle.close(CloseReason::handler_failed, StreamEnd::incomplete);
  });
  add("cut", [](LifecycleModel& model) {
    model.was_cut |= !model.lifecycle.is_closed();
    model.lifecycle.cut(CloseReason::aborted);
  });
  add("abort", [](LifecycleModel& model) {
    model.was_cut |= !model.lifecycle.is_closed();
    model.lifecycle.abort(CloseReason::write_timeout);
  });
  events.push_back({"close_now", [](const Lifecycle& lifecycle) { return !lifecycle.can_send(); },
                    [](LifecycleModel& model) { model.lifecycle.close_now(CloseReason::server_shutdown); }});
}

void add_transport_events(std::vector<LifecycleEvent>& events) {
  for (const StreamEnd end : {StreamEnd::complete, StreamEnd::incomplete}) {
    events.push_back(
        {"input end", is_always_enabled, [end](LifecycleModel& model) { model.lifecycle.on_input_end(end); }});
  }
  events.push_back({"input delivered",
                    [](const Lifecycle& lifecycle) {
                      const InputState input = lifecycle.get_input_state();
                      return lifecycle.has_failed() || input == InputState::ended || input == InputState::truncated;
                    },
                    [](LifecycleModel& model) { model.lifecycle.on_input_delivered(); }});
  events.push_back({"FIN sent",
                    [](const Lifecycle& lifecycle) { return lifecycle.get_output_state() == OutputState::flushing; },
                    [](LifecycleModel& model) { model.lifecycle.on_fin_sent(); }});
  events.push_back({"acknowledged",
                    [](const Lifecycle& lifecycle) {
                      const OutputState output = lifecycle.get_output_state();
                      return output == OutputState::ended || output == OutputState::cutting ||
                             (output == OutputState::flushing && lifecycle.get_input_state() == InputState::closed);
                    },
                    [](LifecycleModel& model) {
                      model.is_acknowledged = true;
                      model.lifecycle.on_output_acknowledged();
                    }});
  for (const int error : {ECONNRESET, EPIPE, ETIMEDOUT}) {
    for (const int flags : {0, 1, 2, 3}) {
      events.push_back({"error " + std::to_string(error) + "/" + std::to_string(flags), is_always_enabled,
                        [=](LifecycleModel& model) {
                          model.is_acknowledged |= (flags & 1) != 0;
                          model.lifecycle.on_socket_error(error, {!model.is_acknowledged, (flags & 2) != 0});
                        }});
    }
  }
}

void check_transition(const LifecycleModel& before, const LifecycleModel& after) {
  SCOPED_TRACE(after.history);
  const Lifecycle& from = before.lifecycle;
  const Lifecycle& to = after.lifecycle;
  EXPECT_GE(to.get_input_state(), from.get_input_state()) << "input never reopens";
  EXPECT_TRUE(from.can_send() || !to.can_send()) << "output never reopens";
  EXPECT_TRUE(CloseEvent{from.get_reason()}.clean() || !CloseEvent{to.get_reason()}.clean()) << "a failure is kept";
  if (from.is_closed()) {
    EXPECT_EQ(to.get_output_state(), from.get_output_state());
    EXPECT_EQ(to.get_reason(), from.get_reason());
  }
  if (after.history.contains("error") && from.can_deliver() && !from.has_failed() && to.has_failed()) {
    EXPECT_EQ(to.get_input_state(), from.get_input_state()) << "input before a failure is still delivered";
  }
  if (to.get_output_state() == OutputState::flushing) {
    EXPECT_TRUE(after.is_output_complete) << "only the producer ends a stream with a FIN";
  }
  if (!to.is_closed()) return;
  if (after.was_cut) {
    EXPECT_NE(to.get_output_state(), OutputState::finished) << "a cut stream ends in a reset";
  }
  const CloseEvent event = to.get_close_event(after.is_acknowledged ? 0 : 1);
  EXPECT_TRUE(!event.clean() || after.is_acknowledged) << "clean means acknowledged";
  EXPECT_EQ(static_cast<bool>(event.error), event.reason == CloseReason::reset || event.reason == CloseReason::failed);
}

TEST(LifecycleTest, EveryEventInEveryReachableStateKeepsThePromises) {
  std::vector<LifecycleEvent> events;
  add_user_events(events);
  add_transport_events(events);

  std::deque<LifecycleModel> queue(1);
  std::set visited{queue.front().get_key()};
  std::set<InputState> input_states;
  std::set<OutputState> output_states;
  for (; !queue.empty() && !HasFailure(); queue.pop_front()) {
    const LifecycleModel& before = queue.front();
    input_states.insert(before.lifecycle.get_input_state());
    output_states.insert(before.lifecycle.get_output_state());
    for (const LifecycleEvent& event : events) {
      if (!event.is_enabled(before.lifecycle)) continue;
      LifecycleModel after = before;
      after.history += event.name + "; ";
      event.apply(after);
      check_transition(before, after);
      if (event.name == "abort") {
        EXPECT_TRUE(after.lifecycle.is_closed()) << after.history;
      }
      if (visited.insert(after.get_key()).second) queue.push_back(after);
    }
  }
  EXPECT_EQ(input_states.size(), std::to_underlying(InputState::closed) + 1U);
  EXPECT_EQ(output_states.size(), std::to_underlying(OutputState::reset) + 1U);
}

TEST(LifecycleTest, TheSideThatEndsFirstNamesACleanClose) {
  for (const bool is_peer_first : {false, true}) {
    Lifecycle lifecycle;
    if (!is_peer_first) lifecycle.shut_down();
    lifecycle.on_input_end(StreamEnd::complete);
    lifecycle.on_input_delivered();
    lifecycle.close(CloseReason::closed, StreamEnd::complete);
    EXPECT_FALSE(lifecycle.is_closed());
    lifecycle.on_output_acknowledged();
    EXPECT_EQ(lifecycle.get_close_event(0).reason, is_peer_first ? CloseReason::peer_closed : CloseReason::closed);
  }
}

TEST(LifecycleTest, AResetAfterCloseNotifyIsAFailureOnlyIfOutputIsLost) {
  for (const bool has_lost_output : {false, true}) {
    Lifecycle lifecycle;
    lifecycle.on_input_end(StreamEnd::complete);
    lifecycle.on_socket_error(ECONNRESET, {.has_unacknowledged_output = has_lost_output, .has_close_notify = true});
    lifecycle.on_input_delivered();
    lifecycle.close(CloseReason::closed, StreamEnd::complete);
    EXPECT_EQ(lifecycle.get_close_event(has_lost_output ? 7 : 0).reason,
              has_lost_output ? CloseReason::reset : CloseReason::peer_closed);
  }
}

TEST(LifecycleTest, TheEndOfStreamThatFollowsAFailedWriteIsNoFin) {
  Lifecycle lifecycle;
  lifecycle.on_socket_error(ECONNRESET, {.has_unacknowledged_output = true, .has_close_notify = false});
  lifecycle.on_input_end(StreamEnd::complete);
  lifecycle.on_input_delivered();
  const CloseEvent event = lifecycle.get_close_event(3);
  EXPECT_EQ(event.reason, CloseReason::reset);
  EXPECT_EQ(event.error, std::errc::connection_reset);
  EXPECT_EQ(event.unsent, 3U);
}

}  // namespace
}  // namespace tactus::detail
