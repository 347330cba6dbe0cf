#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include <tactus/net/connection.hpp>

#include "connection/connection_core.hpp"
#include "connection/remote_call.hpp"

namespace tactus {
namespace {

using detail::ConnectionCore;
using detail::ConnectionTable;
using detail::MemoryBudget;
using detail::RemoteCall;
using detail::RemoteSendState;
using detail::WorkKind;
using detail::WorkScope;
using detail::WorkToken;

// The memory of a post, of its call and of its payload's allocations, beside the bytes.
constexpr std::size_t send_overhead = 384;

/// The limit that a further send of `size` bytes would exceed, or a clean reason.
CloseReason find_exceeded_limit(const RemoteSendState& channel, std::size_t size) noexcept {
  const std::size_t queued_size = channel.queued_size + size;
  if (queued_size > channel.max_output) return CloseReason::output_overflow;
  const bool is_heavy = queued_size + channel.post_count * send_overhead > MemoryBudget::light_connection_size;
  // A connection with nothing queued is keeping up, however large the send.
  if (is_heavy && channel.post_count > 0 && channel.budget &&
      channel.budget->get_usage() > channel.budget->get_limit()) {
    return CloseReason::memory_limit;
  }
  return CloseReason::closed;
}

/// A copy that is made in a data handler can carry its reply, and so can a copy of that.
WorkToken make_copy_token(const WorkToken& original) {
  return original ? WorkToken{*original.get_counter(), WorkKind::handle} : WorkScope::make_token(WorkKind::handle);
}

}  // namespace

RemoteConnection::RemoteConnection(std::shared_ptr<RemoteSendState> channel)
    : token_{WorkScope::make_token(WorkKind::handle)}, channel_{std::move(channel)} {}

RemoteConnection::RemoteConnection(const RemoteConnection& other)
    : token_{make_copy_token(other.token_)}, channel_{other.channel_} {}

RemoteConnection& RemoteConnection::operator=(RemoteConnection other) noexcept {
  std::swap(token_, other.token_);
  std::swap(channel_, other.channel_);
  return *this;
}

bool RemoteConnection::send(BytesArgument bytes) const {
  return channel_ && channel_->accepts_sends && send(Payload{std::string{bytes}});
}

bool RemoteConnection::send(Payload payload) const {
  if (!channel_ || !channel_->accepts_sends) return false;
  const std::size_t size = payload.bytes().size();
  if (const CloseReason reason = find_exceeded_limit(*channel_, size); reason != CloseReason::closed) {
    // Refusing every later send, and ending with a reset, keeps a hole out of the stream.
    if (channel_->accepts_sends.exchange(false)) {
      RemoteCall::post(channel_, token_, {.kind = RemoteCall::Kind::end}, [reason](Connection connection) {
        if (ConnectionCore* core = ConnectionTable::find(connection)) core->cut(reason);
      });
    }
    return false;
  }
  // A shared payload's memory is divided among its holders.
  const std::size_t memory_size = size / std::max(payload.bytes_.use_count(), 1L) + send_overhead;
  return RemoteCall::post(channel_, token_, {.kind = RemoteCall::Kind::send, .size = size, .memory_size = memory_size},
                          [payload = std::move(payload)](Connection connection) { connection.send(payload); });
}

bool RemoteConnection::close() const {
  if (!channel_) return false;
  channel_->accepts_sends = false;
  return RemoteCall::post(channel_, token_, {.kind = RemoteCall::Kind::end},
                          [](Connection connection) { connection.close(); });
}

bool RemoteConnection::enqueue(Callback<void(Connection)> task) const {
  if (!task) throw std::invalid_argument{"RemoteConnection::post's task must not be empty or null"};
  return channel_ && RemoteCall::post(channel_, token_, {.kind = RemoteCall::Kind::task}, std::move(task));
}

}  // namespace tactus
