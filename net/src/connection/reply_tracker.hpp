#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <tactus/net/connection.hpp>
#include <tactus/reactor/detail/work_token.hpp>

#include "connection/connection_settings.hpp"
#include "connection/remote_send_state.hpp"
#include "connection/timeout_tracker.hpp"

namespace tactus::detail {

/// Tells whether a reply can still come from the deferred work that a connection's data handler has started, or from
/// another thread. A request is one call of that handler.
///
/// Work that is certain to end is simply waited for. A long timer or a handle may never send anything, so it is waited
/// for only while the request that started it is unanswered. Only a request's own work can answer it, and a long timer
/// cannot, since another of them may follow.
class ReplyTracker {
 public:
  /// `connection` is updated, through `remote`, when awaited work ends.
  ReplyTracker(Remote remote, Connection connection, ConnectionSettings::Role role);

  /// The counter of the current request, which is about to start deferred work.
  WorkCounter& begin_work();
  void end_request(bool has_replied) noexcept;

  /// A send from outside the data handler. Returns whether the work of one of this connection's requests makes it.
  bool record_late_send() noexcept;

  [[nodiscard]] std::shared_ptr<RemoteSendState> find_channel() const noexcept { return channel_.lock(); }
  void set_channel(const std::shared_ptr<RemoteSendState>& channel) noexcept { channel_ = channel; }

  [[nodiscard]] bool owes_reply() const noexcept;

  /// Requests an update when work ends, and returns `reply`, `follow_up` or `nothing`.
  [[nodiscard]] WaitKind await_reply() noexcept;

 private:
  class Notifier;
  class Request;
  struct Releaser {
    void operator()(Request* request) const noexcept;
  };
  using RequestPointer = std::unique_ptr<Request, Releaser>;

  [[nodiscard]] bool is_outstanding(const Request& request) const noexcept;

  std::shared_ptr<Notifier> notifier_;
  std::vector<RequestPointer> requests_;  // Those that started work. Finished ones are removed in batches.
  std::size_t prune_size_ = 0;
  Request* current_request_ = nullptr;
  RequestPointer answered_request_;  // One whose handle may send the rest of its reply.
  std::weak_ptr<RemoteSendState> channel_;
  ConnectionSettings::Role role_;
  bool has_last_request_replied_ = true;
};

}  // namespace tactus::detail
