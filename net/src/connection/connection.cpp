// The handle: each call looks up the connection, and forwards to it if it still exists.

#include <stdexcept>

#include <tactus/net/connection.hpp>

#include "connection/connection_core.hpp"

namespace tactus {
namespace {

using detail::ConnectionCore;
using detail::PauseReason;
using InputLimit = detail::CallbackObserver::InputLimit;
using SendMode = ConnectionCore::SendMode;

ConnectionCore* find_core(Connection handle) noexcept { return detail::ConnectionTable::find(handle); }

ConnectionCore& require_core(Connection handle) {
  ConnectionCore* core = find_core(handle);
  if (core == nullptr) throw std::logic_error{"the connection no longer exists"};
  return *core;
}

}  // namespace

void Connection::set_data_handler(Callback<std::size_t(Bytes)> handler) const noexcept {
  if (auto* core = find_core(*this)) core->set_data_handler(std::move(handler), InputLimit::max_input);
}

void Connection::on_frame(const Framing& framing, Callback<void(Bytes)> handler) const {
  ConnectionCore* core = find_core(*this);
  if (core == nullptr) return;
  if (!handler) return set_data_handler({});
  auto deliver_frame = [core, framing, handler = std::move(handler), searched_size = 0UZ](Bytes input) mutable {
    const Framing::Scan scan = framing.scan(input, std::exchange(searched_size, 0));
    if (scan.status == Framing::Scan::Status::complete) {
      handler(scan.frame);
      return scan.size;
    }
    if (scan.status == Framing::Scan::Status::too_large) core->close(CloseReason::frame_too_large);
    searched_size = scan.size;
    return 0UZ;
  };
  core->set_data_handler(std::move(deliver_frame), InputLimit::framing);
}

void Connection::on_end(Callback<void()> handler) const {
  ConnectionCore* core = find_core(*this);
  if (core == nullptr) return;
  core->schedule_update();
  core->get_cold_state().on_end = std::move(handler);
}

void Connection::pause_reading() const noexcept {
  if (auto* core = find_core(*this)) core->pause_reading(PauseReason::user);
}

void Connection::resume_reading() const noexcept {
  if (auto* core = find_core(*this)) core->resume_reading(PauseReason::user);
}

Bytes Connection::unread() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr ? core->get_unread_input() : Bytes{};
}

bool Connection::send(BytesArgument bytes) const noexcept {
  auto* core = find_core(*this);
  return core != nullptr && core->send(bytes);
}

bool Connection::send(const Payload& payload) const noexcept {
  auto* core = find_core(*this);
  return core != nullptr && core->send(payload);
}

bool Connection::send(const Framing& framing, BytesArgument content) const {
  return send_frame(framing, content, false);
}

bool Connection::send_frame(const Framing& framing, Bytes content, bool is_awaited) const {
  const Framing::Marker storage = framing.make_marker(content);
  const Bytes marker{storage.data(), framing.marker_size_};
  const SendMode mode = is_awaited ? SendMode::awaited : SendMode::immediate;
  ConnectionCore* core = find_core(*this);
  if (core == nullptr) return false;
  return framing.kind_ == Framing::Kind::length ? core->send(marker, content, mode) : core->send(content, marker, mode);
}

Write Connection::write(BytesArgument bytes) const noexcept {
  auto* core = find_core(*this);
  return {core, core != nullptr && core->send(bytes, SendMode::awaited), bytes.size()};
}

Write Connection::write(const Payload& payload) const noexcept {
  auto* core = find_core(*this);
  return {core, core != nullptr && core->send(payload, SendMode::awaited), payload.bytes().size()};
}

Write Connection::write(const Framing& framing, BytesArgument content) const {
  return {find_core(*this), send_frame(framing, content, true), content.size() + framing.marker_size_};
}

std::size_t Connection::queued() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr ? core->get_backlog_size() : 0;
}

bool Connection::backed_up() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr && core->is_backed_up();
}

void Connection::on_drained(Callback<void()> handler) const {
  if (auto* core = find_core(*this)) core->get_cold_state().on_drained = std::move(handler);
}

void Connection::read_while_backed_up() const noexcept {
  if (auto* core = find_core(*this)) core->set_pause_ignored(PauseReason::backpressure);
}

void Connection::shutdown() const noexcept {
  if (auto* core = find_core(*this)) core->shut_down();
}

void Connection::close() const noexcept {
  if (auto* core = find_core(*this)) core->close(CloseReason::closed, detail::StreamEnd::complete);
}

void Connection::abort() const noexcept {
  if (auto* core = find_core(*this)) core->abort(CloseReason::aborted);
}

void Connection::on_close(Callback<void(const CloseEvent&)> handler) const {
  if (auto* core = find_core(*this)) core->set_close_handler(std::move(handler));
}

bool Connection::is_open() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr && core->get_lifecycle().is_open();
}

void Connection::set_idle_timeout(Delay timeout) const {
  ConnectionCore* core = find_core(*this);
  if (core == nullptr) return;
  core->get_cold_state().idle_timeout = detail::validate_timeout(timeout.get(), "the idle timeout");
  core->schedule_update();
}

void Connection::set_external_memory(std::size_t size) const {
  if (auto* core = find_core(*this)) core->set_external_memory(size);
}

void Connection::add_state(const std::type_info& type, std::shared_ptr<void> state) const {
  if (find_state(type) != nullptr) throw std::logic_error{"the connection already has a state of that type"};
  require_core(*this).get_cold_state().states.emplace_back(type, std::move(state));
}

void* Connection::find_state(const std::type_info& type) const noexcept {
  const auto* core = find_core(*this);
  if (core == nullptr || core->find_cold_state() == nullptr) return nullptr;
  for (const auto& [state_type, state] : core->find_cold_state()->states) {
    if (state_type == type) return state.get();
  }
  return nullptr;
}

TimerGroup& Connection::timers() const { return require_core(*this).get_network().get_user_timers(); }

Reactor& Connection::reactor() const { return require_core(*this).get_network().loop().reactor(); }

RemoteConnection Connection::remote() const {
  auto* core = find_core(*this);
  return core != nullptr ? RemoteConnection{core->get_remote_channel()} : RemoteConnection{};
}

Address Connection::local_address() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr ? core->get_transport().get_socket().get_local_address() : Address{};
}

Address Connection::peer_address() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr ? core->get_transport().get_socket().get_peer_address() : Address{};
}

void Connection::set_option(int level, int name, int value) const {
  if (const auto* core = find_core(*this)) core->get_transport().get_socket().set_option(level, name, value);
}

int Connection::option(int level, int name) const {
  const auto* core = find_core(*this);
  return core != nullptr ? core->get_transport().get_socket().get_option(level, name) : 0;
}

std::uint64_t Connection::bytes_received() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr ? core->get_transport().get_bytes_received() : 0;
}

std::uint64_t Connection::bytes_sent() const noexcept {
  const auto* core = find_core(*this);
  return core != nullptr ? core->get_transport().get_bytes_sent() : 0;
}

std::optional<TlsInfo> Connection::tls() const {
  const auto* core = find_core(*this);
  if (core == nullptr || core->find_tls() == nullptr) return std::nullopt;
  return core->find_tls()->get_info();
}

}  // namespace tactus
