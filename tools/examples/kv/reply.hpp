// Replies in the Redis protocol, version 2. A connection coalesces an iteration's sends, so they need no buffer.

#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <format>
#include <string>
#include <string_view>

#include <tactus/net/connection.hpp>

namespace kv::reply {

inline constexpr std::string_view ok = "+OK\r\n";
inline constexpr std::string_view nil = "$-1\r\n";

inline void send_number_line(tactus::Connection peer, char type, std::int64_t number) {
  std::array<char, 24> line{type};
  char* end = std::to_chars(&line[1], &line[22], number).ptr;
  peer.send(tactus::Bytes{line.data(), std::copy_n("\r\n", 2, end)});
}

inline void send_integer(tactus::Connection peer, std::int64_t number) { send_number_line(peer, ':', number); }

/// The caller then sends `size` elements.
inline void send_array_header(tactus::Connection peer, std::int64_t size) { send_number_line(peer, '*', size); }

inline void send_bulk_string(tactus::Connection peer, std::string_view bytes) {
  send_number_line(peer, '$', std::ssize(bytes));
  peer.send(bytes);
  peer.send("\r\n");
}

/// `text` may quote the client's input, so line breaks are replaced: they would terminate the reply.
inline void send_error(tactus::Connection peer, std::string text) {
  text.erase(text.find_last_not_of("\r\n") + 1);
  std::ranges::replace(text, '\r', ' ');
  std::ranges::replace(text, '\n', ' ');
  peer.send(std::format("-ERR {}\r\n", text));
}

/// The message that the subscribers of `channel` receive.
inline std::string format_message(std::string_view channel, std::string_view text) {
  return std::format("*3\r\n$7\r\nmessage\r\n${}\r\n{}\r\n${}\r\n{}\r\n", channel.size(), channel, text.size(), text);
}

}  // namespace kv::reply
