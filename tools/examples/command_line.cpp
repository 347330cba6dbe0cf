// The only file of the examples that includes CLI11, which is slow to compile.

#include "command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <expected>
#include <format>
#include <optional>
#include <stdexcept>

#include <tactus/timers/duration.hpp>

namespace examples {
namespace {

std::string format_duration(tactus::Duration duration) {
  return duration == tactus::never ? "never" : std::format("{}s", std::chrono::duration<double>{duration}.count());
}

constexpr std::string_view size_prefixes = "KMGT";

/// Uses the largest unit that divides `size`.
std::string format_size(std::size_t size) {
  std::size_t exponent = 0;
  for (; size > 0 && size % 1024 == 0 && exponent < size_prefixes.size(); size /= 1024) ++exponent;
  return exponent == 0 ? std::to_string(size) : std::format("{}{}iB", size, size_prefixes[exponent - 1]);
}

/// Returns the size of `unit`, which is in upper case, or nothing if it is unknown.
std::optional<double> get_unit_size(std::string_view unit) {
  if (unit.empty() || unit == "B" || unit == "BYTES") return 1;
  const std::size_t index = size_prefixes.find(unit.front());
  const std::string_view suffix = unit.substr(1);
  const bool is_known = suffix.empty() || suffix == "B" || suffix == "I" || suffix == "IB";
  if (index == std::string_view::npos || !is_known) return std::nullopt;
  return std::pow(1024, index + 1);
}

/// CLI11's `AsSizeValue` rejects fractions such as `1.5GiB`.
std::expected<std::size_t, std::string> parse_size(const std::string& text, std::size_t min_value) {
  const std::string trimmed = CLI::detail::trim_copy(text);
  double number = 0;
  const auto [end, error] = std::from_chars(trimmed.data(), trimmed.data() + trimmed.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::unexpected{"is not a size"};
  std::string unit = CLI::detail::trim_copy(trimmed.substr(end - trimmed.data()));
  for (char& c : unit) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  const std::optional<double> unit_size = get_unit_size(unit);
  if (!unit_size) return std::unexpected{"is not a number followed by B, KiB, MiB, GiB or TiB"};
  const double size = number * *unit_size;
  if (size < static_cast<double>(min_value))
    return std::unexpected{"is below the minimum of " + format_size(min_value)};
  if (size >= static_cast<double>(SIZE_MAX)) return std::unexpected{"is too large"};
  return static_cast<std::size_t>(size);
}

int report_error(int status, const std::string& program, std::string message) {
  // The message may quote the user's input, and must stay on one line.
  const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0; };
  std::ranges::replace_if(message, is_control, ' ');
  log_line(std::format("{}: {}", program, message));
  return status;
}

}  // namespace

void log_line(std::string_view line) { std::fputs(std::format("{}\n", line).c_str(), stderr); }

struct CommandLine::Parser : CLI::App {
  using App::App;
};

CommandLine::CommandLine(std::string program, std::string description)
    : parser_{std::make_unique<Parser>(std::move(description), std::move(program))} {}

CommandLine::~CommandLine() = default;

std::string CommandLine::get_program_name() const { return parser_->get_name(); }

void CommandLine::add_duration(const std::string& flag, tactus::Duration& value, const std::string& help) {
  add_option(flag, "DURATION", std::format("{} ({})", help, format_duration(value)),
             [&value](const std::string& text) { value = tactus::parse_duration(text); });
}

void CommandLine::add_count(const std::string& flag, std::size_t& value, Range range, const std::string& help) {
  add_option(flag, "N", std::format("{} ({})", help, value), [&value, range, example = value](const std::string& text) {
    const std::string digits = CLI::detail::trim_copy(text);
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size() || value < range.min || value > range.max) {
      throw std::invalid_argument{std::format("\"{}\" is not an integer from {} to {} (write it like {})", text,
                                              range.min, range.max, example)};
    }
  });
}

void CommandLine::add_size(const std::string& flag, std::size_t& value, std::size_t min_value,
                           const std::string& help) {
  add_option(flag, "SIZE", std::format("{} ({})", help, format_size(value)),
             [&value, min_value](const std::string& text) {
               const auto size = parse_size(text, min_value);
               if (!size)
                 throw std::invalid_argument{std::format("\"{}\" {} (write it like 64MiB)", text, size.error())};
               value = *size;
             });
}

void CommandLine::add_file(const std::string& flag, std::string& path, const std::string& help) {
  add_option(flag, "FILE", help, [&path](const std::string& text) {
    if (text.empty()) throw std::invalid_argument{"the file name is empty (write it like server.pem)"};
    path = text;
  });
}

void CommandLine::add_option(const std::string& flag, const std::string& type_name, const std::string& help,
                             ValueParser parse_value) {
  const auto parse_or_reject = [flag, parse_value = std::move(parse_value)](const std::string& text) {
    try {
      parse_value(text);
    } catch (const std::invalid_argument& cause) {
      throw CLI::ValidationError{flag, cause.what()};
    }
  };
  parser_->add_option_function<std::string>(flag, parse_or_reject, help)->type_name(type_name)->take_last();
}

void CommandLine::add_list(const std::string& flag, const std::string& type_name, std::vector<std::string>& values,
                           const std::string& help) {
  parser_->add_option(flag, values, help)->type_name(type_name);
}

void CommandLine::require_flag(const std::string& flag) { parser_->get_option(flag)->required(); }

void CommandLine::require_with(const std::string& flag, const std::string& required_flag) {
  parser_->get_option(flag)->needs(required_flag);
}

int CommandLine::run(int argc, char** argv, const std::function<void()>& program) {
  try {
    parser_->parse(argc, argv);
    program();
    return 0;
  } catch (const CLI::Success& help) {
    return parser_->exit(help);
  } catch (const CLI::ValidationError& error) {
    return report_error(2, parser_->get_name(), error.what());
  } catch (const CLI::ParseError& error) {
    return report_error(2, parser_->get_name(), std::format("{} (see --help)", error.what()));
  } catch (const std::exception& error) {
    return report_error(1, parser_->get_name(), error.what());
  }
}

}  // namespace examples
