
#include "kv/commands/handlers.hpp"
#include "kv/reply.hpp"

namespace kv {

void execute_echo(Client& client, Words words) { reply::send_bulk_string(client.peer, words[1]); }

void execute_ping(Client& client, Words words) {
  if (!client.subscriptions.empty()) {
    client.peer.send("*2\r\n$4\r\npong\r\n");
    return reply::send_bulk_string(client.peer, words.size() > 1 ? words[1] : "");
  }
  if (words.size() > 1) return execute_echo(client, words);
  client.peer.send("+PONG\r\n");
}

void execute_quit(Client& client, Words /*words*/) {
  client.peer.send(reply::ok);
  client.peer.close();
}

void reject_http(Client& client, Words /*words*/) { client.peer.close(); }

/// redis-benchmark queries the persistence settings, and prints a warning if that fails.
void execute_config(Client& client, Words words) {
  if (words.size() != 3 || Keyword{words[1]} != "get") throw CommandError{"only CONFIG GET with one name is supported"};
  const Keyword name{words[2]};
  if (name != "save" && name != "appendonly") return reply::send_array_header(client.peer, 0);
  reply::send_array_header(client.peer, 2);
  reply::send_bulk_string(client.peer, words[2]);
  reply::send_bulk_string(client.peer, name == "save" ? "" : "no");
}

}  // namespace kv
