#include "settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>

namespace tactus::stress {
namespace {

/// Trims whitespace and converts to lower case.
std::string normalize_text(std::string_view text) {
  constexpr std::string_view whitespace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(whitespace), text.size()));
  std::string word{text.substr(0, text.find_last_not_of(whitespace) + 1)};
  for (char& character : word) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return word;
}

/// Removes and returns the longest prefix of `remaining` that consists of `allowed` characters.
std::string consume_prefix(std::string_view& remaining, std::string_view allowed) {
  const std::string_view prefix = remaining.substr(0, remaining.find_first_not_of(allowed));
  remaining.remove_prefix(prefix.size());
  return std::string{prefix};
}

/// A comma must separate thousands, because many locales read `1,5` as a decimal fraction.
std::string remove_separators(std::string digits) {
  for (std::size_t comma = digits.find(','); comma != std::string::npos; comma = digits.find(',', comma + 1)) {
    const std::size_t next_comma = std::min(digits.find(',', comma + 1), digits.size());
    if (comma == 0 || next_comma != comma + 4) throw std::invalid_argument{"a comma may only separate thousands"};
  }
  std::erase_if(digits, [](char character) { return std::isdigit(character) == 0; });
  return digits;
}

std::size_t parse_exponent(std::string_view suffix) {
  if (suffix.empty()) return 0;
  if (suffix == "k") return 3;
  if (suffix == "m") return 6;
  if (suffix == "g") return 9;
  std::uint8_t exponent = 0;
  const auto [end, error] = std::from_chars(suffix.begin() + 1, suffix.end(), exponent);
  if (suffix[0] != 'e' || error != std::errc{} || end != suffix.end()) {
    throw std::invalid_argument{"only k, M or G may follow the number"};
  }
  return exponent;
}

}  // namespace

std::uint64_t parse_count(std::string_view text) {
  const std::string word = normalize_text(text);
  std::string_view remaining = word;
  if (remaining.starts_with('-')) throw std::invalid_argument{"the value is negative"};
  std::string digits = remove_separators(consume_prefix(remaining, "0123456789_,' "));
  std::string fraction;
  if (remaining.starts_with('.')) {
    remaining.remove_prefix(1);
    fraction = consume_prefix(remaining, "0123456789");
    consume_prefix(remaining, " ");
  }
  if (digits.empty() && fraction.empty()) throw std::invalid_argument{"the value is not a number"};

  // Shift the decimal point in the text, because a double cannot represent 1.1 or a 64-bit seed exactly.
  const std::size_t exponent = parse_exponent(remaining);
  if (fraction.find_first_not_of('0', exponent) != std::string::npos)
    throw std::invalid_argument{"the value is not an integer"};
  fraction.resize(exponent, '0');
  digits = '0' + digits + fraction;

  std::uint64_t count = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), count).ec != std::errc{}) {
    throw std::invalid_argument{"the value is too large for 64 bits"};
  }
  return count;
}

Scenario parse_scenario(std::string_view text) {
  std::string word = normalize_text(text);
  std::ranges::replace_if(word, [](char character) { return character == '_' || character == ' '; }, '-');
  const auto matches = [&](const ScenarioInfo& scenario) { return scenario.name.starts_with(word); };
  if (std::ranges::count_if(scenarios, matches) == 1) {
    return static_cast<Scenario>(std::ranges::find_if(scenarios, matches) - scenarios.begin());
  }
  std::string names;
  for (const ScenarioInfo& scenario : scenarios) names.append(names.empty() ? "" : ", ").append(scenario.name);
  throw std::invalid_argument{"expected one of " + names};
}

std::vector<Backend> parse_backends(std::string_view text) {
  if (normalize_text(text) == "both") return {Backend::io_uring, Backend::epoll};
  try {
    return {parse_backend(text)};
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument{"expected one of io_uring, epoll, auto, both"};
  }
}

}  // namespace tactus::stress
