#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <tactus/timers/timer_group.hpp>

#include "kv/key_table.hpp"

namespace kv {

using Milliseconds = std::chrono::milliseconds;

/// The keys, each with a `Timer` that deletes it on expiry. As in Redis by default, their total size is not limited.
class Keyspace {
  using Instant = std::chrono::time_point<std::chrono::steady_clock, Milliseconds>;

  struct Record {
    std::string value;
    Instant expiry_time;  ///< Valid while `expiry` is pending, whose own deadline saturates after 292 years.
    tactus::Timer expiry;
  };

 public:
  /// A key and its record. Its address is stable until it is erased.
  using Entry = KeyTable<Record>::Entry;

  static constexpr std::size_t max_prefetch_count = KeyTable<Record>::max_prefetch_count;

  explicit Keyspace(tactus::Reactor& reactor) : timers_{reactor} {}

  /// Sets the time for the calls that follow. One clock reading serves a whole batch of requests.
  void update_time() noexcept { now_ = std::chrono::floor<Milliseconds>(std::chrono::steady_clock::now()); }

  /// Returns null if `key` is absent or has expired, even if its timer has not fired yet.
  [[nodiscard]] Entry* find(std::string_view key) {
    Entry* entry = entries_.find(key);
    if (entry == nullptr || !entry->expiry.pending() || entry->expiry_time >= now_) return entry;
    erase(*entry);
    return nullptr;
  }

  void prefetch(std::span<const std::string_view> keys) const noexcept { entries_.prefetch(keys); }
  Entry& insert_key(std::string_view key) { return entries_.insert_key(key); }
  void erase(const Entry& entry) noexcept { entries_.erase(entry); }

  /// As in Redis, this counts an expired key until it is collected: here, until its timer fires.
  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

  /// Reuses the old value's memory, unless most of it would be wasted.
  static void assign_value(Entry& entry, std::string_view value) {
    entry.value = value;
    if (entry.value.capacity() > 4 * entry.value.size() + 256) entry.value.shrink_to_fit();
  }

  /// Returns nothing if the key has no expiry.
  [[nodiscard]] std::optional<Milliseconds> get_time_to_live(const Entry& entry) const noexcept {
    if (!entry.expiry.pending()) return std::nullopt;
    return entry.expiry_time - now_;
  }

  void set_expiry(Entry& entry, Milliseconds time_to_live) {
    entry.expiry_time = now_ + time_to_live;
    const Instant deadline = entry.expiry_time + Milliseconds{1};
    if (entry.expiry.pending()) return entry.expiry.restart_at(deadline);
    entry.expiry = timers_.at(deadline, [this, &entry] { erase(entry); });
  }

  /// Returns whether the key had an expiry.
  static bool clear_expiry(Entry& entry) noexcept { return entry.expiry.cancel(); }

 private:
  tactus::TimerGroup timers_;
  KeyTable<Record> entries_;
  Instant now_;
};

}  // namespace kv
