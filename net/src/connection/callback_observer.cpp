#include "connection/callback_observer.hpp"

#include <format>
#include <stdexcept>

#include "connection/connection_core.hpp"

namespace tactus::detail {
namespace {

bool has_end_handler(const ConnectionCore& core) noexcept {
  const ColdState* cold = core.find_cold_state();
  return cold != nullptr && cold->on_end;
}

bool has_drained_handler(const ConnectionCore& core) noexcept {
  const ColdState* cold = core.find_cold_state();
  return cold != nullptr && cold->on_drained;
}

/// Whether the user keeps the connection half open, and so decides when it closes.
bool is_held_by_user(const ConnectionCore& core) noexcept {
  const Lifecycle& lifecycle = core.get_lifecycle();
  return has_end_handler(core) && lifecycle.get_input_state() == InputState::half_open &&
         lifecycle.get_reason() != CloseReason::truncated;
}

}  // namespace

[[gnu::noinline]] void check_consumed_count(const char* consumer_name, std::size_t count, std::size_t available_count) {
  if (count <= available_count) return;
  throw std::logic_error{
      std::format("{} returned {}, but only {} bytes were available", consumer_name, count, available_count)};
}

/// Work that anything but the data handler starts is no reply. Nor is a long timer of a user who has set `on_end`.
WorkCounter* CallbackObserver::get_work_counter(void* core, WorkKind kind) {
  auto& connection = *static_cast<ConnectionCore*>(core);
  if (!connection.is_in_request() || (kind == WorkKind::long_timer && has_end_handler(connection))) return nullptr;
  return &connection.get_reply_tracker().begin_work();
}

std::size_t CallbackObserver::on_input(ConnectionCore& core, Bytes bytes) {
  const std::size_t count = on_data_(bytes);
  if (count > bytes.size()) check_consumed_count("on_data handler", count, bytes.size());
  if (ReplyTracker* replies = core.find_reply_tracker()) replies->end_request(core.has_answered_request());
  return count;
}

void CallbackObserver::on_input_end(ConnectionCore& core) {
  if (has_end_handler(core)) core.get_cold_state().on_end();
}

WaitKind CallbackObserver::on_half_open(ConnectionCore& core) noexcept {
  const bool is_held = is_held_by_user(core);
  if (core.get_lifecycle().can_send()) {
    if (is_held) return WaitKind::nothing;
    if (core.get_backlog_size() > 0 && has_drained_handler(core)) return WaitKind::nothing;
    if (ReplyTracker* replies = core.find_reply_tracker()) {
      const WaitKind wait = replies->await_reply();
      if (wait != WaitKind::nothing) return wait;
    }
  }
  // After a truncated input `on_end` is not called, so a user who sends from there has not finished.
  core.close(is_held || core.get_unread_input().empty() ? CloseReason::peer_closed : CloseReason::truncated,
             has_end_handler(core) && !is_held ? StreamEnd::incomplete : StreamEnd::complete);
  return WaitKind::nothing;
}

void CallbackObserver::on_drained(ConnectionCore& core) { invoke_drained_handler(core); }

bool CallbackObserver::is_output_complete(const ConnectionCore& core, CloseReason reason) const noexcept {
  if (const ReplyTracker* replies = core.find_reply_tracker(); replies != nullptr && replies->owes_reply())
    return false;
  if (core.is_backed_up() && has_drained_handler(core)) return false;
  const bool is_producing = has_drained_handler(core) && (core.awaits_drain() || core.is_streaming());
  if ((is_producing || is_held_by_user(core)) && !core.is_closed_by_user(reason)) return false;
  return reason != CloseReason::server_shutdown || !core.is_streaming();
}

bool CallbackObserver::is_busy(const ConnectionCore& core) const noexcept {
  ReplyTracker* replies = core.find_reply_tracker();
  return is_held_by_user(core) || (replies != nullptr && replies->await_reply() == WaitKind::reply);
}

void invoke_drained_handler(ConnectionCore& core) {
  if (has_drained_handler(core) && core.get_lifecycle().can_send()) core.get_cold_state().on_drained();
}

}  // namespace tactus::detail
