#include <cstdint>
#include <string>

#include "kv/commands/handlers.hpp"
#include "kv/reply.hpp"

namespace kv {
namespace {

void send_confirmation(const Client& client, std::string_view action, std::string_view channel) {
  reply::send_array_header(client.peer, 3);
  reply::send_bulk_string(client.peer, action);
  reply::send_bulk_string(client.peer, channel);
  reply::send_integer(client.peer, std::ssize(client.subscriptions));
}

/// The name is stored by the client and by `Channels`, in three container nodes.
std::size_t estimate_subscription_memory(std::string_view channel) { return 2 * channel.size() + 256; }

void set_subscription_memory(Client& client, std::size_t size) {
  client.subscription_memory = size;
  client.peer.set_external_memory(size);
}

void unsubscribe_from(Client& client, const std::string& channel) {
  if (client.subscriptions.erase(channel) > 0) {
    client.channels.remove_subscriber(channel, client.peer);
    set_subscription_memory(client, client.subscription_memory - estimate_subscription_memory(channel));
  }
  send_confirmation(client, "unsubscribe", channel);
}

}  // namespace

void execute_subscribe(Client& client, Words words) {
  for (const std::string_view channel : words.subspan(1)) {
    if (!client.peer.is_open()) return;  // The memory limit may have closed it.
    const auto [name, added] = client.subscriptions.emplace(channel);
    if (added) {
      client.channels.add_subscriber(*name, client.peer);
      set_subscription_memory(client, client.subscription_memory + estimate_subscription_memory(channel));
    }
    send_confirmation(client, "subscribe", channel);
  }
}

void execute_unsubscribe(Client& client, Words words) {
  if (words.size() > 1) {
    for (const std::string_view channel : words.subspan(1)) unsubscribe_from(client, std::string{channel});
  } else if (client.subscriptions.empty()) {
    client.peer.send("*3\r\n$11\r\nunsubscribe\r\n$-1\r\n:0\r\n");
  } else {
    while (!client.subscriptions.empty()) unsubscribe_from(client, std::string{*client.subscriptions.begin()});
  }
}

void execute_publish(Client& client, Words words) {
  reply::send_integer(client.peer, static_cast<std::int64_t>(client.channels.publish(words[1], words[2])));
}

}  // namespace kv
