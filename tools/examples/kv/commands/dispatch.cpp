#include "kv/commands/dispatch.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <string>

#include "kv/commands/handlers.hpp"
#include "kv/reply.hpp"

namespace kv {
namespace {

struct Command {
  std::string_view name;
  void (*execute)(Client&, Words);
  std::size_t min_words;
  std::size_t max_words = SIZE_MAX;
  bool allowed_while_subscribed = false;
};

constexpr auto commands = std::to_array<Command>({
    {"set", execute_set, 3},
    {"get", execute_get, 2, 2},
    {"del", execute_del, 2},
    {"expire", execute_expire, 3},
    {"pexpire", execute_pexpire, 3},
    {"ttl", execute_ttl, 2, 2},
    {"pttl", execute_pttl, 2, 2},
    {"persist", execute_persist, 2, 2},
    {"dbsize", execute_dbsize, 1, 1},
    {"publish", execute_publish, 3, 3},
    {.name = "subscribe", .execute = execute_subscribe, .min_words = 2, .allowed_while_subscribed = true},
    {.name = "unsubscribe", .execute = execute_unsubscribe, .min_words = 1, .allowed_while_subscribed = true},
    {.name = "ping", .execute = execute_ping, .min_words = 1, .max_words = 2, .allowed_while_subscribed = true},
    {.name = "quit", .execute = execute_quit, .min_words = 1, .allowed_while_subscribed = true},
    {"echo", execute_echo, 2, 2},
    {"config", execute_config, 2},
    {"post", reject_http, 1},
    {"host:", reject_http, 1},
});

CommandError make_unknown_command_error(Words words) {
  constexpr std::size_t max_quoted_size = 128;
  std::string arguments;
  for (std::size_t i = 1; i < words.size() && arguments.size() < max_quoted_size; ++i) {
    arguments += std::format("'{}' ", truncate_at_nul(words[i].substr(0, max_quoted_size - arguments.size())));
  }
  const std::string_view name = truncate_at_nul(words[0].substr(0, max_quoted_size));
  return CommandError{std::format("unknown command '{}', with args beginning with: {}", name, arguments)};
}

void dispatch_command(Client& client, Words words) {
  const auto* found =
      std::ranges::find_if(commands, [&](const Command& candidate) { return Keyword{words[0]} == candidate.name; });
  if (found == commands.end()) throw make_unknown_command_error(words);
  const Command& command = *found;
  if (words.size() < command.min_words || words.size() > command.max_words) {
    throw CommandError{std::format("wrong number of arguments for '{}' command", command.name)};
  }
  if (!client.subscriptions.empty() && !command.allowed_while_subscribed) {
    throw CommandError{std::format(
        "Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context",
        command.name)};
  }
  command.execute(client, words);
}

}  // namespace

void execute_command(Client& client, Words words) {
  try {
    if (!words.empty()) dispatch_command(client, words);
  } catch (const CommandError& error) {
    reply::send_error(client.peer, error.what());
  }
}

}  // namespace kv
