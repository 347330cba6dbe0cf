#pragma once

#include "kv/client.hpp"
#include "kv/commands/arguments.hpp"

namespace kv {

/// Executes one request, and sends the reply or the error that redis-server 7.0 would.
void execute_command(Client& client, Words words);

}  // namespace kv
