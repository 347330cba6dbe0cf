#include "connection/close_record.hpp"

#include <new>

#include "connection/connection_core.hpp"

namespace tactus::detail {

CloseRecord::CloseRecord(Connection connection) : connection_{connection} {
  ConnectionCore* core = ConnectionTable::find(connection);
  if (core == nullptr) return;
  events_ = core->get_network().get_close_events();
  core->add_close_listener(*this);
}

CloseRecord::~CloseRecord() {
  if (is_recorded_) events_->erase(connection_);
}

void CloseRecord::on_closed(const CloseEvent& event) noexcept {
  try {
    is_recorded_ = events_->emplace(connection_, event).second;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a later wait reports an unknown failure.
  }
}

}  // namespace tactus::detail
