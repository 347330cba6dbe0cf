#include "server/shard_handle.hpp"

namespace tactus::detail {

ShardHandle::ShardHandle(Reactor& home, Remote remote, const ConnectionSettings& settings,
                         const std::shared_ptr<const ServerHandlers>& handlers,
                         const std::shared_ptr<MemoryBudget>& budget, std::size_t index)
    : environment_{get_loop(home)->get_environment()}, remote_{std::move(remote)}, is_local_{remote_ == home.remote()} {
  const auto create_shard = [&](Reactor& reactor) {
    shard_ = ConnectionSet::create<ServerShard>(reactor, settings, handlers, budget, index);
  };
  is_local_ ? create_shard(home) : run_and_wait(create_shard);
}

ShardHandle::~ShardHandle() {
  if (!shard_) return;
  is_local_ ? shard_->retire() : run_and_wait([this](Reactor& /*reactor*/) { shard_->retire(); });
}

/// Destroying the reactor retires its shards, so `task` need not run then.
void ShardHandle::run_and_wait(Callback<void(Reactor&)> task) const {
  if (remote_.is_alive()) detail::run_and_wait(environment_, remote_, std::move(task));
}

}  // namespace tactus::detail
