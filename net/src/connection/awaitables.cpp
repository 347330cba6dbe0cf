// `Read`, `Write` and `CloseWait`, which tasks await.

#include <cerrno>
#include <new>
#include <utility>

#include <tactus/net/connection.hpp>

#include "connection/connection_core.hpp"
#include "task_set.hpp"

namespace tactus {

using detail::ConnectionCore;
using detail::ConnectionTable;
using detail::WaitingWriter;

bool Read::start(Waker waker) {
  waker_ = waker;
  searched_size_ = 0;
  result_.reset();
  if (count_ == 0) {
    result_ = "";
    return true;
  }
  ConnectionCore* core = ConnectionTable::find(connection_);
  if (core == nullptr || !core->get_lifecycle().can_deliver()) return true;
  detail::TaskObserver::attach(*core).add_reader(*this);
  return false;
}

std::optional<Input> Read::finish() noexcept {
  if (!result_) return std::nullopt;
  return std::optional<Input>{std::in_place, lender_, *result_};
}

Framing::Scan Read::scan(Bytes input) const noexcept {
  if (framing_) return framing_->scan(input, searched_size_);
  const std::size_t count = count_.value_or(input.size());
  if (input.size() < count) return {Framing::Scan::Status::incomplete};
  return {Framing::Scan::Status::complete, input.substr(0, count), count};
}

void Read::cancel() noexcept { observer_->remove_reader(); }

Write::Write(ConnectionCore* core, bool is_accepted, std::size_t size) noexcept : is_accepted_{is_accepted} {
  if (!is_accepted || !core->is_backed_up()) return;
  try {
    writer_ = new WaitingWriter{core->get_cold_state().writers, size};
    core->schedule_update();
  } catch (const std::bad_alloc&) {
    core->abort(CloseReason::failed, ENOMEM);
    is_accepted_ = false;
  }
}

bool Write::start_waiting(Waker waker) noexcept {
  if (writer_->get_state() != WaitingWriter::State::waiting) return true;
  writer_->set_waker(waker);
  return false;
}

bool Write::has_succeeded() const noexcept { return writer_->get_state() != WaitingWriter::State::failed; }

void Write::cancel() noexcept { delete writer_; }

CloseWait::~CloseWait() {
  if (!is_last_activity_ || !is_linked()) return;
  ConnectionTable::find(connection_)->get_cold_state().task_observer->set_finished(false);
}

bool CloseWait::start(Waker waker) {
  ConnectionCore* core = ConnectionTable::find(connection_);
  if (core == nullptr) {
    const auto& events = *detail::Network::of(waker.reactor()).get_close_events();
    const auto found = events.find(connection_);
    event_ = found != events.end() ? found->second
                                   : CloseEvent{CloseReason::failed, std::make_error_code(std::errc::not_connected)};
    return true;
  }
  waker_ = waker;
  core->add_close_listener(*this);
  detail::TaskObserver* observer = core->get_cold_state().task_observer.get();
  // After a timeout the task could still reply.
  const bool may_reply = waker.get_deadline() != TimePoint::max() && core->get_lifecycle().can_send();
  is_last_activity_ = !may_reply && observer == &core->get_observer() && detail::is_only_wait(waker) &&
                      (caller_ == Caller::owner || observer->is_owning_task(detail::get_root_task(waker)));
  if (is_last_activity_) observer->set_finished(true);
  return false;
}

void CloseWait::on_closed(const CloseEvent& event) noexcept {
  event_ = event;
  waker_.wake();
}

}  // namespace tactus
