#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include <tactus/net/connection.hpp>

#include "kv/reply.hpp"
#include "kv/secret_hash.hpp"

namespace kv {

/// A subscriber with more queued output than this is disconnected, so that publishers never wait for it.
inline constexpr std::size_t max_backlog = 32 * tactus::mebibyte;

/// The subscribers of each channel.
class Channels {
 public:
  void add_subscriber(const std::string& channel, tactus::Connection peer) { subscribers_[channel].insert(peer); }

  void remove_subscriber(const std::string& channel, tactus::Connection peer) {
    const auto entry = subscribers_.find(channel);
    if (entry == subscribers_.end()) return;
    entry->second.erase(peer);
    if (entry->second.empty()) subscribers_.erase(entry);
  }

  /// Returns the number of subscribers for which the message was queued. They share one copy of it.
  [[nodiscard]] std::size_t publish(std::string_view channel, std::string_view message) const {
    const auto entry = subscribers_.find(std::string{channel});
    if (entry == subscribers_.end()) return 0;
    const tactus::Payload payload{reply::format_message(channel, message)};
    std::size_t receiver_count = 0;
    for (const tactus::Connection subscriber : entry->second) {
      // Neither call runs a callback, so the set cannot change under this loop.
      if (subscriber.queued() > max_backlog) subscriber.abort();
      if (subscriber.send(payload)) ++receiver_count;
    }
    return receiver_count;
  }

 private:
  std::unordered_map<std::string, std::unordered_set<tactus::Connection>, SecretHash> subscribers_;
};

}  // namespace kv
