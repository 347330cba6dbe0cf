#pragma once

#include <poll.h>

#include <cstddef>
#include <vector>

#include <tactus/reactor/detail/intrusive_list.hpp>

#include "io_handle.hpp"
#include "loop_context.hpp"

namespace tactus::detail {

class ReceiveBarrier;

/// One UDP socket's entry in its reactor's `ReceiveBarrier`. Unlinking it removes the socket.
class ReceiveBacklog : public Link<ReceiveBacklog> {
 public:
  explicit ReceiveBacklog(const IoHandle& handle) noexcept : handle_{handle} {}

  /// The socket calls this after each receive call.
  void record_batch(std::size_t datagram_count, bool is_socket_empty) noexcept;

  /// The socket calls this once its handler has had that batch, which can be in a later iteration.
  void finish_batch() noexcept;

 private:
  friend class ReceiveBarrier;

  const IoHandle& handle_;
  ReceiveBarrier* barrier_ = nullptr;
  std::size_t max_remaining_ = 0;  // An upper bound on the unread datagrams that precede the barrier.
  bool has_unfinished_batch_ = false;
};

/// Tells when all UDP sockets of a reactor have read past a point in time. A socket has done so when it has been empty
/// since, or has read as many datagrams as its receive buffer can hold, so a flood delays the answer only boundedly.
class ReceiveBarrier final : public Service {
 public:
  explicit ReceiveBarrier(Reactor& reactor) noexcept : loop_{*get_loop(reactor)} {}

  void add_socket(ReceiveBacklog& backlog) noexcept;

  /// Whether every datagram that arrived before `time` has been read. `time` must have passed.
  [[nodiscard]] bool has_delivered(TimePoint time);

 private:
  void poll_sockets();

  LoopContext& loop_;
  TimePoint delivered_until_;
  TimePoint barrier_time_;  // When the sockets were last polled.
  IntrusiveList<ReceiveBacklog> past_barrier_;
  IntrusiveList<ReceiveBacklog> behind_barrier_;
  std::vector<pollfd> poll_set_;
};

}  // namespace tactus::detail
