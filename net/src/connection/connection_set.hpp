#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <tactus/net/connection.hpp>
#include <tactus/reactor/detail/intrusive_list.hpp>

#include "buffer/memory_account.hpp"
#include "buffer/memory_budget.hpp"
#include "connection/connection_settings.hpp"
#include "connection/network.hpp"
#include "tls/tls_session.hpp"

namespace tactus::detail {

/// The connections that one server or client has on one reactor. The owner and the `Network` share it, so that
/// connections can finish closing after their owner is destroyed. The owner must `retire` it before releasing it.
class ConnectionSet : public std::enable_shared_from_this<ConnectionSet> {
 public:
  /// Constructs a `Set`, and registers it with its reactor.
  template <class Set, class... Args>
  static std::shared_ptr<Set> create(Args&&... args) {
    auto set = std::make_shared<Set>(std::forward<Args>(args)...);
    set->position_ = set->network_.add_set(set);
    return set;
  }

  ConnectionSet(const ConnectionSet&) = delete;
  ConnectionSet& operator=(const ConnectionSet&) = delete;
  virtual ~ConnectionSet() = default;

  /// Makes a connection of a connected socket, with TLS if there is a context. Unless this throws, `on_destroyed` will
  /// be called for it. `on_open` may be called before this returns.
  void add_connection(IoDescriptor socket, const TlsContext* tls);

  /// `visit(ConnectionCore&)` may destroy any connection.
  template <class Visit>
  void for_each_connection(Visit visit) {
    connections_.for_each(visit);
  }

  /// Lowers every timeout under which a quiet connection could wait for longer than `timeout`.
  void limit_idle_time(Duration timeout) noexcept;

  /// Stops all callbacks, this set's too, and closes the connections after their queued output.
  void retire() noexcept;

  [[nodiscard]] bool is_retired() const noexcept { return is_retired_; }
  [[nodiscard]] const ConnectionSettings& get_settings() const noexcept { return settings_; }

  /// Only until it is retired, or while it has a connection.
  [[nodiscard]] Network& get_network() const noexcept { return network_; }

  /// Any thread.
  [[nodiscard]] std::uint64_t get_bytes_received() const noexcept { return bytes_received_.get(); }
  [[nodiscard]] std::uint64_t get_bytes_sent() const noexcept { return bytes_sent_.get(); }

 protected:
  /// With a `budget`, the set's memory counts as its shard `shard_index`.
  ConnectionSet(Reactor& reactor, const ConnectionSettings& settings, std::shared_ptr<MemoryBudget> budget = nullptr,
                std::size_t shard_index = 0);

  /// Makes the input of the connections count as the work of `token`: what is sent in response answers its request.
  void set_work_token(WorkToken token) noexcept { work_token_ = std::move(token); }

 private:
  friend class ConnectionCore;

  /// The connection is ready for use, after any handshake. It runs as that connection's callback.
  virtual void on_open(ConnectionCore& core) = 0;

  /// A connection has been destroyed. If it failed before `on_open`, `handshake_peer` is its peer's address.
  virtual void on_destroyed(const CloseEvent& event, const Address* handshake_peer) = 0;

  /// Releases the owner's callbacks, one of which may be running.
  virtual void on_retire() noexcept = 0;

  /// The set has allocated `MemoryBudget::get_check_interval` bytes since the last call.
  virtual void on_memory_growth() noexcept {}

  /// A connection that is not light is about to be read.
  virtual void on_heavy_connection(ConnectionCore& /*core*/) {}

  void check_memory() noexcept {
    if (account_.get_growth() <= memory_check_interval_) return;
    account_.reset_growth();
    on_memory_growth();
  }

  void unregister_if_done() noexcept;

  Network& network_;
  ConnectionSettings settings_;
  std::shared_ptr<MemoryBudget> budget_;
  SingleWriterCounter own_usage_;  // Without a budget.
  MemoryAccount account_;
  std::size_t memory_check_interval_;
  SingleWriterCounter bytes_received_;
  SingleWriterCounter bytes_sent_;
  IntrusiveList<ConnectionCore> connections_;
  std::size_t core_count_ = 0;  // The list can be empty while it is being visited.
  std::optional<Network::SetList::iterator> position_;
  WorkToken work_token_;
  bool is_retired_ = false;
};

}  // namespace tactus::detail
