#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <optional>
#include <string>

#include "kv/commands/handlers.hpp"
#include "kv/integer.hpp"
#include "kv/reply.hpp"

namespace kv {
namespace {

using Entry = Keyspace::Entry;

CommandError make_expiry_error(std::string_view command) {
  std::string name{command};
  std::ranges::transform(name, name.begin(), to_lower);
  return CommandError{std::format("invalid expire time in '{}' command", name)};
}

Milliseconds get_unix_time() {
  return std::chrono::floor<Milliseconds>(std::chrono::system_clock::now().time_since_epoch());
}

Milliseconds parse_time(std::string_view command, std::string_view word, Milliseconds unit) {
  const auto count = parse_integer(word);
  if (!count) throw CommandError{"value is not an integer or out of range"};
  Milliseconds::rep time = 0;
  if (__builtin_mul_overflow(*count, unit.count(), &time)) throw make_expiry_error(command);
  return Milliseconds{time};
}

/// Redis stores an expiry as a 64-bit Unix time. The clock is read only for a value that could overflow it.
Milliseconds validate_time_to_live(std::string_view command, Milliseconds time_to_live) {
  constexpr Milliseconds limit = Milliseconds::max();
  if (time_to_live > limit / 2 && time_to_live > limit - get_unix_time()) throw make_expiry_error(command);
  return time_to_live;
}

struct SetOptions {
  bool nx = false;
  bool xx = false;
  bool get = false;
  bool keep_ttl = false;
  std::optional<Milliseconds> time_to_live;
};

SetOptions parse_set_options(Words words) {
  struct ExpiryOption {
    std::string_view name;
    Milliseconds unit;
    bool absolute;
  };
  static constexpr std::array<ExpiryOption, 4> expiry_options{
      {{"px", 1ms, false}, {"ex", 1s, false}, {"pxat", 1ms, true}, {"exat", 1s, true}}};

  SetOptions options;
  const ExpiryOption* expiry = nullptr;
  std::string_view amount;
  for (std::size_t i = 3; i < words.size(); ++i) {
    const Keyword option{truncate_at_nul(words[i])};
    const auto* matched = std::ranges::find_if(expiry_options, [&](const ExpiryOption& e) { return option == e.name; });
    if (matched != expiry_options.end() && (expiry == nullptr || expiry == matched) && i + 1 < words.size()) {
      expiry = matched;
      amount = words[++i];
    } else if (option == "nx") {
      options.nx = true;
    } else if (option == "xx") {
      options.xx = true;
    } else if (option == "get") {
      options.get = true;
    } else if (option == "keepttl") {
      options.keep_ttl = true;
    } else {
      throw CommandError{"syntax error"};
    }
  }
  if ((options.nx && options.xx) || (options.keep_ttl && expiry != nullptr)) throw CommandError{"syntax error"};
  if (expiry == nullptr) return options;

  const Milliseconds time = parse_time(words[0], amount, expiry->unit);
  if (time <= 0ms) throw make_expiry_error(words[0]);
  options.time_to_live = expiry->absolute ? time - get_unix_time() : validate_time_to_live(words[0], time);
  return options;
}

void send_value(const Client& client, const Entry* entry) {
  if (entry != nullptr) return reply::send_bulk_string(client.peer, entry->value);
  client.peer.send(reply::nil);
}

struct ExpireConditions {
  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;

  [[nodiscard]] bool are_met(std::optional<Milliseconds> current_ttl, Milliseconds new_ttl) const {
    return current_ttl ? !nx && !(gt && new_ttl <= *current_ttl) && !(lt && new_ttl >= *current_ttl) : !xx && !gt;
  }
};

ExpireConditions parse_expire_conditions(Words words) {
  ExpireConditions conditions;
  for (const std::string_view word : words) {
    const Keyword option{truncate_at_nul(word)};
    if (option == "nx") {
      conditions.nx = true;
    } else if (option == "xx") {
      conditions.xx = true;
    } else if (option == "gt") {
      conditions.gt = true;
    } else if (option == "lt") {
      conditions.lt = true;
    } else {
      throw CommandError{std::format("Unsupported option {}", truncate_at_nul(word))};
    }
  }
  if (conditions.nx && (conditions.xx || conditions.gt || conditions.lt)) {
    throw CommandError{"NX and XX, GT or LT options at the same time are not compatible"};
  }
  if (conditions.gt && conditions.lt) throw CommandError{"GT and LT options at the same time are not compatible"};
  return conditions;
}

template <class Unit>
void apply_expiry(Client& client, Words words) {
  const ExpireConditions conditions = parse_expire_conditions(words.subspan(3));
  const Milliseconds new_ttl = validate_time_to_live(words[0], parse_time(words[0], words[2], Unit{1}));
  Entry* entry = client.keys.find(words[1]);
  const bool allowed = entry != nullptr && conditions.are_met(client.keys.get_time_to_live(*entry), new_ttl);
  if (allowed) new_ttl > 0ms ? client.keys.set_expiry(*entry, new_ttl) : client.keys.erase(*entry);
  reply::send_integer(client.peer, allowed ? 1 : 0);
}

template <class Unit>
void send_time_to_live(Client& client, Words words) {
  const Entry* entry = client.keys.find(words[1]);
  if (entry == nullptr) return reply::send_integer(client.peer, -2);
  const auto remaining = client.keys.get_time_to_live(*entry);
  constexpr Milliseconds unit = Unit{1};
  reply::send_integer(client.peer, remaining ? (*remaining + unit / 2) / unit : -1);
}

}  // namespace

void execute_set(Client& client, Words words) {
  const SetOptions options = parse_set_options(words);
  Entry* entry = client.keys.find(words[1]);
  const bool allowed = entry != nullptr ? !options.nx : !options.xx;
  if (options.get) send_value(client, entry);
  if (allowed) {
    if (entry == nullptr) entry = &client.keys.insert_key(words[1]);
    Keyspace::assign_value(*entry, words[2]);
    if (options.time_to_live) {
      client.keys.set_expiry(*entry, *options.time_to_live);
    } else if (!options.keep_ttl) {
      Keyspace::clear_expiry(*entry);
    }
  }
  if (!options.get) client.peer.send(allowed ? reply::ok : reply::nil);
}

void execute_get(Client& client, Words words) { send_value(client, client.keys.find(words[1])); }

void execute_del(Client& client, Words words) {
  std::int64_t erased_count = 0;
  for (const std::string_view key : words.subspan(1)) {
    if (const Entry* entry = client.keys.find(key)) {
      client.keys.erase(*entry);
      ++erased_count;
    }
  }
  reply::send_integer(client.peer, erased_count);
}

void execute_expire(Client& client, Words words) { apply_expiry<std::chrono::seconds>(client, words); }
void execute_pexpire(Client& client, Words words) { apply_expiry<Milliseconds>(client, words); }
void execute_ttl(Client& client, Words words) { send_time_to_live<std::chrono::seconds>(client, words); }
void execute_pttl(Client& client, Words words) { send_time_to_live<Milliseconds>(client, words); }

void execute_persist(Client& client, Words words) {
  Entry* entry = client.keys.find(words[1]);
  reply::send_integer(client.peer, entry != nullptr && Keyspace::clear_expiry(*entry) ? 1 : 0);
}

void execute_dbsize(Client& client, Words /*words*/) { reply::send_integer(client.peer, std::ssize(client.keys)); }

}  // namespace kv
