// One function for each command. The dispatcher has already checked the number of words.

#pragma once

#include "kv/client.hpp"
#include "kv/commands/arguments.hpp"

namespace kv {

// key_commands.cpp
void execute_set(Client& client, Words words);
void execute_get(Client& client, Words words);
void execute_del(Client& client, Words words);
void execute_expire(Client& client, Words words);
void execute_pexpire(Client& client, Words words);
void execute_ttl(Client& client, Words words);
void execute_pttl(Client& client, Words words);
void execute_persist(Client& client, Words words);
void execute_dbsize(Client& client, Words words);

// pubsub_commands.cpp
void execute_subscribe(Client& client, Words words);
void execute_unsubscribe(Client& client, Words words);
void execute_publish(Client& client, Words words);

// connection_commands.cpp
void execute_echo(Client& client, Words words);
void execute_ping(Client& client, Words words);
void execute_quit(Client& client, Words words);
void execute_config(Client& client, Words words);

/// Closes the connection. A web page can make a browser POST to this port, and the body would be parsed as commands.
void reject_http(Client& client, Words words);

}  // namespace kv
