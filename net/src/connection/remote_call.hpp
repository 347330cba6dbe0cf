#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <tactus/net/connection.hpp>

#include "connection/remote_send_state.hpp"

namespace tactus::detail {

/// One call of a `RemoteConnection` on its way to the reactor. It counts against its connection and its server, and as
/// work of the request that its handle belongs to, until it has run or its post is destroyed.
class RemoteCall {
 public:
  enum class Kind : std::uint8_t { send, end, task };

  struct Description {
    Kind kind;
    std::size_t size = 0;
    std::size_t memory_size = 0;
  };

  using Action = Callback<void(Connection)>;

  /// Returns whether the call was accepted. Any thread.
  static bool post(const std::shared_ptr<RemoteSendState>& channel, const WorkToken& handle_token,
                   const Description& description, Action action);

  /// Runs the calls that are still queued, up to the first task of the user's, and refuses later sends.
  static void flush(RemoteSendState& channel) noexcept;

  RemoteCall(std::shared_ptr<RemoteSendState> channel, WorkToken token, const Description& description,
             Action action) noexcept;
  RemoteCall(const RemoteCall&) = delete;
  RemoteCall& operator=(const RemoteCall&) = delete;
  ~RemoteCall() { finish(); }

 private:
  void run();
  void finish() noexcept;

  std::shared_ptr<RemoteSendState> channel_;  // Null once finished.
  WorkToken token_;
  Description description_;
  Action action_;
};

}  // namespace tactus::detail
