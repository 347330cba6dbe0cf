#include "connection/reply_tracker.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "connection/connection_core.hpp"

namespace tactus::detail {

/// Updates a connection that waits for work to end. Any thread.
class ReplyTracker::Notifier {
 public:
  Notifier(Remote remote, Connection connection) noexcept : remote_{std::move(remote)}, connection_{connection} {}

  void arm() noexcept { is_armed_ = true; }

  void notify() noexcept {
    if (!is_armed_.exchange(false)) return;
    const WorkScope untracked{WorkToken{}};
    // If this fails, `reply_timeout` ends the wait.
    try_post(remote_, [connection = connection_] {
      if (ConnectionCore* core = ConnectionTable::find(connection)) core->schedule_update();
    });
  }

 private:
  const Remote remote_;
  const Connection connection_;
  std::atomic<bool> is_armed_{false};
};

class ReplyTracker::Request final : public WorkCounter {
 public:
  explicit Request(std::shared_ptr<Notifier> notifier) noexcept : notifier{std::move(notifier)} {}

  const std::shared_ptr<Notifier> notifier;
  bool is_answered = false;  ///< Reactor thread only.

 private:
  void on_work_finished() noexcept override { notifier->notify(); }
};

void ReplyTracker::Releaser::operator()(Request* request) const noexcept { request->release(); }

ReplyTracker::ReplyTracker(Remote remote, Connection connection, ConnectionSettings::Role role)
    : notifier_{std::make_shared<Notifier>(std::move(remote), connection)}, role_{role} {}

WorkCounter& ReplyTracker::begin_work() {
  if (current_request_ != nullptr) return *current_request_;
  if (requests_.size() > prune_size_) {
    std::erase_if(requests_, [this](const RequestPointer& request) {
      return !is_outstanding(*request) && !request->has_work(WorkKind::handle);
    });
    prune_size_ = 2 * requests_.size();
  }
  requests_.push_back(RequestPointer{new Request{notifier_}});
  current_request_ = requests_.back().get();
  return *current_request_;
}

void ReplyTracker::end_request(bool has_replied) noexcept {
  if (Request* request = std::exchange(current_request_, nullptr)) request->is_answered = has_replied;
  has_last_request_replied_ = has_replied;
}

bool ReplyTracker::record_late_send() noexcept {
  auto* request = dynamic_cast<Request*>(WorkScope::get_origin());
  if (request == nullptr || request->notifier != notifier_) return false;
  if (request->has_work(WorkKind::finite) || request->has_work(WorkKind::handle)) request->is_answered = true;
  return true;
}

bool ReplyTracker::is_outstanding(const Request& request) const noexcept {
  // A client's long timer is nearly always a watchdog, and waiting for it would delay the reconnect.
  const bool has_reply_timer = role_ == ConnectionSettings::Role::server && request.has_work(WorkKind::long_timer);
  if (!request.is_answered && (has_reply_timer || request.has_work(WorkKind::handle))) return true;
  // Checked last, because another thread posts its send before it releases its handle.
  return request.has_work(WorkKind::finite);
}

bool ReplyTracker::owes_reply() const noexcept {
  const auto is_owed = [this](const RequestPointer& request) { return is_outstanding(*request); };
  if (std::any_of(requests_.rbegin(), requests_.rend(), is_owed)) return true;
  const std::shared_ptr<RemoteSendState> channel = find_channel();
  return channel && channel->post_count > 0;
}

WaitKind ReplyTracker::await_reply() noexcept {
  notifier_->arm();  // Before the counts are read, so that either this thread sees a zero or the other sees the flag.
  for (; !requests_.empty() && !is_outstanding(*requests_.back()); requests_.pop_back()) {
    if (requests_.back()->has_work(WorkKind::handle)) answered_request_ = std::move(requests_.back());
  }
  if (owes_reply()) return WaitKind::reply;
  const bool has_handle = (answered_request_ && answered_request_->has_work(WorkKind::handle)) ||
                          (!has_last_request_replied_ && !channel_.expired());
  return has_handle ? WaitKind::follow_up : WaitKind::nothing;
}

}  // namespace tactus::detail
