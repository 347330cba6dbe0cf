#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace tactus::detail {

/// `text` without the white space around it.
inline std::string_view trim_whitespace(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

/// `text` with its ASCII letters in lower case, whatever the locale.
inline std::string to_lowercase(std::string_view text) {
  std::string result{text};
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

}  // namespace tactus::detail
