#include <memory>
#include <stdexcept>
#include <utility>

#include <tactus/net/relay.hpp>

#include "connection/connection_core.hpp"
#include "connection/relay_observer.hpp"

namespace tactus {
namespace detail {
namespace {

ConnectionCore* find_delivering(Connection connection) noexcept {
  ConnectionCore* core = ConnectionTable::find(connection);
  return core != nullptr && core->get_lifecycle().can_deliver() ? core : nullptr;
}

}  // namespace

RelayObserver::~RelayObserver() {
  // The memory for which this connection was evicted may be in the other's queue.
  if (core_.get_lifecycle().get_reason() == CloseReason::memory_limit) {
    if (ConnectionCore* other = ConnectionTable::find(other_)) other->evict();
    return;
  }
  // One that is closing has already decided how its stream ends.
  ConnectionCore* other = find_delivering(other_);
  if (other == nullptr) return;
  // A connection that is still flushing a complete stream outlives its owner, and delivers that stream.
  const Lifecycle& lifecycle = core_.get_lifecycle();
  const bool has_lost_output = !CloseEvent{lifecycle.get_reason()}.clean() && core_.count_unacknowledged() > 0;
  if (has_relayed_end_ && !has_lost_output) {
    other->close(CloseReason::closed, StreamEnd::complete);
  } else {
    other->cut(CloseReason::aborted);
  }
}

std::size_t RelayObserver::on_input(ConnectionCore& core, Bytes bytes) {
  ConnectionCore* other = ConnectionTable::find(other_);
  if (other != nullptr && other->send(bytes)) {
    if (other->is_backed_up()) core.pause_reading(PauseReason::relay);
  } else if (other == nullptr || other->get_lifecycle().get_output_state() < OutputState::finished) {
    core.cut(CloseReason::aborted);
  } else {
    // The other's peer has gone, but what it sent before that, such as an error reply, must still arrive.
    has_dropped_input_ = true;
  }
  return bytes.size();
}

WaitKind RelayObserver::on_half_open(ConnectionCore& core) noexcept {
  ConnectionCore* other = ConnectionTable::find(other_);
  if (other == nullptr || core.get_lifecycle().get_reason() == CloseReason::truncated) {
    core.close(core.get_lifecycle().get_reason());
    return WaitKind::nothing;
  }
  if (!std::exchange(has_relayed_end_, true)) other->shut_down();
  // It stays until its last byte has left the other, so that a server which drains or counts it covers those bytes.
  if (!core.get_lifecycle().can_send() && other->get_backlog_size() == 0) core.close(CloseReason::closed);
  return WaitKind::nothing;
}

void RelayObserver::on_drained(ConnectionCore& core) {
  ConnectionCore* other = ConnectionTable::find(other_);
  if (other == nullptr) return;
  other->set_relayed_memory(core.get_unbudgeted_output_size());
  if (other->is_paused_for(PauseReason::relay)) other->resume_reading(PauseReason::relay);
  if (!core.get_lifecycle().can_send()) other->schedule_update();
}

/// What a server's connection has relayed to an upstream client counts against that server until it is written.
void RelayObserver::on_output_blocked(ConnectionCore& core) {
  if (ConnectionCore* other = ConnectionTable::find(other_))
    other->set_relayed_memory(core.get_unbudgeted_output_size());
}

void RelayObserver::on_output_stopped(ConnectionCore& /*core*/) noexcept {
  // The other's peer may have to finish sending before it reads.
  if (ConnectionCore* other = ConnectionTable::find(other_)) other->resume_reading(PauseReason::relay);
}

void RelayObserver::on_input_stopped(ConnectionCore& core) noexcept {
  if (has_dropped_input_) core.cut(CloseReason::aborted);
  ConnectionCore* other = find_delivering(other_);
  if (other != nullptr && !has_relayed_end_) other->cut(CloseReason::aborted);
}

}  // namespace detail

namespace {

using detail::ConnectionCore;
using detail::PauseReason;

void start_relaying(ConnectionCore& core, Connection other) {
  auto& observer = core.get_cold_state().relay_observer;
  observer = std::make_unique<detail::RelayObserver>(core, other);
  core.set_observer(*observer);
  // If its own backlog paused it too, two peers that each write before they read would deadlock.
  core.set_pause_ignored(PauseReason::backpressure);
  core.resume_reading(PauseReason::user);
}

}  // namespace

void relay(Connection a, Connection b) {
  ConnectionCore* first = detail::find_delivering(a);
  ConnectionCore* second = detail::find_delivering(b);
  if (first == nullptr || second == nullptr) {
    if (first != nullptr) a.abort();
    if (second != nullptr) b.abort();
    return;
  }
  if (a == b || &a.reactor() != &b.reactor()) {
    throw std::invalid_argument{"relay's a and b must be two different connections on the same reactor"};
  }
  if (first->get_cold_state().relay_observer || second->get_cold_state().relay_observer) {
    throw std::invalid_argument{"relay's a or b is already in a relay"};
  }
  start_relaying(*first, b);
  start_relaying(*second, a);
}

}  // namespace tactus
