#pragma once

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string_view>

namespace kv {

/// A command's name, followed by its arguments.
using Words = std::span<const std::string_view>;

/// Becomes an error reply. A command throws it only before it has changed or sent anything.
struct CommandError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Redis treats a word as a C string when it matches an option or quotes it in an error.
inline std::string_view truncate_at_nul(std::string_view word) { return {word.begin(), std::ranges::find(word, '\0')}; }

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// Compares a word with a lower-case keyword, ignoring the word's case.
struct Keyword {
  std::string_view word;

  bool operator==(std::string_view keyword) const { return std::ranges::equal(word, keyword, {}, to_lower); }
};

}  // namespace kv
