#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "server/server_shard.hpp"

namespace tactus::detail {

/// Owns a `ServerShard` from the server's thread, and runs code on the shard's thread. That thread's reactor may stop
/// at any moment.
class ShardHandle {
 public:
  /// Creates the shard on the reactor of `remote`, and waits for that unless it is `home`. If that reactor has stopped,
  /// the handle is not alive.
  ShardHandle(Reactor& home, Remote remote, const ConnectionSettings& settings,
              const std::shared_ptr<const ServerHandlers>& handlers, const std::shared_ptr<MemoryBudget>& budget,
              std::size_t index);
  ShardHandle(ShardHandle&&) noexcept = default;

  /// Waits until the shard is retired, because its callbacks may use whatever is destroyed next.
  ~ShardHandle();

  [[nodiscard]] bool is_alive() const noexcept { return shard_ && remote_.is_alive(); }
  [[nodiscard]] bool is_local() const noexcept { return is_local_; }

  /// It must have been alive once.
  [[nodiscard]] const std::shared_ptr<ServerShard>& get_shard() const noexcept { return shard_; }
  [[nodiscard]] ServerShard::Sibling get_sibling() const noexcept { return {remote_, shard_}; }

  /// Runs `task(ServerShard&)` on the shard's thread, at once if that is this one. If the reactor has stopped, or stops
  /// first, `task` is destroyed without running.
  template <class F>
  void run_task(F task) const {
    if (!is_local_) {
      remote_.post([shard = shard_, task = std::move(task)]() mutable { task(*shard); });
    } else if (is_alive()) {
      const auto keep_alive = shard_;
      task(*keep_alive);
    }
  }

 private:
  void run_and_wait(Callback<void(Reactor&)> task) const;

  Environment* environment_;
  Remote remote_;
  bool is_local_;
  std::shared_ptr<ServerShard> shard_;
};

}  // namespace tactus::detail
