#pragma once

#include <deque>
#include <list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include <tactus/timers/timer_group.hpp>

#include "buffer/buffer_pool.hpp"
#include "connection/connection_table.hpp"
#include "loop_context.hpp"

namespace tactus::detail {

class ConnectionSet;

/// What the servers, clients and connections of one reactor share. Its destruction delivers their remaining output.
class Network final : public Service, private Job {
 public:
  using SetList = std::list<std::shared_ptr<ConnectionSet>>;
  using CloseEvents = std::unordered_map<Connection, CloseEvent>;

  explicit Network(Reactor& reactor);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network() override;

  static Network& of(Reactor& reactor) { return get_loop(reactor)->get_service<Network>(); }

  [[nodiscard]] LoopContext& loop() const noexcept { return loop_; }

  /// For the library's own deadlines. Users get another group, which they can pause or cancel without harm.
  TimerGroup& deadlines() noexcept { return deadlines_; }
  TimerGroup& get_user_timers() noexcept { return user_timers_; }

  BufferPool& get_buffer_pool() noexcept { return buffer_pool_; }
  ConnectionTable& get_table() noexcept { return table_; }

  /// Those of the destroyed connections that still have a `CloseRecord`, which can outlive the reactor.
  const std::shared_ptr<CloseEvents>& get_close_events() noexcept { return close_events_; }

  /// For one connection at a time to decrypt into.
  std::span<char> get_plaintext_buffer();

  /// A set stays here until it is retired and its connections have closed.
  SetList::iterator add_set(std::shared_ptr<ConnectionSet> set) { return sets_.insert(sets_.end(), std::move(set)); }
  void remove_set(SetList::iterator position) noexcept { sets_.erase(position); }

  /// Queues a call of `ConnectionCore::continue_handshake`. A step takes about a millisecond, so each iteration runs
  /// only as many as fit its time budget.
  void enqueue_handshake(Connection connection);

 private:
  void run(Phase phase) override;

  LoopContext& loop_;
  BufferPool buffer_pool_;
  ConnectionTable table_;
  std::shared_ptr<CloseEvents> close_events_ = std::make_shared<CloseEvents>();
  std::vector<char> plaintext_buffer_;
  TimerGroup deadlines_;
  TimerGroup user_timers_;
  std::deque<Connection> handshakes_;
  SetList sets_;
};

}  // namespace tactus::detail
