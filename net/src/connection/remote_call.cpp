#include "connection/remote_call.hpp"

#include <utility>

#include "connection/connection_core.hpp"

namespace tactus::detail {

RemoteCall::RemoteCall(std::shared_ptr<RemoteSendState> channel, WorkToken token, const Description& description,
                       Action action) noexcept
    : channel_{std::move(channel)}, token_{std::move(token)}, description_{description}, action_{std::move(action)} {
  ++channel_->post_count;
  channel_->queued_size += description_.size;
  if (channel_->budget) channel_->budget->get_remote_usage() += description_.memory_size;
}

bool RemoteCall::post(const std::shared_ptr<RemoteSendState>& channel, const WorkToken& handle_token,
                      const Description& description, Action action) {
  // A send is no work of a data handler that is broadcasting. A task is, since it may post a result back.
  WorkToken token;
  if (handle_token) {
    token = WorkToken{*handle_token.get_counter(), WorkKind::finite};
  } else if (description.kind == Kind::task) {
    token = WorkScope::make_token(WorkKind::finite);
  }
  auto call = std::make_shared<RemoteCall>(channel, std::move(token), description, std::move(action));
  if (!channel->calls.try_push(call) && description.kind == Kind::send) return false;

  const WorkScope untracked{WorkToken{}};
  return channel->remote.post([call = std::move(call)] {
    if (!call->channel_) return;
    MpscQueue<std::weak_ptr<RemoteCall>>& calls = call->channel_->calls;
    calls.collect();
    while (calls.peek() != nullptr && calls.peek()->expired()) calls.pop();
    call->run();
  });
}

void RemoteCall::flush(RemoteSendState& channel) noexcept {
  channel.calls.close();
  while (channel.calls.peek() != nullptr) {
    const std::shared_ptr<RemoteCall> call = channel.calls.pop().lock();
    if (!call || !call->channel_) continue;
    if (call->description_.kind == Kind::task) return;
    call->run();
  }
}

void RemoteCall::run() {
  // The update follows this call, and may find that no more are outstanding.
  if (ConnectionCore* core = ConnectionTable::find(channel_->connection)) core->schedule_update();
  WorkScope::run_in(token_, [this] { action_(channel_->connection); });
  finish();
}

void RemoteCall::finish() noexcept {
  if (!channel_) return;
  action_ = {};
  if (channel_->budget) channel_->budget->get_remote_usage() -= description_.memory_size;
  channel_->queued_size -= description_.size;
  --channel_->post_count;
  channel_.reset();
  token_ = {};
}

}  // namespace tactus::detail
