#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <string>
#include <vector>

#include <tactus/net/framing.hpp>

#include "require.hpp"

namespace {

using tactus::Bytes;
using tactus::Framing;
using Status = Framing::Scan::Status;

struct ParseResult {
  std::vector<Bytes> frames;
  bool too_large = false;

  bool operator==(const ParseResult&) const = default;
};

Framing choose_framing(FuzzedDataProvider& input, std::size_t max_size) {
  switch (input.ConsumeIntegralInRange(0, 2)) {
    case 0:
      return Framing::lines(max_size);
    case 1:
      return Framing::delimited(input.ConsumeRandomLengthString(15) + input.ConsumeIntegral<char>(), max_size);
    default:
      return Framing::length_prefixed(input.ConsumeIntegralInRange<std::size_t>(1, 8), max_size);
  }
}

/// Parses `stream` as if it arrived `chunk_size` bytes at a time.
ParseResult parse_in_chunks(const Framing& framing, Bytes stream, std::size_t chunk_size) {
  ParseResult result;
  std::size_t consumed = 0;
  std::size_t searched = 0;
  for (std::size_t received_size = 0; received_size < stream.size() && !result.too_large;) {
    received_size = std::min(received_size + chunk_size, stream.size());
    Framing::Scan scan = framing.scan(stream.substr(consumed, received_size - consumed), searched);
    for (; scan.status == Status::complete; scan = framing.scan(stream.substr(consumed, received_size - consumed))) {
      require_property(scan.size > 0 && scan.size <= received_size - consumed, "0 < frame size <= available bytes");
      result.frames.push_back(scan.frame);
      consumed += scan.size;
    }
    result.too_large = scan.status == Status::too_large;
    searched = scan.size;
  }
  return result;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input{data, size};
  const auto max_size = input.ConsumeIntegralInRange<std::size_t>(0, 300);
  const Framing framing = choose_framing(input, max_size);
  const auto chunk_size = input.ConsumeIntegralInRange<std::size_t>(1, 40);
  const std::string stream = input.ConsumeRemainingBytesAsString();

  const ParseResult expected = parse_in_chunks(framing, stream, stream.size());
  require_property(parse_in_chunks(framing, stream, chunk_size) == expected, "the frames do not depend on chunk_size");
  for (const Bytes frame : expected.frames) require_property(frame.size() <= max_size, "no frame exceeds max_size");
  return 0;
}
