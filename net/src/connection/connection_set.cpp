#include "connection/connection_set.hpp"

#include <algorithm>

#include "connection/connection_core.hpp"

namespace tactus::detail {

ConnectionSet::ConnectionSet(Reactor& reactor, const ConnectionSettings& settings, std::shared_ptr<MemoryBudget> budget,
                             std::size_t shard_index)
    : network_{Network::of(reactor)},
      settings_{settings},
      budget_{std::move(budget)},
      account_{network_.get_buffer_pool(), budget_ ? budget_->get_shard_usage(shard_index) : own_usage_},
      memory_check_interval_{budget_ ? budget_->get_check_interval() : SIZE_MAX} {
  network_.loop().check_thread();
}

void ConnectionSet::add_connection(IoDescriptor socket, const TlsContext* tls) {
  auto* core = new ConnectionCore{*this, std::move(socket), tls};
  connections_.push_back(*core);
  ++core_count_;
  core->start();
}

void ConnectionSet::limit_idle_time(Duration timeout) noexcept {
  for (Duration* limit : std::initializer_list<Duration*>{&settings_.max_idle_timeout, &settings_.handshake_timeout,
                                                          &settings_.options.linger_timeout}) {
    *limit = std::min(*limit, timeout);
  }
  for_each_connection([](ConnectionCore& core) { core.schedule_update(); });
}

void ConnectionSet::retire() noexcept {
  if (std::exchange(is_retired_, true)) return;
  network_.loop().check_thread();
  const auto keep_alive = shared_from_this();
  for_each_connection([](ConnectionCore& core) { core.orphan(); });
  on_retire();
  unregister_if_done();
}

/// This may destroy the set.
void ConnectionSet::unregister_if_done() noexcept {
  if (is_retired_ && core_count_ == 0 && position_) network_.remove_set(*std::exchange(position_, std::nullopt));
}

}  // namespace tactus::detail
