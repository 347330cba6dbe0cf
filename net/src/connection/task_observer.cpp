#include "connection/task_observer.hpp"

#include <memory>
#include <stdexcept>
#include <utility>

#include "connection/connection_core.hpp"
#include "task_set.hpp"

namespace tactus::detail {

using ScanStatus = Framing::Scan::Status;

TaskObserver& TaskObserver::attach(ConnectionCore& core, Owner owner) {
  std::unique_ptr<TaskObserver>& observer = core.get_cold_state().task_observer;
  if (!observer) observer = std::make_unique<TaskObserver>(core, owner);
  if (&core.get_observer() != observer.get()) {
    core.set_observer(*observer);
    core.resume_reading(PauseReason::user);
    core.pause_reading(PauseReason::no_reader);
  }
  return *observer;
}

void TaskObserver::close_after_return(ConnectionCore& core) noexcept {
  const ColdState* cold = core.find_cold_state();
  const bool is_truncated = core.get_lifecycle().get_input_state() == InputState::half_open && cold != nullptr &&
                            cold->task_observer && cold->task_observer->was_last_read_incomplete_;
  core.close(is_truncated ? CloseReason::truncated : CloseReason::closed, StreamEnd::complete);
}

void TaskObserver::add_reader(Read& read) {
  remove_cancelled_reader();
  if (reader_ != nullptr) throw std::logic_error{"another task is already reading this connection"};
  reader_ = &read;
  read.observer_ = this;
  owning_task_ = &get_root_task(read.waker_);
  is_finished_ = false;
  core_.resume_reading(PauseReason::no_reader);
  core_.on_consumer_changed();
}

void TaskObserver::remove_reader() noexcept {
  take_reader();
  core_.on_consumer_changed();
}

void TaskObserver::set_finished(bool is_finished) noexcept {
  if (reader_ != nullptr || &core_.get_observer() != this) return;
  is_finished_ = is_finished;
  is_finished ? core_.resume_reading(PauseReason::no_reader) : core_.pause_reading(PauseReason::no_reader);
}

Read& TaskObserver::take_reader() noexcept {
  core_.pause_reading(PauseReason::no_reader);
  reader_->observer_ = nullptr;
  return *std::exchange(reader_, nullptr);
}

void TaskObserver::remove_cancelled_reader() noexcept {
  if (reader_ != nullptr && Frame::from_waker(reader_->waker_).is_cancelled()) remove_reader();
}

void TaskObserver::wake_reader() noexcept {
  if (reader_ != nullptr) take_reader().waker_.wake();
}

std::size_t TaskObserver::on_input(ConnectionCore& core, Bytes bytes) {
  remove_cancelled_reader();
  if (reader_ == nullptr) return 0;
  output_size_at_last_input_ = core.get_output_total();
  if (reader_->parser_ != nullptr) return parse_input(bytes);
  const Framing::Scan scan = reader_->scan(bytes);
  reader_->searched_size_ = scan.size;
  was_last_read_incomplete_ = scan.status != ScanStatus::complete;
  if (scan.status == ScanStatus::too_large) core.close(CloseReason::frame_too_large);
  if (scan.status != ScanStatus::complete) return 0;

  Read& read = take_reader();
  read.lender_ = this;
  // Field by field: one wide load of what `scan` has just stored in pieces would stall.
  read.result_.emplace(scan.frame.data(), scan.frame.size());
  read.waker_.resume();
  copy_borrowed_input();
  return scan.size;
}

std::size_t TaskObserver::parse_input(Bytes bytes) {
  const ParseProgress progress = [&] {
    const TaskExecutionScope scope{reader_->waker_};
    return reader_->parser_->parse(bytes);
  }();
  was_last_read_incomplete_ = !progress.is_complete;
  // The parser may have closed the connection, or cancelled its task.
  if (progress.is_complete && reader_ != nullptr) {
    Read& read = take_reader();
    read.result_ = "";
    read.waker_.resume();
  }
  return progress.consumed;
}

/// The task has suspended, and the buffer that it borrowed from is about to be reused.
void TaskObserver::copy_borrowed_input() {
  if (borrower_ == nullptr) return;
  try {
    static_cast<void>(borrower_->view());
  } catch (...) {
    borrower_->bytes_ = "";
    borrower_->end_borrow();
    throw;
  }
}

WaitKind TaskObserver::on_half_open(ConnectionCore& core) noexcept {
  const Lifecycle& lifecycle = core.get_lifecycle();
  if (is_finished_ && lifecycle.get_reason() != CloseReason::truncated) {
    // The task may have left its last request to another.
    if (lifecycle.can_send() && output_size_at_last_input_ == core.get_output_total()) return WaitKind::reply;
    core.close(core.get_unread_input().empty() ? lifecycle.get_reason() : CloseReason::truncated, StreamEnd::complete);
    return WaitKind::nothing;
  }
  // What the last read left over stays for the next, so then it is the task that closes.
  if (lifecycle.get_reason() == CloseReason::truncated || (!lifecycle.can_send() && core.get_unread_input().empty())) {
    core.close(lifecycle.get_reason());
  }
  wake_reader();
  return WaitKind::nothing;
}

void TaskObserver::on_drained(ConnectionCore& core) { invoke_drained_handler(core); }

bool TaskObserver::is_output_complete(const ConnectionCore& core, CloseReason reason) const noexcept {
  // A task that waits for the next request owes nothing, unless another is sending beside it.
  return ((reader_ != nullptr || is_finished_) && !core.is_streaming()) ||
         (owner_ == Owner::user && core.is_closed_by_user(reason));
}

}  // namespace tactus::detail
