#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include <tactus/net/udp_socket.hpp>
#include <tactus/timers/timer_group.hpp>

namespace tactus {

struct SessionOptions {
  /// A session expires this long after its last `touch`.
  DurationOption idle_timeout = 30s;
  /// Source addresses can be spoofed, so there is always a limit.
  std::size_t max_sessions = 65536;
};

namespace detail {

void validate_session_options(const SessionOptions& options);

/// Whether the reactor's UDP sockets have delivered every datagram that arrived before `time`, which must have passed.
[[nodiscard]] bool has_delivered_datagrams(Reactor& reactor, TimePoint time);

}  // namespace detail

/// A `State` for each peer of a UDP socket, destroyed when the peer is idle. Lookups are O(log n) for any set of
/// addresses. Any callback may move or destroy it. Reactor thread only.
///
/// A session expires only after the reactor's UDP sockets have delivered the datagrams that arrived before its
/// deadline, so a stall does not expire an active peer. An iteration in which sessions are due polls those sockets
/// once. After a move, the old object may only be assigned or destroyed: other calls throw `std::logic_error` or
/// terminate.
template <class State>
class UdpSessions {
 public:
  using Handler = Callback<void(const UdpPeer&, State&)>;

  /// The optional `on_expired` is called for each session that times out, after its removal. Throws as `TimerGroup`
  /// does, and `std::invalid_argument` unless `idle_timeout` is positive.
  explicit UdpSessions(Reactor& reactor, const SessionOptions& options = {}, Handler on_expired = {})
      : table_{std::make_shared<Table>(reactor, options, std::move(on_expired))} {
    detail::validate_session_options(options);
  }
  UdpSessions(UdpSessions&&) noexcept = default;
  UdpSessions& operator=(UdpSessions&& other) noexcept {
    UdpSessions old{std::move(other)};
    table_.swap(old.table_);
    return *this;
  }
  ~UdpSessions() {
    if (table_) table_->clear();
  }

  /// Finds the peer's session, or constructs one from `args`, and restarts its timeout. Returns null if a new session
  /// would exceed `max_sessions`.
  template <class... Args>
  State* touch(const UdpPeer& peer, Args&&... args) {
    Table& table = get_table();
    auto entry = table.sessions.find(peer.address());
    if (entry != table.sessions.end()) {
      entry->second.peer = peer;
      entry->second.missed_deadline.reset();
      entry->second.timer.restart(table.options.idle_timeout);
      return &entry->second.state;
    }
    if (table.sessions.size() >= table.options.max_sessions) return nullptr;
    entry = table.sessions.try_emplace(peer.address(), peer, std::forward<Args>(args)...).first;
    try {
      entry->second.timer = table.timers.after(table.options.idle_timeout, [&table, entry] { table.expire(entry); });
    } catch (...) {
      table.sessions.erase(entry);
      throw;
    }
    return &entry->second.state;
  }

  /// Returns null if the peer has no session.
  [[nodiscard]] State* find(const UdpPeer& peer) {
    Map& sessions = get_table().sessions;
    const auto entry = sessions.find(peer.address());
    return entry != sessions.end() ? &entry->second.state : nullptr;
  }

  /// Removes a session without calling `on_expired`. Returns whether it existed.
  bool erase(const UdpPeer& peer) {
    ++get_table().erase_count;
    return !table_->sessions.extract(peer.address()).empty();
  }

  /// Calls `visit(const UdpPeer&, State&)` for each session. It may erase any of them.
  template <class Visit>
  void for_each(Visit visit) {
    const std::shared_ptr<Table> table = get_table().shared_from_this();  // `visit` may destroy this object.
    for (auto entry = table->sessions.begin(); entry != table->sessions.end();) {
      const UdpPeer peer = entry->second.peer;
      const std::size_t erase_count = table->erase_count;
      visit(peer, entry->second.state);
      entry = table->erase_count == erase_count ? std::next(entry) : table->sessions.upper_bound(peer.address());
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return get_table().sessions.size(); }

 private:
  struct Session {
    template <class... Args>
    explicit Session(const UdpPeer& source, Args&&... args) : peer{source}, state{std::forward<Args>(args)...} {}

    UdpPeer peer;
    State state;
    Timer timer;
    std::optional<TimePoint> missed_deadline;  // Set while the expiry waits for the sockets.
  };

  struct AddressLess {
    static Bytes to_bytes(const Address& address) {
      return {reinterpret_cast<const char*>(address.data()), address.size()};
    }
    bool operator()(const Address& a, const Address& b) const { return to_bytes(a) < to_bytes(b); }
  };
  using Map = std::map<Address, Session, AddressLess>;

  struct Table : std::enable_shared_from_this<Table> {
    Table(Reactor& reactor, const SessionOptions& session_options, Handler handler)
        : options{session_options}, on_expired{std::move(handler)}, timers{reactor} {}

    void expire(Map::iterator entry) {
      Session& session = entry->second;
      if (!session.missed_deadline) session.missed_deadline = session.timer.deadline();
      session.timer.restart(0ns);  // Retries in the next iteration if the check fails or throws.
      if (!detail::has_delivered_datagrams(timers.reactor(), *session.missed_deadline)) return;

      const auto keep_alive = this->shared_from_this();  // The handler may destroy the `UdpSessions`.
      const auto node = sessions.extract(entry);
      if (on_expired) on_expired(node.mapped().peer, node.mapped().state);
    }

    void clear() noexcept {
      ++erase_count;
      Map{}.swap(sessions);
    }

    SessionOptions options;
    Handler on_expired;
    TimerGroup timers;
    Map sessions;
    std::size_t erase_count = 0;  // Tells `for_each` that its iterator may be invalid.
  };

  [[nodiscard]] Table& get_table() const {
    if (!table_) throw std::logic_error{"a UdpSessions was used after it was moved from"};
    return *table_;
  }

  std::shared_ptr<Table> table_;
};

}  // namespace tactus
