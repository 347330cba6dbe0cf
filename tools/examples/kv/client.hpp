#pragma once

#include <set>
#include <string>

#include <tactus/net/connection.hpp>

#include "kv/channels.hpp"
#include "kv/keyspace.hpp"

namespace kv {

/// The state that one connection's commands operate on. It is destroyed with the connection.
struct Client {
  Client(tactus::Connection peer, Keyspace& keys, Channels& channels) : peer{peer}, keys{keys}, channels{channels} {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    for (const std::string& channel : subscriptions) channels.remove_subscriber(channel, peer);
  }

  tactus::Connection peer;
  Keyspace& keys;
  Channels& channels;
  std::set<std::string> subscriptions;
  std::size_t subscription_memory = 0;  ///< An estimate, which counts against the server's memory limit.
};

}  // namespace kv
