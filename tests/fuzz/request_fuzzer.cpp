#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <string>
#include <vector>

#include "kv/request_parser.hpp"
#include "require.hpp"

namespace {

using Status = kv::RequestParser::Status;
using Words = std::vector<std::string>;

struct ParseResult {
  std::vector<Words> requests;
  std::string error;

  bool operator==(const ParseResult&) const = default;
};

/// Parses `stream` as if it arrived `chunk_size` bytes at a time.
ParseResult parse_in_chunks(std::string_view stream, std::size_t chunk_size) {
  ParseResult result;
  kv::RequestParser parser;
  kv::Request request;
  std::size_t consumed = 0;
  for (std::size_t received_size = std::min(chunk_size, stream.size()); result.error.empty();) {
    // A copy of the exact size, so that a stale pointer or a read past the end is caught.
    const std::vector<char> input{stream.begin() + consumed, stream.begin() + received_size};
    const auto [status, size] = parser.parse({input.data(), input.size()}, request);
    if (status == Status::complete) {
      require_property(size > 0 && size <= input.size(), "0 < request size <= available bytes");
      result.requests.emplace_back(request.words.begin(), request.words.end());
      consumed += size;
    } else if (status == Status::malformed) {
      require_property(!request.text.empty(), "a malformed request has an error message");
      result.error = request.text;
    } else {
      if (received_size == stream.size()) break;
      received_size = std::min(received_size + chunk_size, stream.size());
    }
  }
  return result;
}

std::string encode_requests(const std::vector<Words>& requests) {
  std::string stream;
  for (const Words& words : requests) {
    stream.append("*").append(std::to_string(words.size())).append("\r\n");
    for (const std::string& word : words) {
      stream.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
    }
  }
  return stream;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input{data, size};
  const auto chunk_size = input.ConsumeIntegralInRange<std::size_t>(1, 40);
  const std::string stream = input.ConsumeRemainingBytesAsString();

  const ParseResult expected = parse_in_chunks(stream, stream.size());
  require_property(parse_in_chunks(stream, chunk_size) == expected, "the requests do not depend on chunk_size");
  require_property(
      parse_in_chunks(encode_requests(expected.requests), chunk_size) == ParseResult{expected.requests, {}},
      "the requests round-trip as arrays");
  return 0;
}
