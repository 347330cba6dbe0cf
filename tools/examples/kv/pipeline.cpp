#include "kv/pipeline.hpp"

#include <algorithm>
#include <span>

#include "kv/commands/dispatch.hpp"
#include "kv/reply.hpp"

namespace kv {

using Status = RequestParser::Status;

constexpr std::size_t max_retained_words = 4096;

std::size_t Pipeline::process_input(Client& client, RequestParser& parser, std::string_view input) {
  const std::span batch = std::span{batch_}.first(parse_batch(parser, input));

  // A command's key, if it has one, is its first argument.
  std::array<std::string_view, Keyspace::max_prefetch_count> keys;
  std::size_t key_count = 0;
  for (const auto& [request, result] : batch) {
    if (result.status == Status::complete && request.words.size() > 1) keys[key_count++] = request.words[1];
  }
  if (key_count > 1) client.keys.prefetch(std::span{keys}.first(key_count));

  client.keys.update_time();
  std::size_t consumed = 0;
  for (const auto& [request, result] : batch) {
    if (result.status == Status::incomplete) break;
    if (result.status == Status::malformed) {
      reply::send_error(client.peer, "Protocol error: " + request.text);
      client.peer.close();
      break;
    }
    execute_command(client, request.words);
    consumed += result.size;
    if (!client.peer.is_open() || client.peer.backed_up()) {
      parser = {};  // The unconsumed input is delivered again, and the parser may have advanced into it.
      break;
    }
  }
  // A request may have a million words, and the batch outlives it.
  for (auto& [request, result] : batch) {
    if (request.words.capacity() > max_retained_words) request.words = std::vector<std::string_view>{};
  }
  return consumed;
}

std::size_t Pipeline::parse_batch(RequestParser& parser, std::string_view input) {
  // Large requests gain nothing from a batch, and would be parsed again each time that output backs up.
  constexpr std::size_t max_batch_size = 16 * tactus::kibibyte;
  std::size_t count = 0;
  for (std::size_t offset = 0; count < batch_.size() && offset < std::min(input.size(), max_batch_size);) {
    auto& [request, result] = batch_[count++];
    result = parser.parse(input.substr(offset), request);
    if (result.status != Status::complete) break;
    offset += result.size;
  }
  return count;
}

}  // namespace kv
