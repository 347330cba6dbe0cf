#include "report/terminal.hpp"

#include <langinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <format>
#include <utility>

namespace tactus::stress {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no thread has started.
std::string_view get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_locale_utf8() {
  std::setlocale(LC_CTYPE, "");
  return std::string_view{::nl_langinfo(CODESET)} == "UTF-8";
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

Terminal::Terminal(std::FILE* stream)
    : interactive_{::isatty(::fileno(stream)) == 1 && get_environment_variable("TERM") != "dumb"},
      colour_{interactive_ && get_environment_variable("NO_COLOR").empty()},
      unicode_{is_locale_utf8()} {}

std::string Terminal::apply_style(TextStyle style, std::string_view text) const {
  static constexpr std::array sgr_codes{"1", "2", "36", "1;32", "33", "1;31"};
  return colour_ ? std::format("\033[{}m{}\033[0m", sgr_codes.at(std::to_underlying(style)), text) : std::string{text};
}

std::string Terminal::format_bar(double fraction, std::size_t width) const {
  static constexpr std::array blocks{"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  auto eighths = static_cast<std::size_t>(std::ceil(std::clamp(fraction, 0.0, 1.0) * static_cast<double>(8 * width)));
  std::string text;
  for (std::size_t column = 0; column < width; ++column) {
    const std::size_t filled = std::min<std::size_t>(eighths, 8);
    eighths -= filled;
    text += filled == 0 ? " " : unicode_ ? blocks.at(filled - 1) : filled > 4 ? "#" : ".";
  }
  return apply_style(TextStyle::bar, text);
}

}  // namespace tactus::stress
