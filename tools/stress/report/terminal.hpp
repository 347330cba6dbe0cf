#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace tactus::stress {

enum class TextStyle : std::uint8_t { bold, faint, bar, success, warning, error };

/// The capabilities of an output stream. A stream that is not a terminal gets no escape sequences.
class Terminal {
 public:
  /// Inspects `stream`, TERM, NO_COLOR and the locale. Call it before any other thread starts.
  explicit Terminal(std::FILE* stream);

  [[nodiscard]] bool is_interactive() const noexcept { return interactive_; }

  [[nodiscard]] std::string apply_style(TextStyle style, std::string_view text) const;

  /// A bar of `fraction * width` columns, padded to `width`. Any fraction above zero is visible.
  [[nodiscard]] std::string format_bar(double fraction, std::size_t width) const;

 private:
  bool interactive_;
  bool colour_;
  bool unicode_;
};

}  // namespace tactus::stress
