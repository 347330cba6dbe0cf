#include "kv/request_parser.hpp"

#include <algorithm>
#include <charconv>

#include "kv/integer.hpp"

namespace kv {
namespace {

using Result = RequestParser::Result;
using Status = RequestParser::Status;

Result reject_request(Request& request, std::string_view error_message) {
  request.text = error_message;
  return {Status::malformed};
}

struct Header {
  Status status;
  std::int64_t number = 0;
  std::size_t size = 0;
};

/// Decides whether more input could still make a valid header.
Status classify_partial_header(std::string_view input) {
  constexpr std::size_t max_header_size = std::string_view{"*-9223372036854775808\r"}.size();
  const std::size_t end =
      std::min(input.substr(0, max_header_size).find('\r'), std::min(input.size(), max_header_size));
  return end < max_header_size && end + 2 > input.size() ? Status::incomplete : Status::malformed;
}

/// Parses a line such as `*3` or `$5`, without checking its first byte.
inline Header parse_header(std::string_view input) {
  const auto [number, size] = parse_leading_integer(input.substr(1));
  if (size == 0 || !input.substr(1 + size).starts_with("\r\n")) return {classify_partial_header(input)};
  return {Status::complete, number, 1 + size + 2};
}

char consume_char(std::string_view& rest) {
  const char first = rest.front();
  rest.remove_prefix(1);
  return first;
}

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Decodes the escape sequence after a backslash.
char consume_escape(std::string_view& rest) {
  const char name = consume_char(rest);
  unsigned char byte = 0;
  if (name == 'x' && rest.size() >= 2 && std::from_chars(&rest[0], &rest[0] + 2, byte, 16).ptr == &rest[0] + 2) {
    rest.remove_prefix(2);
    return static_cast<char>(byte);
  }
  const std::size_t escape_index = std::string_view{"nrtba"}.find(name);
  return escape_index == std::string_view::npos ? name : "\n\r\t\b\a"[escape_index];
}

/// Consumes a quoted string after its opening quote. Returns whether it has a closing quote at the end of a word.
bool consume_quoted(std::string_view& rest, char quote, std::string& text) {
  while (!rest.empty()) {
    const char c = consume_char(rest);
    if (c == quote) return rest.empty() || is_space(rest.front());
    const bool escapes = c == '\\' && !rest.empty() && (quote == '"' || rest.front() == '\'');
    text += escapes ? consume_escape(rest) : c;
  }
  return false;
}

bool consume_word(std::string_view& rest, std::string& text) {
  while (!rest.empty()) {
    const char c = consume_char(rest);
    if (c == ' ' || c == '\t' || c == '\r') break;
    if (c == '"' || c == '\'') return consume_quoted(rest, c, text);
    text += c;
  }
  return true;
}

/// Returns false if the quotes do not balance.
bool split_words(std::string_view line, Request& request) {
  request.text.clear();
  request.text.reserve(line.size());  // The words point into it, so it must not move.
  while (true) {
    while (!line.empty() && is_space(line.front())) line.remove_prefix(1);
    if (line.empty()) return true;
    const std::size_t start = request.text.size();
    if (!consume_word(line, request.text)) return false;
    request.words.push_back(std::string_view{request.text}.substr(start));
  }
}

}  // namespace

Result RequestParser::parse(std::string_view input, Request& request) {
  request.words.clear();
  const Result result = input.starts_with('*') ? parse_array(input, request) : parse_inline(input, request);
  if (result.status != Status::incomplete) *this = {};
  return result;
}

Result RequestParser::parse_inline(std::string_view input, Request& request) {
  const std::size_t end = input.substr(0, max_inline_size).find('\n', validated_size_);
  if (end == std::string_view::npos) {
    validated_size_ = input.size();
    return input.size() < max_inline_size ? Result{Status::incomplete}
                                          : reject_request(request, "too big inline request");
  }
  if (!split_words(input.substr(0, end), request)) return reject_request(request, "unbalanced quotes in request");
  return {Status::complete, end + 1};
}

Result RequestParser::parse_array(std::string_view input, Request& request) {
  const bool resumed = validated_size_ > 0;
  if (!resumed) {
    const auto [status, count, size] = parse_header(input);
    if (status == Status::incomplete) return {status};
    if (status == Status::malformed || count > std::int64_t{max_arguments}) {
      return reject_request(request, "invalid multibulk length");
    }
    validated_size_ = size;
    remaining_words_ = std::max<std::int64_t>(count, 0);
  }

  for (; remaining_words_ > 0; --remaining_words_) {
    const std::string_view rest = input.substr(validated_size_);
    if (validated_size_ == max_request_size) return reject_request(request, "too big request");
    if (rest.empty()) return {Status::incomplete};
    if (rest.front() != '$') return reject_request(request, std::string{"expected '$', got '"} + rest.front() + "'");

    const auto [status, length, start] = parse_header(rest.substr(0, max_request_size - validated_size_));
    if (status == Status::incomplete) {
      return input.size() < max_request_size ? Result{status} : reject_request(request, "too big request");
    }
    if (status == Status::malformed || length < 0 || length > std::int64_t{max_argument_size}) {
      return reject_request(request, "invalid bulk length");
    }
    const std::size_t end = start + length;
    if (validated_size_ + end + 2 > max_request_size) return reject_request(request, "too big request");
    if (rest.size() < end + 2) return {Status::incomplete};
    if (rest[end] != '\r' || rest[end + 1] != '\n') return reject_request(request, "expected CRLF after a bulk string");
    request.words.emplace_back(&rest[start], length);
    validated_size_ += end + 2;
  }

  // The words from earlier calls were not kept, because the input may have moved. A second pass collects them.
  return resumed ? RequestParser{}.parse(input, request) : Result{Status::complete, validated_size_};
}

}  // namespace kv
