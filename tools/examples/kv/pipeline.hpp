#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "kv/client.hpp"
#include "kv/request_parser.hpp"

namespace kv {

/// Executes pipelined requests in batches, so that the cache misses for their keys overlap. It keeps no state between
/// calls, so all connections share one.
class Pipeline {
 public:
  /// Executes the complete requests at the start of `input`, and returns the number of bytes consumed. It stops early
  /// if output backs up.
  std::size_t process_input(Client& client, RequestParser& parser, std::string_view input);

 private:
  struct ParsedRequest {
    Request request;
    RequestParser::Result result;
  };

  /// Returns how many elements of `batch_` it filled. Only the last can be incomplete or malformed.
  std::size_t parse_batch(RequestParser& parser, std::string_view input);

  std::array<ParsedRequest, Keyspace::max_prefetch_count> batch_{};
};

}  // namespace kv
